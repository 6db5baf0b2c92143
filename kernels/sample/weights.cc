#include "kernels/sample/weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <numbers>

#include "kernels/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sample/weights.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::sample::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

constexpr int kBatch = 4;
constexpr int64_t kBlocksAhead = 6;

// A vector of peaks stands for this many logits.
constexpr int64_t kStretch = kLanes * kLogitsPerPeak;

// exp(x) is exactly 0 from here down, as the exponent's bits run out.
constexpr float kWeightless = -127 * std::numbers::ln2_v<float>;

// Keeps a NaN, as x86's maximum does with its second operand.
HWY_INLINE V at_least_weightless(V x) {
  const V least = hn::Set(D(), kWeightless);
  return HWY_ARCH_X86 ? hn::Max(least, x) : hn::IfThenElse(hn::Lt(x, least), least, x);
}

// exp(x) = 2^(n / kSteps) exp(r). Where one shuffle can look up 16 steps, a short polynomial is left.
constexpr int kSteps = HWY_TARGET <= HWY_AVX3 ? 16 : 1;
constexpr auto kCoefficients = [] {
  if constexpr (kSteps == 16) {
    return std::array{0.500025F, 1.000059F, 1.F};
  } else {
    return std::array{0.008290229F, 0.041898392F, 0.1666764F, 0.49999145F, 0.9999997F, 1.F};
  }
}();

// The mantissa of 2^(j / 16), less the bits that j itself leaves there.
[[maybe_unused]] constexpr auto kStepBits = [] {
  std::array<uint32_t, 16> bits{};
  double power = 1;
  for (uint32_t j = 0; j < 16; ++j, power *= 1.0442737824274138) {
    bits[j] = (std::bit_cast<uint32_t>(static_cast<float>(power)) & 0x7fffffU) - (j << 19);
  }
  return bits;
}();

// Adds exp(x) to each total, within 2^-20 and exactly 1 at 0. No x is above 0. A row's time goes here,
// so unlike exp_nonpositive this gives up the last bits, and takes several vectors through each step
// together so that the steps overlap.
template <int kVectors>
HWY_INLINE void add_exp(const V (&exponents)[kVectors], V (&totals)[kVectors]) {
  const D d;
  const hn::RebindToUnsigned<D> du;
  // Adding this rounds to an integer, and leaves n with the exponent's bias in the low bits.
  const V rounder = hn::Set(d, 0x1.8p23F + 127 * kSteps);
  V power[kVectors];
  V r[kVectors];
  V series[kVectors];
#pragma GCC unroll 4
  for (int j = 0; j < kVectors; ++j) {
    const V x = at_least_weightless(exponents[j]);
    const V biased = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float> * kSteps), rounder);
    const V n = hn::Sub(biased, rounder);
    if constexpr (HWY_NATIVE_FMA) {
      r[j] = hn::NegMulAdd(n, hn::Set(d, std::numbers::ln2_v<float> / kSteps), x);
    } else {
      r[j] = hn::NegMulAdd(n, hn::Set(d, 0x1.7f7d1cp-20F / kSteps),
                           hn::NegMulAdd(n, hn::Set(d, 0x1.62e4p-1F / kSteps), x));
    }
    const auto word = hn::BitCast(du, biased);
    auto bits = hn::ShiftLeft<kSteps == 16 ? 19 : 23>(word);
#if HWY_TARGET <= HWY_AVX3
    // The shuffle reads only the low four bits of an index.
    const hn::Indices512<uint32_t> step = {word.raw};
    bits = hn::Add(bits, hn::TableLookupLanes(hn::LoadU(du, kStepBits.data()), step));
#endif
    power[j] = hn::BitCast(d, bits);
    series[j] = hn::Set(d, kCoefficients[0]);
  }
#pragma GCC unroll 5
  for (size_t term = 1; term < kCoefficients.size(); ++term) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      series[j] = hn::MulAdd(series[j], r[j], hn::Set(d, kCoefficients[term]));
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < kVectors; ++j) totals[j] = hn::MulAdd(series[j], power[j], totals[j]);
}

// The logits from `at` on, and -inf beyond `count`.
template <class T>
HWY_INLINE V load_padded(const T* logits, int64_t at, int64_t count) {
  const D d;
  const auto lanes = static_cast<size_t>(std::clamp<int64_t>(count - at, 0, kLanes));
  return hn::IfThenElse(hn::FirstN(d, lanes), simd::load_widened(d, logits + at, lanes),
                        hn::Neg(hn::Inf(d)));
}

// It fetches the logits of a later block meanwhile.
template <class T, class Exponent>
HWY_INLINE float sum_weights(const T* logits, int64_t count, float* weights,
                             const Exponent& exponent) {
  const D d;
  V totals[kBatch] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  int64_t i = 0;
  for (; weights == nullptr && i + kBatch * kLanes <= count; i += kBatch * kLanes) {
    prefetch_lines<2>(logits + i, kBlocksAhead * kBlock * sizeof(T), kBatch * kLanes * sizeof(T));
    V x[kBatch];
#pragma GCC unroll 4
    for (int j = 0; j < kBatch; ++j) x[j] = exponent(simd::load_dealt(d, logits + i, j));
    add_exp(x, totals);
  }
  V total = hn::Add(hn::Add(totals[0], totals[1]), hn::Add(totals[2], totals[3]));
  for (; i < count; i += kLanes) {
    V weight[] = {hn::Zero(d)};
    add_exp<1>({exponent(load_padded(logits, i, count))}, weight);
    if (weights != nullptr) hn::StoreN(weight[0], d, weights + i, static_cast<size_t>(count - i));
    total = hn::Add(total, weight[0]);
  }
  return hn::ReduceSum(d, total);
}

template <class Body>
HWY_INLINE auto visit_logits(Logits logits, const Body& body) {
  if (logits.dtype == DType::kFloat16) return body(static_cast<const Float16*>(logits.data));
  if (logits.dtype == DType::kBFloat16) return body(static_cast<const BFloat16*>(logits.data));
  return body(static_cast<const float*>(logits.data));
}

float weigh(Logits logits, int64_t count, const Weighing& weighing, float* weights) {
  const D d;
  const V top = hn::Set(d, weighing.top);
  const V sharpness = hn::Set(d, weighing.sharpness);
  const V floor = hn::Set(d, std::max(weighing.floor, -FLT_MAX));
  return visit_logits(logits, [&](const auto* data) HWY_ATTR {
    return sum_weights(data, count, weights, [&](V logit) HWY_ATTR {
      return hn::IfThenElse(hn::Ge(logit, floor), hn::Mul(hn::Sub(logit, top), sharpness),
                            hn::Neg(hn::Inf(d)));
    });
  });
}

template <class T>
HWY_INLINE V peaks_of(const T* logits, int64_t first, int64_t count) {
  V best[kBatch];
  const auto fold = [&](const auto& load) HWY_ATTR {
#pragma GCC unroll 8
    for (int j = 0; j < kLogitsPerPeak; ++j) {
      const V logit = load(j);
      best[j % kBatch] = j < kBatch ? logit : hn::Max(best[j % kBatch], logit);
    }
  };
  if (first + kStretch <= count) {
    fold([&](int j) HWY_ATTR { return simd::load_dealt(D(), logits + first, j); });
  } else {
    fold([&](int j) HWY_ATTR { return load_padded(logits, first + j * kLanes, count); });
  }
  return hn::Max(hn::Max(best[0], best[1]), hn::Max(best[2], best[3]));
}

template <class T>
HWY_FLATTEN void survey_as(const T* logits, int64_t count, const Survey found) {
  const D d;
  const auto top_of = [&](int64_t block) HWY_ATTR {
    V best = hn::Neg(hn::Inf(d));
    for (int64_t first = block * kBlock; first < (block + 1) * kBlock; first += kStretch) {
      const V own = peaks_of(logits, first, count);
      hn::StoreU(own, d, found.peaks + first / kLogitsPerPeak);
      best = hn::Max(best, own);
    }
    for (int64_t i = 0; i < kSummitsPerBlock; i += kLanes) {
      hn::StoreU(i == 0 ? best : hn::Neg(hn::Inf(d)), d,
                 found.summits + block * kSummitsPerBlock + i);
    }
    return hn::MaxOfLanes(d, hn::Max(best, hn::Set(d, -FLT_MAX)));
  };
  // A top is found a block early, so that no weighing waits for one.
  V next_top = top_of(0);
  for (int64_t block = 0, left = count; left > 0; ++block, left -= kBlock) {
    const V top = next_top;
    if (left > kBlock) next_top = top_of(block + 1);
    found.tops[block] = hn::GetLane(top);
    found.masses[block] = sum_weights(logits + block * kBlock, std::min(left, kBlock), nullptr,
                                      [&](V logit) HWY_ATTR { return hn::Sub(logit, top); });
  }
}

void survey(Logits logits, int64_t count, const Survey& found) {
  visit_logits(logits, [&](const auto* data) HWY_ATTR { survey_as(data, count, found); });
}

int64_t list_reaching(Logits logits, int64_t count, const float* peaks, float floor, int64_t most,
                      float* listed, int32_t* places) {
  const D d;
  const hn::RebindToSigned<D> di;
  const V floors = hn::Set(d, floor);
  return visit_logits(logits, [&](const auto* data) HWY_ATTR -> int64_t {
    int64_t found = 0;
    for (int64_t first = 0; first < count; first += kStretch) {
      if (hn::AllTrue(d, hn::Lt(hn::LoadU(d, peaks + first / kLogitsPerPeak), floors))) continue;
      const auto list = [&](int64_t i, auto lanes) HWY_ATTR {
        const V logit = simd::load_widened(d, data + first + i, lanes);
        auto reaches = hn::Ge(logit, floors);
        if constexpr (!std::is_same_v<decltype(lanes), simd::Whole>) {
          reaches = hn::And(reaches, hn::FirstN(d, lanes));
        }
        const int64_t at = std::min(found, most);
        const auto place = hn::Iota(di, static_cast<int32_t>(first + i));
        hn::StoreU(hn::Compress(logit, reaches), d, listed + at);
        hn::StoreU(hn::Compress(place, hn::RebindMask(di, reaches)), di, places + at);
        found += static_cast<int64_t>(hn::CountTrue(d, reaches));
      };
      simd::for_each_vector(d, std::min(kStretch, count - first), list);
      if (found > most) return -1;
    }
    return found;
  });
}

}  // namespace
}  // namespace oploom::kernels::sample::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::sample {

HWY_EXPORT(weigh);
HWY_EXPORT(survey);
HWY_EXPORT(list_reaching);

float weigh(Logits logits, int64_t count, const Weighing& weighing, float* weights) {
  return HWY_DYNAMIC_DISPATCH(weigh)(logits, count, weighing, weights);
}

void survey(Logits logits, int64_t count, const Survey& found) {
  HWY_DYNAMIC_DISPATCH(survey)(logits, count, found);
}

int64_t list_reaching(Logits logits, int64_t count, const float* peaks, float floor, int64_t most,
                      float* listed, int32_t* places) {
  return HWY_DYNAMIC_DISPATCH(list_reaching)(logits, count, peaks, floor, most, listed, places);
}

}  // namespace oploom::kernels::sample
#endif
