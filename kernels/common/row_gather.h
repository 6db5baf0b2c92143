// Moving whole rows of any dtype on the CPU's threads. Outputs are contiguous.
#pragma once

#include <limits>

#include "kernels/common/index_span.h"
#include "kernels/common/rows.h"

namespace oploom::kernels {

// Tables of one shape, each `pitch` elements after the last. Each has ids of its own, or all.
struct Tables {
  // How many rows of the result each gives. The last may give fewer.
  int64_t rows_each = std::numeric_limits<int64_t>::max();
  int64_t pitch = 0;
  bool share_ids = false;
};

// Row `i` of `out` becomes row `ids[i]` of the `first` table or of each of `tables` in turn, or zeros if
// that id is negative or `skip`. The caller has checked that no id is beyond a table.
void gather_rows(const Context& context, const Rows& first, IndexSpan ids, const MutableRows& out,
                 int64_t skip = -1, const Tables& tables = {});

// Zeroes every row of `out` but the `count` rows of `kept`, which ascend, and perhaps those too.
void zero_other_rows(const Context& context, const int64_t* kept, int64_t count,
                     const MutableRows& out);

}  // namespace oploom::kernels
