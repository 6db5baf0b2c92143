// Drawing a token by rejection (see settings.h), from a whole row or from a shortlist.
#pragma once

#include "kernels/sample/row.cuh"

namespace oploom::kernels::sample {

// The lane in which the lanes' running sum passes `left`, which becomes what is left on reaching
// it. It is never a lane that weighs nothing, even if rounding lets `left` exceed the whole sum.
// Some lane must weigh something.
__device__ __forceinline__ int spend(double weight, double& left) {
  const double before = cu::warp_exclusive_sum(weight);
  const unsigned heavy = __ballot_sync(cu::kAllLanes, weight > 0);
  const unsigned reached = __ballot_sync(cu::kAllLanes, weight > 0 && before <= left);
  const int lane = reached != 0 ? kWarpSize - 1 - __clz(static_cast<int>(reached))
                                : __ffs(static_cast<int>(heavy)) - 1;
  left -= __shfl_sync(cu::kAllLanes, before, lane);
  return lane;
}

// The same, where each lane has `count` tokens in turn. Returns the token.
template <class TokenAt, class Weigh>
__device__ __forceinline__ Token spend_on_tokens(double mass, double left, int count,
                                                 const TokenAt& token_at, const Weigh& weigh) {
  const int lane = spend(mass, left);
  Token found = {};
#pragma unroll 1
  for (int j = 0, passed = 0; j < count; ++j) {
    const Token token = token_at(j);
    const float weight = weigh(token);
    if (weight > 0 && (left >= 0 || passed == 0)) found = token;
    passed += weight > 0;
    left -= weight;
  }
  return {__shfl_sync(cu::kAllLanes, found.logit, lane),
          __shfl_sync(cu::kAllLanes, found.id, lane)};
}

// Weighs a token, as nothing unless it ranks ahead of `limit`.
struct Scale {
  float top;
  float sharpness;
  Token limit;

  __device__ __forceinline__ float operator()(Token token) const {
    return token.ahead_of(limit) ? weight_of(token.logit, top, sharpness) : 0;
  }
};

// A whole row, for the whole block. Each warp owns a span of its groups, so an attempt finds its
// warp's span first, then a slice of that, and then the token.
template <class T>
class WholeRow {
 public:
  // `of_warps` is shared memory.
  __device__ __forceinline__ WholeRow(const Row<T>& row, double* of_warps)
      : row_(row), of_warps_(of_warps) {}

  __device__ __forceinline__ double masses(const Scale& scale) const {
    return masses({0, row_.group_count}, scale);
  }

  __device__ __forceinline__ Token find(double mass, double left, const Scale& scale) const {
    Span span = {0, row_.group_count};
    while (true) {
      span = span.part(spend(mass, left));
      if (span.end - span.begin == 1) break;
      mass = masses(span, scale);
    }
    const typename Row<T>::Share share = row_.share_of(span.begin);
    return spend_on_tokens(
        mass_of(share, scale), left, kLaneTokens, [&](int j) { return share[j]; }, scale);
  }

 private:
  struct Span {
    uint32_t begin;
    uint32_t end;

    __device__ __forceinline__ Span part(int warp) const {
      const uint32_t size = (end - begin + cu::warp_count() - 1) / cu::warp_count();
      return {min(begin + warp * size, end), min(begin + (warp + 1) * size, end)};
    }
  };

  static __device__ __forceinline__ float mass_of(const typename Row<T>::Share& share,
                                                  const Scale& scale) {
    float mass = 0;
#pragma unroll
    for (int j = 0; j < kLaneTokens; ++j) mass += scale(share[j]);
    return mass;
  }

  // Gives lane i the mass of warp i's part of `span`.
  __device__ __forceinline__ double masses(Span span, const Scale& scale) const {
    const Span own = span.part(cu::warp_index());
    double mass = 0;
    for (uint32_t first = own.begin; first < own.end; first += kWarpSize) {
      const uint32_t index = first + cu::lane_index();
      const Group group = index < own.end ? row_.groups[index] : Group{-INFINITY};
      const float best = scale({group.top, index * kGroupSize});
      if (scale.limit.id == kNoLimit.id) {
        mass += double{best} * group.mass;
        continue;
      }
      row_.for_each_share(first, __ballot_sync(cu::kAllLanes, best > 0),
                          [&](const auto& share) { mass += mass_of(share, scale); });
    }
    __syncthreads();
    return cu::sums_of_warps(mass, of_warps_);
  }

  const Row<T>& row_;
  double* of_warps_;
};

// A few tokens in order of id, for one warp. Each lane owns a run of them.
template <class TokenAt>
class FewTokens {
 public:
  __device__ __forceinline__ FewTokens(int count, const TokenAt& token_at)
      : count_(count), run_((count + kWarpSize - 1) / kWarpSize), token_at_(token_at) {}

  __device__ __forceinline__ double masses(const Scale& scale) const {
    double mass = 0;
#pragma unroll 2
    for (int j = 0; j < run_; ++j) mass += scale(own(j));
    return mass;
  }

  __device__ __forceinline__ Token find(double mass, double left, const Scale& scale) const {
    return spend_on_tokens(mass, left, run_, [&](int j) { return own(j); }, scale);
  }

 private:
  __device__ __forceinline__ Token own(int j) const {
    const int i = cu::lane_index() * run_ + j;
    return i < count_ ? token_at_(i) : kNoLimit;
  }

  int count_;
  int run_;
  TokenAt token_at_;
};

// `scale` weighs the top k.
template <class Tokens>
__device__ __forceinline__ Token draw(const Tokens& tokens, const RowSettings& settings,
                                      Scale scale) {
  double whole = 0;
  float weight = 0;
#pragma unroll 1
  for (int64_t attempt = 0;; ++attempt) {
    const double mass = tokens.masses(scale);
    const double total = cu::warp_sum(mass);
    if (attempt == 0) {
      whole = total;
    } else if (settings.keeps(weight, total, whole)) {
      return scale.limit;
    }
    const Token token = tokens.find(mass, settings.random(attempt) * total, scale);
    weight = scale(token);
    if (settings.keeps(weight, total, whole)) return token;
    scale.limit = token;
  }
}

}  // namespace oploom::kernels::sample
