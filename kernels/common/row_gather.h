// Moving whole rows of any dtype on the CPU's threads. Outputs are contiguous.
#pragma once

#include "kernels/common/index_span.h"
#include "kernels/common/rows.h"

namespace oploom::kernels {

// Row `i` of `out` becomes row `ids[i]` of `table`, or zeros if that id is negative or `skip`. The
// caller has checked that no id is beyond the table.
void gather_rows(const Context& context, const Rows& table, IndexSpan ids, const MutableRows& out,
                 int64_t skip = -1);

// Tables of one shape, each `pitch` elements after the last. Each has a like share of the ids, or all.
struct Tables {
  int64_t count;
  int64_t pitch;
  bool share_ids;
};

// The same from each table in turn, with nothing to skip.
void gather_rows(const Context& context, const Tables& tables, const Rows& first, IndexSpan ids,
                 const MutableRows& out);

// Zeroes every row of `out` but the `count` rows of `kept`, which ascend, and perhaps those too.
void zero_other_rows(const Context& context, const int64_t* kept, int64_t count,
                     const MutableRows& out);

}  // namespace oploom::kernels
