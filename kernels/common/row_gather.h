// Moving whole rows of any dtype on the CPU's threads. Outputs are contiguous.
#pragma once

#include "kernels/common/index_span.h"
#include "kernels/common/rows.h"

namespace oploom::kernels {

// Row `i` of `out` becomes row `ids[i]` of `table`, or zeros if that id is negative or `skip`. The
// caller has checked that no id is beyond the table.
void gather_rows(const Context& context, const Rows& table, IndexSpan ids, const MutableRows& out,
                 int64_t skip = -1);

// Zeroes every row of `out` but the `count` rows of `kept`, which ascend, and perhaps those too.
void zero_other_rows(const Context& context, const int64_t* kept, int64_t count,
                     const MutableRows& out);

}  // namespace oploom::kernels
