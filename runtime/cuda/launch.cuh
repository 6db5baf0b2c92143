// Launching kernels on a context's stream.
//
//   cu::for_each(context, x.size(), [=] __device__(int64_t i) { out[i] = 2 * in[i]; });
//   cu::launch(context, my_kernel<T>, {.blocks = rows, .threads = 128}, in, out);
#pragma once

#include <algorithm>
#include <type_traits>

#include "oploom/runtime/cuda/api.cuh"
#include "oploom/runtime/dims.h"

namespace oploom::cu {

inline constexpr int kWarpSize = 32;
inline constexpr int kBlockSize = 256;
inline constexpr int64_t kMaxBlocks = INT32_MAX;

struct Grid {
  int64_t blocks;
  int threads = kBlockSize;
};

// Does nothing for an empty grid. The arguments are converted to the kernel's parameters.
template <class... Params>
void launch(const Context& context, void (*kernel)(Params...), Grid grid,
            std::type_identity_t<Params>... args) {
  if (grid.blocks <= 0) return;
  if (grid.blocks > kMaxBlocks) throw ValueError("the input is too large for one GPU launch");
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(static_cast<unsigned>(grid.threads));
  config.stream = stream_of(context);
  check(cudaLaunchKernelEx(&config, kernel, args...));
}

// A grid for a loop of the form `for (i = thread_index(); i < count; i += thread_count())`.
inline Grid grid_for(const Context& context, int64_t count) {
  constexpr int64_t kBlocksPerMultiprocessor = 64;
  return {
      std::min(ceil_div(count, kBlockSize), kBlocksPerMultiprocessor * multiprocessors(context))};
}

__device__ __forceinline__ int64_t thread_index() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ int64_t thread_count() { return int64_t{gridDim.x} * blockDim.x; }

template <class Body>
__global__ void __launch_bounds__(kBlockSize)
    for_each_kernel(int64_t count, const __grid_constant__ Body body) {
#pragma unroll 1
  for (int64_t i = thread_index(); i < count; i += thread_count()) body(i);
}

// Calls `body(i)` on the device for each i in [0, count), in no order.
template <class Body>
void for_each(const Context& context, int64_t count, const Body& body) {
  launch(context, for_each_kernel<Body>, grid_for(context, count), count, body);
}

inline constexpr int kLoadsInFlight = 4;

template <class Load, class Out>
__global__ void __launch_bounds__(kBlockSize)
    generate_kernel(Out* out, int64_t count, const __grid_constant__ Load load) {
  const int64_t first = int64_t{blockIdx.x} * (kBlockSize * kLoadsInFlight) + threadIdx.x;
  Out items[kLoadsInFlight];
#pragma unroll
  for (int j = 0; j < kLoadsInFlight; ++j) {
    if (first + j * kBlockSize < count) items[j] = load(first + j * kBlockSize);
  }
#pragma unroll
  for (int j = 0; j < kLoadsInFlight; ++j) {
    if (first + j * kBlockSize < count) out[first + j * kBlockSize] = items[j];
  }
}

// Sets `out[i] = load(i)`. Faster than `for_each`, as each thread keeps several loads in flight.
template <class Out, class Load>
void generate(const Context& context, Out* out, int64_t count, const Load& load) {
  launch(context, generate_kernel<Load, Out>, {ceil_div(count, kBlockSize * kLoadsInFlight)}, out,
         count, load);
}

}  // namespace oploom::cu
