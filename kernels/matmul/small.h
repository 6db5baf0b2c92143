#pragma once

#include "kernels/matmul/operands.h"

namespace oploom::kernels::matmul {

// Multiplies if the matrices are so small or narrow that a BLAS would spend its time on calls and
// packing, and returns false otherwise. `dtype` is float32 or float64.
bool multiply_small(const Context& context, const Product& product, DType dtype, void* z);

}  // namespace oploom::kernels::matmul
