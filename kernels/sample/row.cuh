// A row of logits with its groups' summaries, as a warp reads it: a group at a time.
#pragma once

#include "kernels/common/order_key.h"
#include "kernels/common/shortlist.cuh"
#include "kernels/sample/groups.cuh"

namespace oploom::kernels::sample {

using cu::kWarpSize;
using Order = cu::Standings<uint32_t>;

inline constexpr int kLaneTokens = kGroupSize / kWarpSize;

struct Token {
  float logit;
  uint32_t id;

  __device__ __forceinline__ bool ahead_of(Token other) const {
    return logit > other.logit || (logit == other.logit && id < other.id);
  }
};

// Every token is ahead of it.
__device__ constexpr Token kNoLimit = {-INFINITY, UINT32_MAX};

__device__ __forceinline__ uint32_t key_of(float logit) { return rank_key(logit, true); }

// The inverse, for the key of anything but NaN.
__device__ __forceinline__ float logit_of(uint32_t key) {
  constexpr uint32_t kSign = 1U << 31;
  return bit_cast<float>(~key >= kSign ? ~key - kSign : (kSign - ~key) | kSign);
}

template <class T>
struct Row {
  const T* logits;
  uint32_t size;
  const Group* groups;
  uint32_t group_count;

  // One lane's tokens of a group. Those past the row's end are at -inf.
  struct Share {
    cu::ElementPack<T, kLaneTokens> pack;
    uint32_t first;

    __device__ __forceinline__ Token operator[](int j) const {
      T logit = pack.items[0];
#pragma unroll
      for (int i = 1; i < kLaneTokens; ++i) logit = i == j ? pack.items[i] : logit;
      return {convert<float>(logit), first + j};
    }
  };

  __device__ __forceinline__ Share share_of(uint32_t group) const {
    Share share = {.first = group * kGroupSize + cu::lane_index() * kLaneTokens};
#pragma unroll
    for (int j = 0; j < kLaneTokens; ++j) {
      share.pack.items[j] = share.first + j < size ? logits[share.first + j] : T(-INFINITY);
    }
    return share;
  }

  // Calls `use(share)` in order for each group `first + i` for which `chosen` has bit i.
  template <class Use>
  __device__ __forceinline__ void for_each_share(uint32_t first, unsigned chosen,
                                                 const Use& use) const {
    constexpr int kBatch = sizeof(T) == 8 ? 2 : cu::kLoadsInFlight;
    const auto lowest = [&](unsigned bits) { return first + __ffs(static_cast<int>(bits)) - 1; };
    const bool aligned = reinterpret_cast<uintptr_t>(logits) % alignof(Share) == 0;
    const uint32_t whole_groups = size / kGroupSize - first;
    const unsigned partial = whole_groups < kWarpSize ? chosen & (1U << whole_groups) : 0;
#pragma unroll 1
    for (chosen -= partial; chosen != 0;) {
      const int count = __popc(chosen);
      Share shares[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j, chosen &= chosen - 1) {
        shares[j].first = lowest(chosen) * kGroupSize + cu::lane_index() * kLaneTokens;
        if (j < count && aligned)
          shares[j].pack = cu::load_pack<kLaneTokens>(logits + shares[j].first);
#pragma unroll
        for (int i = 0; i < kLaneTokens; ++i) {
          if (j < count && !aligned) shares[j].pack.items[i] = logits[shares[j].first + i];
        }
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (j < count) use(shares[j]);
      }
    }
    if (partial != 0) use(share_of(lowest(partial)));
  }
};

}  // namespace oploom::kernels::sample
