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
inline constexpr int kMostSharedBytes = 80 << 10;

struct Grid {
  int64_t blocks;
  int threads = kBlockSize;
  size_t shared_bytes = 0;  // Dynamic shared memory, up to kMostSharedBytes.
};

namespace launch_detail {

// Older machine code has no way to wait, even if a newer card runs it.
inline constexpr bool kCanStartEarly = std::min({__CUDA_ARCH_LIST__}) >= 900;

template <class... Params>
void launch(const Context& context, void (*kernel)(Params...), Grid grid, bool early,
            const Params&... args) {
  constexpr size_t kUnaskedSharedBytes = 32 << 10;  // Of 48 KiB, which static memory shares.
  if (grid.blocks <= 0) return;
  if (grid.blocks > kMaxBlocks) throw ValueError("the input is too large for one GPU launch");
  if (grid.shared_bytes > kUnaskedSharedBytes) {
    // Always the most, since another thread may be about to launch the same kernel.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               kMostSharedBytes));
  }
  cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {.gridDim = dim3(static_cast<unsigned>(grid.blocks)),
                                     .blockDim = dim3(static_cast<unsigned>(grid.threads)),
                                     .dynamicSmemBytes = grid.shared_bytes,
                                     .stream = stream_of(context),
                                     .attrs = &overlap,
                                     .numAttrs = early && kCanStartEarly ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kernel, args...));
}

}  // namespace launch_detail

// Does nothing for an empty grid. The arguments are converted to the kernel's parameters.
template <class... Params>
void launch(const Context& context, void (*kernel)(Params...), Grid grid,
            std::type_identity_t<Params>... args) {
  launch_detail::launch<Params...>(context, kernel, grid, false, args...);
}

// The same, but the kernel may start before the one ahead of it ends, which hides the gap between
// them. Each of its threads must call `await_earlier_kernels` before it touches global memory.
template <class... Params>
void launch_early(const Context& context, void (*kernel)(Params...), Grid grid,
                  std::type_identity_t<Params>... args) {
  launch_detail::launch<Params...>(context, kernel, grid, true, args...);
}

// Lets the next kernel start before this one has waited. An op's first kernel must not call it,
// so that those after it can count on all earlier ops having ended.
__device__ __forceinline__ void release_next_kernel() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// It then lets the next kernel start early.
__device__ __forceinline__ void await_earlier_kernels() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  release_next_kernel();
}

// Lets a kernel that is not its op's first read the op's inputs before it waits.
__device__ __forceinline__ void see_earlier_ops() { __threadfence(); }

// Asks for a cache line in the L2, which is safe even before `await_earlier_kernels`.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ uint4 dynamic_shared_memory[];
  return reinterpret_cast<T*>(dynamic_shared_memory);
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
  await_earlier_kernels();
#pragma unroll 1
  for (int64_t i = thread_index(); i < count; i += thread_count()) body(i);
}

// Calls `body(i)` on the device for each i in [0, count), in no order.
template <class Body>
void for_each(const Context& context, int64_t count, const Body& body) {
  launch_early(context, for_each_kernel<Body>, grid_for(context, count), count, body);
}

inline constexpr int kLoadsInFlight = 4;

template <class Load, class Out>
__global__ void __launch_bounds__(kBlockSize)
    generate_kernel(Out* out, int64_t count, const __grid_constant__ Load load) {
  await_earlier_kernels();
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
  launch_early(context, generate_kernel<Load, Out>, {ceil_div(count, kBlockSize * kLoadsInFlight)},
               out, count, load);
}

}  // namespace oploom::cu
