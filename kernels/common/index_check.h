// Checking indices on the CPU in one vectorised, threaded pass.
#pragma once

#include <string_view>

#include "kernels/common/index_span.h"
#include "oploom/runtime/context.h"

namespace oploom::kernels {

// With no indices, `min` is above `max`.
struct IndexBounds {
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;
};

IndexBounds index_bounds(const Context& context, IndexSpan indices);

// The same for positions [first, last), of which there are some, on the calling thread.
IndexBounds index_bounds(IndexSpan indices, int64_t first, int64_t last);

// Throws IndexError, with the position in `shape`, for the first index outside [low, bound).
IndexBounds check_indices(const Context& context, std::string_view name, const Dims& shape,
                          IndexSpan indices, int64_t low, int64_t bound);

// `indices` as int64, with -1 in place of each `skip`. Copies to scratch memory only if it must.
const int64_t* widen_indices(const Context& context, IndexSpan indices, int64_t skip = -1);

}  // namespace oploom::kernels
