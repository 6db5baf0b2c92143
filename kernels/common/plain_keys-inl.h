// Keys that are cheaper than those of order_key-inl.h: as wide as the elements, and of their type but
// for 16-bit floats. They have no place for a NaN, so whoever reads them watches for one.
#if defined(OPLOOM_KERNELS_COMMON_PLAIN_KEYS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_PLAIN_KEYS_INL_H_
#undef OPLOOM_KERNELS_COMMON_PLAIN_KEYS_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_PLAIN_KEYS_INL_H_
#endif

#include <hwy/highway.h>

#include <limits>

#include "kernels/common/order_key-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// With kFloatBits, the lanes are integers that hold the bits of floats.
template <class Lane, bool kFloatBits = false>
class PlainKeys {
 public:
  using Key = Lane;
  using Bits = hwy::MakeUnsigned<Key>;
  using D = hn::ScalableTag<Key>;
  using V = hn::Vec<D>;
  static constexpr bool kFloats = std::is_floating_point_v<Key>;
  static constexpr Key kHighest =
      kFloats ? std::numeric_limits<Key>::infinity() : std::numeric_limits<Key>::max();
  static constexpr Key kLowest = kFloats ? -kHighest : std::numeric_limits<Key>::min();

  HWY_INLINE PlainKeys(DType dtype, bool largest)
      : infinity_(infinity_bits<Bits>(dtype)), nans_(hn::Zero(D())) {
    const Bits sign = hwy::SignMask<Key>();
    const Bits reversed = kFloats ? sign : hwy::LimitsMax<Bits>();
    const Bits flip = (largest ? 0 : reversed) ^ (dtype == DType::kUInt8 ? sign : 0);
    flip_ = hn::BitCast(D(), hn::Set(hn::RebindToUnsigned<D>(), flip));
  }

  HWY_INLINE V to_keys(V bits) const {
    if constexpr (kFloatBits) bits = hn::IfNegativeThenNegOrUndefIfZero(bits, sizes(bits));
    return hn::Xor(bits, flip_);
  }

  // The elements that `keys` were made from, but for the signs of zeros.
  HWY_INLINE V to_bits(V keys) const {
    const V number = hn::Xor(keys, flip_);
    if constexpr (kFloatBits) return hn::OrAnd(hn::Abs(number), number, hn::SignBit(D()));
    return number;
  }

  // Whether `to_bits` is exact.
  HWY_INLINE bool tell_bits(V keys) const {
    return !(kFloats || kFloatBits) ||
           hn::AllTrue(D(), hn::Ne(hn::Xor(keys, flip_), hn::Zero(D())));
  }

  HWY_INLINE void watch(V bits, V more_bits) {
    if constexpr (kFloatBits) nans_ = hn::Max(nans_, hn::Max(sizes(bits), sizes(more_bits)));
    if constexpr (kFloats)
      nans_ = hn::Or(nans_, hn::VecFromMask(D(), hn::IsEitherNaN(bits, more_bits)));
  }

  HWY_INLINE bool saw_nan() const {
    if constexpr (kFloatBits) {
      return !hn::AllFalse(D(), is_nan(nans_));
    } else {
      return kFloats && !hn::AllFalse(D(), hn::MaskFromVec(nans_));
    }
  }

 protected:
  HWY_INLINE auto is_nan(V bits) const {
    return hn::Gt(sizes(bits), hn::Set(D(), static_cast<Key>(infinity_)));
  }

 private:
  static HWY_INLINE V sizes(V bits) { return hn::AndNot(hn::SignBit(D()), bits); }

  Bits infinity_;
  V flip_;
  V nans_;
};

// The same interface for floats that may be NaNs, at twice the cost.
template <class Integer>
class KeysWithNaNs : public PlainKeys<Integer, true> {
 public:
  using Base = PlainKeys<Integer, true>;
  using typename Base::D;
  using typename Base::V;

  HWY_INLINE KeysWithNaNs(DType dtype, bool largest) : Base(dtype, largest) {}

  HWY_INLINE V to_keys(V bits) const {
    return Base::to_keys(hn::IfThenElse(this->is_nan(bits), hn::Set(D(), Base::kHighest), bits));
  }
  HWY_INLINE bool tell_bits(V keys) const {
    return Base::tell_bits(keys) && hn::AllFalse(D(), this->is_nan(this->to_bits(keys)));
  }
  void watch(V /*bits*/, V /*more_bits*/) {}
  bool saw_nan() const { return false; }
};

// Returns `count_done(std::type_identity<the keys of dtype>())`, or 0 if this thread cannot use them.
template <class Bits, class CountDone>
HWY_INLINE int64_t with_plain_keys(DType dtype, const CountDone& count_done) {
  using Integer = hwy::MakeSigned<Bits>;
  if constexpr (sizeof(Bits) == 2) {
    if (is_float(dtype)) return count_done(std::type_identity<PlainKeys<Integer, true>>());
  } else if constexpr (sizeof(Bits) > 2) {
    using Floats = PlainKeys<hwy::MakeFloat<Bits>>;
    if (is_float(dtype)) return reads_subnormals() ? count_done(std::type_identity<Floats>()) : 0;
  }
  return count_done(std::type_identity<PlainKeys<Integer>>());
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
