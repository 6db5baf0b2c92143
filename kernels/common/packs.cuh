// Neighbouring elements that a thread moves 16 bytes at a time.
#pragma once

#include <algorithm>
#include <type_traits>

#include "oploom/runtime/cuda/launch.cuh"
#include "oploom/runtime/cuda/offsets.cuh"
#include "oploom/runtime/dtype.h"

namespace oploom::cu {

inline constexpr size_t kPackBytes = 16;

template <class T, int kWidth>
inline constexpr size_t kPackAlignment = std::min(sizeof(T) * kWidth, kPackBytes);

template <class T, int kWidth>
struct alignas(kPackAlignment<T, kWidth>) ElementPack {
  T items[kWidth];
};

// One load from an aligned address. The compiler may split the load of a struct of small items.
template <int kWidth, class T>
__device__ __forceinline__ ElementPack<T, kWidth> load_pack(const T* from) {
  using Words = Word<kPackAlignment<T, kWidth>>;
  using Pack = ElementPack<T, kWidth>;
  return bit_cast<Pack>(
      *reinterpret_cast<const ElementPack<Words, sizeof(Pack) / sizeof(Words)>*>(from));
}

template <int kWidth, class T>
__device__ __forceinline__ void store_pack(const T* items, T* to) {
  ElementPack<T, kWidth> pack;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) pack.items[i] = items[i];
  *reinterpret_cast<ElementPack<T, kWidth>*>(to) = pack;
}

template <int kWidth, class T>
__device__ __forceinline__ bool in_whole_packs(const T* row, int64_t length) {
  return length % kWidth == 0 &&
         reinterpret_cast<uintptr_t>(row) % alignof(ElementPack<T, kWidth>) == 0;
}

// A short row is dealt out to a warp's lanes, a pack each in turn. This is where a lane's item is.
template <int kWidth>
__device__ __forceinline__ int position_in_lanes(int item) {
  return (item / kWidth * kWarpSize + static_cast<int>(threadIdx.x % kWarpSize)) * kWidth +
         item % kWidth;
}

template <int kWidth, class T, int kItems>
__device__ __forceinline__ void load_in_lanes(const T* row, int length, T padding,
                                              T (&items)[kItems]) {
  if (in_whole_packs<kWidth>(row, length)) {
#pragma unroll
    for (int j = 0; j < kItems; j += kWidth) {
      const int position = position_in_lanes<kWidth>(j);
      const ElementPack<T, kWidth> pack =
          load_pack<kWidth>(row + (position < length ? position : 0));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) items[j + i] = position < length ? pack.items[i] : padding;
    }
  } else {
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      const int position = position_in_lanes<kWidth>(j);
      items[j] = position < length ? row[position] : padding;
    }
  }
}

template <int kWidth, class T, int kItems>
__device__ __forceinline__ void store_from_lanes(const T (&items)[kItems], T* row, int length) {
  const bool in_packs = in_whole_packs<kWidth>(row, length);
#pragma unroll
  for (int j = 0; j < kItems; ++j) {
    const int position = position_in_lanes<kWidth>(j);
    if (position < length && !in_packs) row[position] = items[j];
    if (position < length && in_packs && j % kWidth == 0)
      store_pack<kWidth>(items + j, row + position);
  }
}

template <class To, class From, int kWidth>
__device__ __forceinline__ ElementPack<To, kWidth> convert_pack(ElementPack<From, kWidth> from) {
  ElementPack<To, kWidth> to;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) to.items[i] = convert<To>(from.items[i]);
  return to;
}

// Calls `visitor(std::integral_constant<int, kWidth>())` with the width of a whole pack of T if
// `word_bytes`, a result of `widest_word`, allows it, and otherwise with 1.
template <class T, class Visitor>
void visit_pack_width(int word_bytes, const Visitor& visitor) {
  if (word_bytes == kPackBytes)
    return visitor(std::integral_constant<int, kPackBytes / sizeof(T)>());
  visitor(std::integral_constant<int, 1>());
}

}  // namespace oploom::cu
