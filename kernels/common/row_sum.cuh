// Summing the float rows that share an id, on the GPU: the gradient of a row gather.
#pragma once

#include "kernels/common/float_packs.cuh"
#include "kernels/common/group_by_key.cuh"

namespace oploom::cu {

// Groups the positions of all `ids` but `skip`. One outside [0, height) is reported to `site`, and
// fails the segments' verdict.
Groups group_ids(const Context& context, kernels::IndexSpan ids, int64_t height, int64_t skip,
                 const FaultSite& site);

enum class SumRow : uint8_t { kOfGroup, kOfKey };

// Sums, in Widened<T>, the rows of `source` at each group's positions. The result goes to the row of
// a contiguous `out` that has the group's number or its key, and other rows are left alone.
void sum_rows(const Context& context, const kernels::Rows& source, const Groups& groups,
              SumRow target, void* out);

}  // namespace oploom::cu
