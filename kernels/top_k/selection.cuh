#pragma once

#include "kernels/common/packs.cuh"
#include "kernels/common/rank_keys.cuh"

namespace oploom::kernels::top_k {

// A call on contiguous rows, with contiguous [outer, k, inner] results. U has the elements' size.
template <class U>
struct Selection {
  const U* x;
  cu::RankKeys<U> keys;
  int64_t rows;
  int64_t length;
  int64_t k;
  cu::Divider inner;
  U* values;
  int64_t* positions;

  // Makes element `position` of a row its result number `slot`.
  __device__ __forceinline__ void keep(int64_t row, int64_t position, int64_t slot) const {
    const auto [outer, column] = inner(row);
    const int64_t to = (outer * k + slot) * inner.divisor() + column;
    values[to] = x[row * length + position];
    positions[to] = position;
  }
};

}  // namespace oploom::kernels::top_k
