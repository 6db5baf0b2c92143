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

// More vectors at a time would not fit in 16 registers.
constexpr int kBatch = HWY_TARGET <= HWY_AVX3 ? 4 : 1;
constexpr int64_t kBlocksAhead = 6;

constexpr int64_t kWordBits = 64;

// A vector of peaks stands for this many logits.
constexpr int64_t kStretch = kLanes * kLogitsPerPeak;

// exp(x) is exactly 0 from here down, as the exponent's bits run out.
constexpr float kWeightless = -127 * std::numbers::ln2_v<float>;

// A block's origin is the multiple of kOriginStep from which its top is within these bounds. Its mass
// then fits a float, and what it loses to kWeightless is far below its last bit.
constexpr double kLowestTop = -48;
constexpr double kHighestTop = 80;
constexpr double kOriginStep = kHighestTop - kLowestTop;

// Keeps a NaN, as x86's maximum does with its second operand.
HWY_INLINE V at_least_weightless(V x) {
  const V least = hn::Set(D(), kWeightless);
  return HWY_ARCH_X86 ? hn::Max(least, x) : hn::IfThenElse(hn::Lt(x, least), least, x);
}

// exp(x) = 2^(n / kSteps) exp(r). The more steps a quick shuffle can look up, the shorter the polynomial.
constexpr unsigned kSteps = HWY_TARGET <= HWY_AVX3 ? 16 : HWY_TARGET == HWY_AVX2 ? 4 : 1;
constexpr int kStepShift = 23 - std::countr_zero(kSteps);
constexpr auto kCoefficients = [] {
  if constexpr (kSteps == 16) {
    return std::array{0.500025F, 1.000059F, 1.F};
  } else if constexpr (kSteps == 4) {
    return std::array{0.16657184F, 0.5002596F, 1.0000008F, 1.F};
  } else {
    return std::array{0.008290229F, 0.041898392F, 0.1666764F, 0.49999145F, 0.9999997F, 1.F};
  }
}();

// The mantissa of 2^(j / kSteps), less the bits that j itself leaves there, repeated to fill a vector.
[[maybe_unused]] constexpr auto kStepBits = [] {
  std::array<uint32_t, 16> bits{};
  double power = 1;
  for (uint32_t sixteenths = 0; sixteenths < 16; ++sixteenths, power *= 1.0442737824274138) {
    if (sixteenths * kSteps % 16 != 0) continue;
    const uint32_t mantissa = std::bit_cast<uint32_t>(static_cast<float>(power)) & 0x7fffffU;
    for (uint32_t j = sixteenths * kSteps / 16; j < 16; j += kSteps) {
      bits[j] = mantissa - (sixteenths << 19);
    }
  }
  return bits;
}();

// 2^(n / kSteps), from a float whose low bits are n with the exponent's bias. The shuffles read only
// as many bits of an index as they need.
HWY_INLINE V power_of(V biased) {
  const hn::RebindToUnsigned<D> du;
  const auto word = hn::BitCast(du, biased);
  auto bits = hn::ShiftLeft<kStepShift>(word);
#if HWY_TARGET <= HWY_AVX3
  const hn::Indices512<uint32_t> step = {word.raw};
  bits = hn::Add(bits, hn::TableLookupLanes(hn::LoadU(du, kStepBits.data()), step));
#elif HWY_TARGET == HWY_AVX2
  // Highway has only the shuffle across both halves, which is slower.
  const V table = hn::BitCast(D(), hn::LoadU(du, kStepBits.data()));
  const V step = {__builtin_ia32_vpermilvarps256(table.raw, reinterpret_cast<__v8si>(word.raw))};
  bits = hn::Add(bits, hn::BitCast(du, step));
#endif
  return hn::BitCast(D(), bits);
}

// Adds exp(x) to each total, within 2^-20 and exactly 1 at 0. No x is above kHighestTop. A row's time goes here,
// so unlike exp_nonpositive this gives up the last bits, and takes several vectors through each step
// together so that the steps overlap.
template <int kVectors>
HWY_INLINE void add_exp(const V (&exponents)[kVectors], V (&totals)[kVectors]) {
  const D d;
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
    power[j] = power_of(biased);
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

class Totals {
 public:
  HWY_INLINE Totals() {
    for (V& part : parts_) part = hn::Zero(D());
  }

  // Adds exp(exponent_of(j)) for each vector `j` of a stretch.
  template <class ExponentOf>
  HWY_INLINE void add_stretch(const ExponentOf& exponent_of) {
#pragma GCC unroll 8
    for (int done = 0; done < kLogitsPerPeak; done += kBatch) {
      V x[kBatch];
#pragma GCC unroll 4
      for (int j = 0; j < kBatch; ++j) x[j] = exponent_of(done + j);
      add_exp(x, parts_);
    }
  }

  HWY_INLINE void add_vector(V exponent) {
    V part[] = {parts_[0]};
    add_exp<1>({exponent}, part);
    parts_[0] = part[0];
  }

  HWY_INLINE V sum() const {
    V total = parts_[0];
    for (int j = 1; j < kBatch; ++j) total = hn::Add(total, parts_[j]);
    return total;
  }

 private:
  V parts_[kBatch];
};

template <class T>
HWY_INLINE void fetch_later_stretch(const T* logits) {
  prefetch_lines<2>(logits, kBlocksAhead * kBlock * sizeof(T), kStretch * sizeof(T));
}

// The logits from `at` on, and -inf beyond `count`.
template <class T>
HWY_INLINE V load_padded(const T* logits, int64_t at, int64_t count) {
  const D d;
  const auto lanes = static_cast<size_t>(std::clamp<int64_t>(count - at, 0, kLanes));
  return hn::IfThenElse(hn::FirstN(d, lanes), simd::load_widened(d, logits + at, lanes),
                        hn::Neg(hn::Inf(d)));
}

template <class T, class Exponent>
HWY_INLINE float sum_weights(const T* logits, int64_t count, float* weights,
                             const Exponent& exponent) {
  const D d;
  Totals totals;
  int64_t i = 0;
  for (; weights == nullptr && i + kStretch <= count; i += kStretch) {
    fetch_later_stretch(logits + i);
    totals.add_stretch([&](int j)
                           HWY_ATTR { return exponent(simd::load_dealt(d, logits + i, j)); });
  }
  V total = totals.sum();
  const auto add = [&](V some) HWY_ATTR {
    V weight[] = {hn::Zero(d)};
    add_exp<1>({exponent(some)}, weight);
    if (weights != nullptr) hn::StoreU(weight[0], d, weights + i);
    total = hn::Add(total, weight[0]);
  };
  for (; i + kLanes <= count; i += kLanes) add(simd::load_widened(d, logits + i));
  if (i < count) add(load_padded(logits, i, count));
  return hn::ReduceSum(d, total);
}

template <class Body>
HWY_INLINE auto visit_logits(Logits logits, const Body& body) {
  if (logits.dtype == DType::kFloat16) return body(static_cast<const Float16*>(logits.data));
  if (logits.dtype == DType::kBFloat16) return body(static_cast<const BFloat16*>(logits.data));
  return body(static_cast<const float*>(logits.data));
}

HWY_FLATTEN float weigh(Logits logits, int64_t count, const Weighing& weighing, float* weights) {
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

// Surveys one block in one pass, weighing each logit as exp(exponent(logit)).
template <class T, class Exponent>
HWY_INLINE void survey_block(const T* logits, int64_t count, const Survey found,
                             const Exponent& exponent) {
  const D d;
  const V lowest = hn::Neg(hn::Inf(d));
  V summits = lowest;
  Totals totals;
  const auto keep_peaks = [&](int64_t first, V peaks) HWY_ATTR {
    hn::StoreU(peaks, d, found.peaks + first / kLogitsPerPeak);
    summits = hn::Max(summits, peaks);
  };
  int64_t first = 0;
  for (; first + kStretch <= count; first += kStretch) {
    fetch_later_stretch(logits + first);
    V peaks = lowest;
    totals.add_stretch([&](int j) HWY_ATTR {
      const V logit = simd::load_dealt(d, logits + first, j);
      peaks = j == 0 ? logit : hn::Max(peaks, logit);
      return exponent(logit);
    });
    keep_peaks(first, peaks);
  }
  if (first < count) {
    V peaks = lowest;
    for (int64_t i = first; i < count; i += kLanes) {
      const V logit =
          i + kLanes <= count ? simd::load_widened(d, logits + i) : load_padded(logits, i, count);
      peaks = hn::Max(peaks, logit);
      totals.add_vector(exponent(logit));
    }
    keep_peaks(first, peaks);
  }
  for (int64_t i = 0; i < kSummitsPerBlock; i += kLanes) {
    hn::StoreU(i == 0 ? summits : lowest, d, found.summits + i);
  }
  *found.tops = hn::ReduceMax(d, summits);
  *found.masses = hn::ReduceSum(d, totals.sum());
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void survey_block(const T* logits, int64_t count, const Survey& found,
                                           float origin) {
  if (origin == 0) return survey_block(logits, count, found, [](V x) HWY_ATTR { return x; });
  const V origins = hn::Set(D(), origin);
  survey_block(logits, count, found, [&](V x) HWY_ATTR { return hn::Sub(x, origins); });
}

void survey(Logits logits, int64_t count, const Survey& found) {
  visit_logits(logits, [&](const auto* data) HWY_ATTR {
    // A block is weighed from the origin of the one before it, and again if that is not its own.
    float origin = 0;
    for (int64_t block = 0, left = count; left > 0; ++block, left -= kBlock) {
      const Survey own = found.from(block);
      survey_block(data + block * kBlock, std::min(left, kBlock), own, origin);
      const double top = *own.tops;
      if (top != -INFINITY && !(top - origin >= kLowestTop && top - origin < kHighestTop)) {
        origin = static_cast<float>(std::floor((top - kLowestTop) / kOriginStep) * kOriginStep);
        survey_block(data + block * kBlock, std::min(left, kBlock), own, origin);
      }
      *own.origins = origin;
    }
  });
}

// A bit for each of up to kWordBits logits, set if it reaches `floor`.
template <class T>
HWY_INLINE uint64_t bits_reaching(const T* logits, int64_t count, float floor) {
  const D d;
  uint64_t bits = 0;
  simd::for_each_vector<4>(d, count, [&](int64_t i, auto lanes) HWY_ATTR {
    const auto reaches = hn::Ge(simd::load_widened(d, logits + i, lanes), hn::Set(d, floor));
    bits |= hn::BitsFromMask(d, reaches) << i;
  });
  return bits & ~uint64_t{0} >> (kWordBits - count);
}

int64_t first_reaching(Logits logits, int64_t count, float floor) {
  return visit_logits(logits, [&](const auto* data) HWY_ATTR -> int64_t {
    for (int64_t first = 0; first < count; first += kWordBits) {
      const uint64_t bits = bits_reaching(data + first, std::min(count - first, kWordBits), floor);
      if (bits != 0) return first + std::countr_zero(bits);
    }
    return 0;
  });
}

// Lists where the stretches that reach `floor` start, until there are more than `list.most`.
int64_t list_stretches(int64_t count, const Survey& found, float floor, const Shortlist& list) {
  const D d;
  const V floors = hn::Set(d, floor);
  int64_t listed = 0;
  const int64_t blocks = (count + kBlock - 1) / kBlock;
  for (int64_t word = 0; word < blocks; word += kWordBits) {
    uint64_t bits = bits_reaching(found.tops + word, std::min(blocks - word, kWordBits), floor);
    for (; bits != 0 && listed <= list.most; bits &= bits - 1) {
      const int64_t start = (word + std::countr_zero(bits)) * kBlock;
#pragma GCC unroll 4
      for (int64_t first = start; first < std::min(count, start + kBlock); first += kStretch) {
        list.stretches[listed] = static_cast<int32_t>(first);
        listed +=
            !hn::AllTrue(d, hn::Lt(hn::LoadU(d, found.peaks + first / kLogitsPerPeak), floors));
      }
    }
  }
  return listed;
}

int64_t list_reaching(Logits logits, int64_t count, const Survey& found, float floor,
                      const Shortlist& list) {
  const int64_t stretches = list_stretches(count, found, floor, list);
  if (stretches > list.most) return -1;
  return visit_logits(logits, [&](const auto* data) HWY_ATTR -> int64_t {
    for (int64_t i = 0; i < stretches; ++i) {
      prefetch(data + list.stretches[i], 0, kStretch * sizeof(*data));
    }
    int64_t listed = 0;
    for (int64_t i = 0; i < stretches; ++i) {
      const int64_t end = std::min(count, list.stretches[i] + kStretch);
      for (int64_t first = list.stretches[i]; first < end; first += kWordBits) {
        uint64_t bits = bits_reaching(data + first, std::min(end - first, kWordBits), floor);
        for (; bits != 0; bits &= bits - 1) {
          if (listed == list.most) return -1;
          const int64_t place = first + std::countr_zero(bits);
          list.logits[listed] = static_cast<float>(data[place]);
          list.places[listed++] = static_cast<int32_t>(place);
        }
      }
    }
    return listed;
  });
}

}  // namespace
}  // namespace oploom::kernels::sample::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::sample {

HWY_EXPORT(weigh);
HWY_EXPORT(survey);
HWY_EXPORT(first_reaching);
HWY_EXPORT(list_reaching);

float weigh(Logits logits, int64_t count, const Weighing& weighing, float* weights) {
  return HWY_DYNAMIC_DISPATCH(weigh)(logits, count, weighing, weights);
}

void survey(Logits logits, int64_t count, const Survey& found) {
  HWY_DYNAMIC_DISPATCH(survey)(logits, count, found);
}

int64_t first_reaching(Logits logits, int64_t count, float floor) {
  return HWY_DYNAMIC_DISPATCH(first_reaching)(logits, count, floor);
}

int64_t list_reaching(Logits logits, int64_t count, const Survey& found, float floor,
                      const Shortlist& list) {
  return HWY_DYNAMIC_DISPATCH(list_reaching)(logits, count, found, floor, list);
}

}  // namespace oploom::kernels::sample
#endif
