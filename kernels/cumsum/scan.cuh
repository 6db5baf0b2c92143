#pragma once

#include "kernels/common/packs.cuh"

namespace oploom::kernels::cumsum {

// Floats are summed in float64 and rounded once. Integers wrap.
template <class T>
using SumOf = std::conditional_t<kIsFloat<T>, double, uint64_t>;

// The elements of a scan. A reverse scan sees both arrays mirrored, from their last element.
template <class In, class Out>
struct Scan {
  static constexpr int kWidth = cu::kPackBytes / sizeof(Out);
  using InPack = cu::ElementPack<In, kWidth>;
  using OutPack = cu::ElementPack<Out, kWidth>;

  const In* in;  // It may be the same as `out`.
  Out* out;
  int64_t step;  // 1 or -1.
  bool exclusive;

  __device__ __forceinline__ Out load(int64_t i) const { return convert<Out>(in[i * step]); }
  __device__ __forceinline__ void store(int64_t i, Out value) const { out[i * step] = value; }

  // Whether the elements [first, first + count) are whole, aligned packs in both arrays.
  __device__ __forceinline__ bool in_packs(int64_t first, unsigned count) const {
    const auto aligned = [](auto* pack) {
      return reinterpret_cast<uintptr_t>(pack) % (kWidth * sizeof(*pack)) == 0;
    };
    return count % kWidth == 0 && aligned(in + pack_start(first)) &&
           aligned(out + pack_start(first));
  }

  // A pack is in the order of memory. `place` says where each of its items comes in the scan.
  __device__ __forceinline__ InPack load_pack(int64_t i) const {
    return cu::load_pack<kWidth>(in + pack_start(i));
  }
  __device__ __forceinline__ void store_pack(int64_t i, OutPack pack) const {
    cu::store_pack<kWidth>(pack.items, out + pack_start(i));
  }
  __device__ __forceinline__ int64_t pack_start(int64_t i) const {
    return step > 0 ? i : 1 - kWidth - i;
  }
  __device__ __forceinline__ unsigned place(int item) const {
    return step > 0 ? item : kWidth - 1 - item;
  }

  // Adds `value` to `sum`, and returns the result for its place.
  __device__ __forceinline__ Out advance(SumOf<Out>& sum, Out value) const {
    const SumOf<Out> before = sum;
    sum += convert<SumOf<Out>>(value);
    return convert<Out>(exclusive ? before : sum);
  }
};

}  // namespace oploom::kernels::cumsum
