// The gradient of a table of narrow rows, where grouping the ids would cost more than adding.
#pragma once

#include "kernels/common/index_span.h"
#include "kernels/common/rows.h"

namespace oploom::kernels::embedding_dense_grad {

inline constexpr int64_t kWidestTally = 256;  // Bytes of a widened row.

bool suits_tally(int64_t ids, const MutableRows& table);

// Cuts the ids, which have been checked, into chunks by the shapes alone. Each chunk's rows are added
// in order into a table of its own, 256 terms of a row at a time, and then those tables in order.
// `table` is contiguous.
void tally(const Context& context, IndexSpan ids, const Rows& source, int64_t padding,
           const MutableRows& table);

}  // namespace oploom::kernels::embedding_dense_grad
