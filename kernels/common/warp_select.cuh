// Choosing the smallest of some unsigned keys that a warp holds in registers. Ties go to the lower
// position, so with `rank_key` the order is top-k's.
#pragma once

#include "kernels/common/shortlist.cuh"

namespace oploom::cu {

// It lives in shared memory, one for each warp. Key is uint32_t or uint64_t.
template <class Key>
class WarpSelect {
 public:
  // Returns to lane `r < k` the position of the key of rank `r`. `k` is from 1 to 32, and
  // `position_of(j)` rises with `j`. Keys past the end are the largest possible.
  template <int kItems, class PositionOf>
  __device__ __forceinline__ int operator()(const Key (&keys)[kItems], int k,
                                            const PositionOf& position_of) {
    Key own = keys[0];
#pragma unroll
    for (const Key key : keys) own = std::min(own, key);

    // The k-th of the lanes' best keys lets few others through, unless there are many ties.
    Key bound = warp_min(own);
#pragma unroll 1
    for (int rank = 1; rank < k; ++rank) bound = warp_min(own <= bound ? ~Key{0} : own);
    int passed = 0;
#pragma unroll
    for (const Key key : keys) passed += key <= bound;
    const int count = warp_sum(passed);
    if (count > kWarpSize) return in_rounds(keys, k, position_of);

    int slot = warp_exclusive_sum(passed);
    __syncwarp();
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      if (keys[j] <= bound) passed_[slot++] = Order{0}.of(keys[j], position_of(j));
    }
    __syncwarp();
    if (lane_index() < count) {
      const Standing standing = passed_[lane_index()];
      int rank = 0;
#pragma unroll 4
      for (int i = 0; i < count; ++i) rank += passed_[i] < standing;
      positions_[rank] = static_cast<int>(standing);
    }
    __syncwarp();
    return positions_[lane_index()];
  }

 private:
  using Order = Standings<Key>;
  using Standing = typename Order::Standing;

  template <int kItems, class PositionOf>
  static __device__ __forceinline__ int in_rounds(const Key (&keys)[kItems], int k,
                                                  const PositionOf& position_of) {
    int chosen = 0;
    Standing floor = 0;
#pragma unroll 1
    for (int rank = 0; rank < k; ++rank) {
      Standing own = ~Standing{0};
#pragma unroll
      for (int j = 0; j < kItems; ++j) {
        const Standing standing = Order{0}.of(keys[j], position_of(j));
        if (standing >= floor && standing < own) own = standing;
      }
      const Key key = warp_min(Order::key(own));
      const uint32_t position = warp_min(Order::key(own) == key ? static_cast<uint32_t>(own) : ~0U);
      if (lane_index() == rank) chosen = static_cast<int>(position);
      floor = Order{0}.of(key, position) + 1;
    }
    return chosen;
  }

  Standing passed_[kWarpSize];
  int positions_[kWarpSize];
};

}  // namespace oploom::cu
