// What nvcc builds in, as far as the kernels use it.
#pragma once

#include <math.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numbers>
#include <numeric>

#include "emulator.h"

#undef __device__
#undef __forceinline__
#undef __global__
#undef __grid_constant__
#undef __launch_bounds__
#undef __shared__
#define __device__
#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ thread_local
#define __CUDA_ARCH_LIST__ 900

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...),
                               const Args&... args) {
  oploom::emulator::enqueue(config->stream, [config = *config, kernel, args...] {
    oploom::emulator::run_grid(config, [&] { kernel(args...); });
  });
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel*, cudaFuncAttribute, int) {
  return cudaSuccess;
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** address, T& symbol) {
  *address = &symbol;
  return cudaSuccess;
}

inline void cudaGridDependencySynchronize() { oploom::emulator::await_earlier_grids(); }
inline void cudaTriggerProgrammaticLaunchCompletion() {}

inline void __threadfence() {}
inline void __syncthreads() { oploom::emulator::barrier(false); }
inline int __syncthreads_or(int vote) { return oploom::emulator::barrier(vote != 0); }
inline void __syncwarp() { oploom::emulator::exchange(0, "sync"); }

namespace oploom::emulator {

inline int lane() { return static_cast<int>(threadIdx.x % kLanes); }

// Each lane's value.
template <class T>
class Lanes {
 public:
  Lanes(T own, const char* kind) {
    uint64_t word = 0;
    std::memcpy(&word, &own, sizeof(T));
    words_ = exchange(word, kind);
  }

  T operator[](int lane) const {
    T value;
    std::memcpy(&value, words_ + (lane & (kLanes - 1)), sizeof(T));
    return value;
  }

  template <class Result, class Step>
  Result fold(Result result, Step step) const {
    for (int lane = kLanes - 1; lane >= 0; --lane) result = step(result, (*this)[lane]);
    return result;
  }

 private:
  const uint64_t* words_;
};

template <class T, class Change>
T update(T* cell, Change change) {
  const T old = *cell;
  *cell = change(old);
  return old;
}

}  // namespace oploom::emulator

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  return oploom::emulator::Lanes(value, "shuffle")[lane];
}
template <class T>
T __shfl_xor_sync(unsigned, T value, int mask) {
  return oploom::emulator::Lanes(value, "shuffle xor")[oploom::emulator::lane() ^ mask];
}
template <class T>
T __shfl_up_sync(unsigned, T value, int distance) {
  const int lane = oploom::emulator::lane();
  return oploom::emulator::Lanes(value, "shuffle up")[lane >= distance ? lane - distance : lane];
}
inline unsigned __ballot_sync(unsigned, bool vote) {
  return oploom::emulator::Lanes(vote, "ballot").fold(0U, [](unsigned bits, bool bit) {
    return 2 * bits + bit;
  });
}
inline bool __any_sync(unsigned lanes, bool vote) { return __ballot_sync(lanes, vote) != 0; }
template <class T>
T __reduce_add_sync(unsigned, T value) {
  return oploom::emulator::Lanes(value, "add").fold(0U, std::plus<unsigned>());
}
template <class T>
T __reduce_min_sync(unsigned, T value) {
  return oploom::emulator::Lanes(value, "min").fold(value, std::ranges::min);
}

template <class T>
T atomicAdd(T* cell, std::type_identity_t<T> value) {
  return oploom::emulator::update(cell, [=](T old) { return old + value; });
}
template <class T>
T atomicOr(T* cell, std::type_identity_t<T> value) {
  return oploom::emulator::update(cell, [=](T old) { return old | value; });
}
template <class T>
T atomicMax(T* cell, std::type_identity_t<T> value) {
  return oploom::emulator::update(cell, [=](T old) { return std::max(old, value); });
}
template <class T>
T atomicExch(T* cell, std::type_identity_t<T> value) {
  return oploom::emulator::update(cell, [=](T) { return value; });
}
template <class T>
T atomicCAS(T* cell, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return oploom::emulator::update(cell, [=](T old) { return old == expected ? value : old; });
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return std::countl_zero<uint32_t>(bits); }
inline int __clzll(long long bits) { return std::countl_zero<uint64_t>(bits); }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
inline float __fdividef(float a, float b) { return a / b; }

template <class A, class B>
auto min(A a, B b) {
  return std::min<decltype(a + b)>(a, b);
}
template <class A, class B>
auto max(A a, B b) {
  return std::max<decltype(a + b)>(a, b);
}

// The C library has these names, but with other rounding, or without ignoring a signalling NaN.
#define __expf(x) exp2f((x) * std::numbers::log2e_v<float>)
#define fminf(a, b) [](float x, float y) { return x != x || y < x ? y : x; }(a, b)
#define fmaxf(a, b) [](float x, float y) { return x != x || y > x ? y : x; }(a, b)
