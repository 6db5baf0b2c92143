// The order of order_key.h in vectors: signed keys of 32 or 64 bits, larger for the value that ranks
// first. The dtype is data rather than a type, so code is instantiated once for each element size.
#if defined(OPLOOM_KERNELS_COMMON_ORDER_KEY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_ORDER_KEY_INL_H_
#undef OPLOOM_KERNELS_COMMON_ORDER_KEY_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_ORDER_KEY_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdlib>
#include <limits>

#include "kernels/common/order_key.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// A thread may have been told to read them as zero.
inline bool reads_subnormals() {
  const volatile float subnormal = std::numeric_limits<float>::denorm_min();
  return subnormal > 0;
}

// Those of `dtype`, if it is a float as large as Bits.
template <class Bits>
constexpr Bits infinity_bits(DType dtype) {
  if constexpr (sizeof(Bits) == 2)
    return dtype == DType::kFloat16 ? kInfinityBits<Float16> : kInfinityBits<BFloat16>;
  return static_cast<Bits>(sizeof(Bits) == 8 ? kInfinityBits<double> : kInfinityBits<float>);
}

// Bits is the unsigned type of the dtype's size.
template <class Bits>
class KeyReader {
 public:
  using Key = std::conditional_t<sizeof(Bits) == 8, int64_t, int32_t>;
  using D = hn::ScalableTag<Key>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // Narrow elements sit at the top of their lanes, so keys are multiples of kUnit.
  static constexpr int kShift = 8 * (sizeof(Key) - sizeof(Bits));
  static constexpr Key kUnit = Key{1} << kShift;

  KeyReader(DType dtype, bool largest) {
    const Key infinity = static_cast<Key>(infinity_bits<Bits>(dtype)) << kShift;
    const bool floats = is_float(dtype);
    comparison_ = dtype == DType::kUInt8 || (floats && !reads_subnormals()) ? kAsKeys
                  : dtype == DType::kFloat16                                ? kAsFloatsButNaNs
                  : floats                                                  ? kAsFloats
                                                                            : kAsIntegers;
    largest_ = largest;
    magnitude_ = hn::Set(D(), floats ? hwy::LimitsMax<Key>() : 0);
    negative_below_ = hn::Set(D(), floats ? 0 : hwy::LimitsMin<Key>());
    infinity_ = hn::Set(D(), floats ? infinity : 0);
    flip_ =
        hn::Set(D(), (largest ? 0 : -kUnit) ^ (dtype == DType::kUInt8 ? hwy::LimitsMin<Key>() : 0));
  }

  // Of elements that sit at the top of their lanes.
  HWY_INLINE V to_keys(V bits) const {
    // Only floats have a sign bit to turn into two's complement, or a magnitude above infinity.
    const V lowest = hn::Set(D(), hwy::LimitsMin<Key>());
    const V number = hn::MaskedSubOr(bits, hn::Lt(bits, negative_below_), lowest, bits);
    const auto nan = hn::Gt(hn::And(bits, magnitude_), infinity_);
    return hn::Xor(hn::IfThenElse(nan, hn::Add(infinity_, hn::Set(D(), kUnit)), number), flip_);
  }

  static HWY_INLINE V load(const Bits* from) { return aligned(hn::LoadU(Narrow(), from)); }
  static HWY_INLINE V load(const Bits* from, int64_t count) {
    return aligned(hn::LoadN(Narrow(), from, count));
  }

  HWY_INLINE V keys(const Bits* from) const { return to_keys(load(from)); }

  // Reads `count` elements only. The other lanes get arbitrary keys.
  HWY_INLINE V keys(const Bits* from, int64_t count) const { return to_keys(load(from, count)); }

  HWY_INLINE V keys(const Bits* from, Whole /*count*/) const { return keys(from); }

  // Stores the elements that `keys` were made from. Returns false if one may differ from its original:
  // a float's key keeps neither the sign of a zero nor the bits of a NaN.
  HWY_INLINE bool store_values(V keys, Bits* to) const {
    const V number = hn::Xor(keys, flip_);
    const V lowest = hn::Set(D(), hwy::LimitsMin<Key>());
    const V bits = hn::MaskedSubOr(number, hn::Lt(number, negative_below_), lowest, number);
    const hn::RebindToUnsigned<D> du;
    if constexpr (kShift == 0) {
      hn::StoreU(hn::BitCast(du, bits), du, to);
    } else {
      hn::StoreU(hn::TruncateTo(Narrow(), hn::ShiftRight<kShift>(hn::BitCast(du, bits))), Narrow(),
                 to);
    }
    const auto is_float = hn::Gt(magnitude_, hn::Zero(D()));
    return hn::AllFalse(
        D(), hn::And(is_float, hn::Or(hn::Eq(number, hn::Zero(D())), hn::Gt(number, infinity_))));
  }

  // Calls `use(below, inverted)`. An element's key reaches `threshold` where `below(element)` differs
  // from `inverted`. `below` makes keys only for a threshold at an extreme.
  template <class Use>
  HWY_INLINE void compare_with(Key threshold, const Use& use) const {
    if (comparison_ != kAsKeys && threshold > hwy::LimitsMin<Key>() + kUnit &&
        threshold <= hwy::LimitsMax<Key>() - kUnit) {
      const Key limit = largest_ ? threshold : 1 - kUnit - threshold;
      if (comparison_ == kAsIntegers) {
        const V bound = hn::Set(D(), limit);
        return use([bound](V bits) HWY_ATTR { return hn::Lt(bits, bound); }, largest_);
      }
      if constexpr (sizeof(Bits) > 1) {
        const hn::RebindToFloat<D> df;
        const V bound = hn::Set(D(), limit < 0 ? hwy::LimitsMin<Key>() - limit : limit);
        const auto below = [=](V bits) HWY_ATTR {
          return hn::RebindMask(D(), hn::Lt(hn::BitCast(df, bits), hn::BitCast(df, bound)));
        };
        const auto below_but_nan = [below, infinity = infinity_](V bits) HWY_ATTR {
          return hn::AndNot(hn::Gt(hn::AndNot(hn::SignBit(D()), bits), infinity), below(bits));
        };
        if (std::abs(limit) <= hn::GetLane(infinity_)) {
          if (kShift > 0 && comparison_ == kAsFloatsButNaNs) return use(below_but_nan, largest_);
          return use(below, largest_);
        }
      }
    }
    const KeyReader own = *this;
    const V bound = hn::Set(D(), threshold);
    use([&](V bits) HWY_ATTR { return hn::Lt(own.to_keys(bits), bound); }, true);
  }

  // The best key in each lane, among the vectors at from, from + stride, ... before `end`.
  HWY_INLINE V best_keys(const Bits* from, const Bits* end, int64_t stride) const {
    V best;
    if (sizeof(Bits) > 1 && comparison_ == kAsFloats && best_float(from, end, stride, best))
      return to_keys(best);
    if (comparison_ == kAsIntegers) {
      return best_of<V>(from, end, stride,
                        [this](const Bits* at) HWY_ATTR { return hn::Xor(load(at), flip_); });
    }
    const auto read = [](const Bits* at) HWY_ATTR { return load(at); };
    return from_coarse(best_coarse(from, end, stride, read, nans(), mirror(), flip_));
  }

  // The same for contiguous elements, a multiple of 64, which may be dealt to the lanes in any way.
  HWY_INLINE V best_keys(const Bits* from, const Bits* end) const {
    if constexpr (sizeof(Bits) == 2) {
      const hn::Repartition<int16_t, D> d;
      const auto halves = [d](V word) HWY_ATTR { return hn::DupOdd(hn::BitCast(d, word)); };
      const auto load = [d](const Bits* at)
                            HWY_ATTR { return hn::LoadU(d, reinterpret_cast<const int16_t*>(at)); };
      const V pairs = hn::BitCast(D(), best_coarse(from, end, 2 * kLanes, load, halves(nans()),
                                                   halves(mirror()), halves(flip_)));
      return from_coarse(hn::Max(hn::ShiftLeft<16>(pairs), hn::And(pairs, hn::Set(D(), -kUnit))));
    } else {
      return best_keys(from, end, kLanes);
    }
  }

 private:
  using Narrow = hn::Rebind<Bits, D>;

  // Finds the bits of each lane's best float, unless there is a NaN or nothing.
  HWY_INLINE bool best_float(const Bits* from, const Bits* end, int64_t stride, V& bits) const {
    const hn::RebindToFloat<D> df;
    const V sign = hn::And(flip_, hn::Set(D(), hwy::LimitsMin<Key>()));
    const auto load = [&](const Bits* at)
                          HWY_ATTR { return hn::BitCast(df, hn::Xor(KeyReader::load(at), sign)); };
    if (from >= end) return false;
    auto best = hn::Neg(hn::Inf(df));
    auto nan = hn::MaskFalse(df);
    for (; end - from > 3 * stride; from += 4 * stride) {
      const auto a = load(from);
      const auto b = load(from + stride);
      const auto c = load(from + 2 * stride);
      const auto d = load(from + 3 * stride);
      nan = hn::Or(nan, hn::Or(hn::IsEitherNaN(a, b), hn::IsEitherNaN(c, d)));
      best = hn::Max(best, hn::Max(hn::Max(a, b), hn::Max(c, d)));
    }
    for (; from < end; from += stride) {
      nan = hn::Or(nan, hn::IsNaN(load(from)));
      best = hn::Max(best, load(from));
    }
    bits = hn::Xor(hn::BitCast(D(), best), sign);
    return hn::AllFalse(df, nan);
  }

  // Failing that, a cheaper order finds the best element. It differs only in telling zeros and NaNs apart.
  // Subtracting the number of negative NaNs wraps them round from the bottom to the top.
  HWY_INLINE V nans() const { return hn::AndNot(infinity_, mirror()); }
  HWY_INLINE V mirror() const { return hn::And(magnitude_, hn::Set(D(), -kUnit)); }

  template <class Load, class W>
  static HWY_INLINE W best_coarse(const Bits* from, const Bits* end, int64_t stride,
                                  const Load& load, W nans, W mirror, W flip) {
    return best_of<W>(from, end, stride, [&](const Bits* at) HWY_ATTR {
      return hn::Xor(hn::Sub(mirror_negatives(load(at), mirror), nans), flip);
    });
  }

  template <class W, class Load>
  static HWY_INLINE W best_of(const Bits* from, const Bits* end, int64_t stride, const Load& load) {
    W best = hn::Set(hn::DFromV<W>(), hwy::LimitsMin<hn::TFromV<W>>());
    for (; end - from > 3 * stride; from += 4 * stride) {
      const W first = hn::Max(load(from), load(from + stride));
      const W second = hn::Max(load(from + 2 * stride), load(from + 3 * stride));
      best = hn::Max(best, hn::Max(first, second));
    }
    for (; from < end; from += stride) best = hn::Max(best, load(from));
    return best;
  }

  HWY_INLINE V from_coarse(V coarse) const {
    return to_keys(mirror_negatives(hn::Add(hn::Xor(coarse, flip_), nans()), mirror()));
  }

  static HWY_INLINE V aligned(hn::Vec<Narrow> bits) {
    if constexpr (kShift == 0) {
      return hn::BitCast(D(), bits);
    } else {
      return hn::ShiftLeft<kShift>(hn::PromoteTo(D(), bits));
    }
  }

  template <class W>
  static HWY_INLINE W mirror_negatives(W bits, W mirror) {
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), mirror));
  }

  V magnitude_;  // The bits of a float's magnitude; none for integers.
  V negative_below_;
  V infinity_;
  V flip_;
  // The quickest way to compare elements. At the top of their lanes, 16-bit floats are in the order of
  // floats, though a NaN of float16 is none there.
  enum : uint8_t { kAsKeys, kAsIntegers, kAsFloats, kAsFloatsButNaNs } comparison_;
  bool largest_;
};

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
