#pragma once

#include "oploom/runtime/context.h"

namespace oploom::kernels::matmul {

// Multiplies 16-bit floats if one input has few rows or columns and the other is large, as in
// decoding a few tokens. Returns false otherwise.
bool multiply_skinny(const Context& context, const View<const void>& x, const View<const void>& y,
                     float* z);

}  // namespace oploom::kernels::matmul
