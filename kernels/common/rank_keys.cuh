// Rank keys of values whose dtype is known only at run time, so that a selection kernel is compiled
// once for each size of element. U is the unsigned integer of that size.
#pragma once

#include <algorithm>

#include "kernels/common/collectives.cuh"
#include "kernels/common/order_key.h"

namespace oploom::cu {

template <class U>
struct RankKeys {
  using Key = std::conditional_t<sizeof(U) == 8, uint64_t, uint32_t>;
  static constexpr Key kLast = static_cast<U>(~U{0});

  DType dtype;
  bool largest;

  // For values that are keys already.
  static constexpr RankKeys unchanged() { return {DType::kUInt8, false}; }

  template <int kItems>
  __device__ __forceinline__ void all(const U (&bits)[kItems], Key (&keys)[kItems]) const {
    visit([&]<class T>(T) {
#pragma unroll
      for (int j = 0; j < kItems; ++j) keys[j] = kernels::rank_key(bit_cast<T>(bits[j]), largest);
    });
  }

  __device__ __forceinline__ Key of(U bits) const {
    Key key[1];
    all({bits}, key);
    return key[0];
  }

  // The least of the keys, for far less work than all of them.
  template <int kItems>
  __device__ __forceinline__ Key best(const U (&bits)[kItems]) const {
    Key key = kLast;
    visit([&]<class T>(T) {
      if constexpr (kIsFloat<T> && sizeof(T) <= 4) {
        const auto best_by = [&](auto better) {
          float value = bit_cast<T>(bits[0]);
#pragma unroll
          for (int j = 1; j < kItems; ++j) value = better(value, bit_cast<T>(bits[j]));
          return value;
        };
        const float value = largest ? best_by([](float a, float b) { return max_or_nan(a, b); })
                                    : best_by([](float a, float b) { return fminf(a, b); });
        key = kernels::rank_key(T(value), largest);
      } else {
#pragma unroll
        for (const U item : bits) {
          key = std::min<Key>(key, kernels::rank_key(bit_cast<T>(item), largest));
        }
      }
    });
    return key;
  }

 private:
  template <class Visitor>
  __device__ __forceinline__ void visit(const Visitor& visitor) const {
    if constexpr (sizeof(U) == 2) {
      if (dtype == DType::kBFloat16) return visitor(BFloat16{});
      if (dtype == DType::kFloat16) return visitor(Float16{});
    } else if constexpr (sizeof(U) == 4) {
      if (dtype == DType::kFloat32) return visitor(float{});
    } else if constexpr (sizeof(U) == 8) {
      if (dtype == DType::kFloat64) return visitor(double{});
    }
    if (dtype == DType::kUInt8 || dtype == DType::kBool) return visitor(U{});
    visitor(std::make_signed_t<U>{});
  }
};

}  // namespace oploom::cu
