// The kernels behind `Context::copy` and scalar arguments.
#pragma once

#include "oploom/runtime/cuda/api.cuh"
#include "oploom/runtime/gpu.h"

namespace oploom::cu {

void copy_strided(const Context& context, const View<const void>& from, const View<void>& to);

// They travel as a kernel's argument, so a graph keeps its own copy.
void store_scalars(const Context& context, const Scalars& scalars, Scalars* to);

}  // namespace oploom::cu
