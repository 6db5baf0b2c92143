// The heart of a stable counting sort on the GPU, for keys such as the experts of a layer.
#pragma once

#include "kernels/common/index_span.h"
#include "oploom/runtime/context.h"

namespace oploom::cu {

// Sets `ranks[i]` to the number of earlier positions with the same key, or to -1 if that key is
// outside [0, range), and each of the `range` counts to how often its key occurs. A range of up to
// 1024 is counted in tiles; a larger one is sorted.
void rank_by_key(const Context& context, kernels::IndexSpan keys, int64_t range, int64_t* ranks,
                 int64_t* counts);

}  // namespace oploom::cu
