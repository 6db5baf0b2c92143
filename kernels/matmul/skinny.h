#pragma once

#include "kernels/matmul/operands.h"

namespace oploom::kernels::matmul {

// Multiplies if one input is a few vectors and the other is large, as in decoding a few tokens, and
// returns false otherwise. The inputs have `dtype`, and `z` its widened one.
bool multiply_skinny(const Context& context, const Product& product, DType dtype, void* z);

}  // namespace oploom::kernels::matmul
