// Loads and stores for arithmetic on any dtype: 16-bit floats are widened to float and narrowed
// again with the rounding of runtime/float16.h, and every other type moves as it is.
//
//   namespace simd = oploom::kernels::HWY_NAMESPACE;
//   const hn::ScalableTag<Widened<T>> d;
//   simd::store_narrowed(d, hn::Neg(simd::load_widened(d, x + i)), y + i);
//
// Pointers need no alignment. The forms with a `count` touch at most that many elements, and load
// zeros into the other lanes.
#if defined(OPLOOM_KERNELS_COMMON_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_VECTORS_INL_H_
#undef OPLOOM_KERNELS_COMMON_VECTORS_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_VECTORS_INL_H_
#endif

#include <hwy/highway.h>

#include "oploom/runtime/dtype.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Adds 1 to the integers where `mask` holds. Before AVX-512 a mask is a vector, with -1 there.
template <class V, class M>
HWY_INLINE V count_where(V counts, M mask) {
  const hn::DFromV<V> d;
  return HWY_TARGET <= HWY_AVX3 ? hn::MaskedAddOr(counts, mask, counts, hn::Set(d, 1))
                                : hn::Sub(counts, hn::VecFromMask(d, mask));
}

// The floats that `bits` stand for as T, which is Float16 or BFloat16.
template <class T, class D>
HWY_INLINE hn::Vec<D> widen(D d, hn::Vec<hn::Rebind<uint16_t, D>> bits) {
  const hn::RebindToUnsigned<D> du;
  if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(du, bits)));
  } else {
#if HWY_TARGET <= HWY_AVX2
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
#else
    const auto word = hn::PromoteTo(du, bits);
    const auto magnitude = hn::And(word, hn::Set(du, 0x7fffU));
    // Scaling moves the exponent to float's bias, and normalises subnormals on the way.
    const auto scaled = hn::Mul(hn::BitCast(d, hn::ShiftLeft<13>(magnitude)), hn::Set(d, 0x1p112F));
    const auto special = hn::IfThenElseZero(hn::Ge(scaled, hn::Set(d, 0x1p16F)), hn::Inf(d));
    return hn::Or3(scaled, special, hn::BitCast(d, hn::ShiftLeft<16>(hn::Xor(word, magnitude))));
#endif
  }
}

// The bits of `values` rounded to T, which is Float16 or BFloat16. A NaN stays one only if T can hold
// its payload.
template <class T, class D>
HWY_INLINE hn::Vec<hn::Rebind<uint16_t, D>> round_to(D d, hn::Vec<D> values) {
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<uint16_t, D> d16;
  [[maybe_unused]] const auto word = hn::BitCast(du, values);
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto odd = hn::And(hn::ShiftRight<16>(word), hn::Set(du, 1U));
    const auto rounded = hn::Add(hn::Add(word, hn::Set(du, 0x7fffU)), odd);
    return hn::TruncateTo(d16, hn::ShiftRight<16>(rounded));
  } else {
#if HWY_TARGET <= HWY_AVX2
    return hn::BitCast(d16, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), values));
#else
    const auto nan = hn::RebindMask(du, hn::IsNaN(values));
    const auto clamped = hn::Min(hn::Abs(values), hn::Set(d, 0x1p16F));
    const auto magnitude = hn::BitCast(du, clamped);
    const auto odd = hn::And(hn::ShiftRight<13>(magnitude), hn::Set(du, 1U));
    const auto normal =
        hn::ShiftRight<13>(hn::Add(hn::Sub(magnitude, hn::Set(du, 0x38000000U - 0xfffU)), odd));
    const auto subnormal =
        hn::Sub(hn::BitCast(du, hn::Add(clamped, hn::Set(d, 0.5F))), hn::Set(du, 0x3f000000U));
    const auto tiny = hn::RebindMask(du, hn::Lt(clamped, hn::Set(d, 0x1p-14F)));
    const auto half =
        hn::IfThenElse(nan, hn::Set(du, 0x7e00U), hn::IfThenElse(tiny, subnormal, normal));
    return hn::TruncateTo(d16, hn::OrAnd(half, hn::ShiftRight<16>(word), hn::Set(du, 0x8000U)));
#endif
  }
}

// The same for any values.
template <class T, class D>
HWY_INLINE hn::Vec<hn::Rebind<uint16_t, D>> narrow(D d, hn::Vec<D> values) {
  const hn::RebindToUnsigned<D> du;
  const bool brain = std::is_same_v<T, BFloat16>;
  const auto nan = hn::OrAnd(hn::Set(du, 0x7fc00000U), hn::BitCast(du, values),
                             hn::Set(du, brain ? 0xffff0000U : 0x80000000U));
  return round_to<T>(d, hn::IfThenElse(hn::IsNaN(values), hn::BitCast(d, nan), values));
}

template <class D, class T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* from) {
  if constexpr (kIsHalf<T>) {
    return widen<T>(d, hn::LoadU(hn::Rebind<uint16_t, D>(), &from->bits));
  } else {
    return hn::LoadU(d, from);
  }
}

template <class D, class T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* from, size_t count) {
  if constexpr (kIsHalf<T>) {
    return widen<T>(d, hn::LoadN(hn::Rebind<uint16_t, D>(), &from->bits, count));
  } else {
    return hn::LoadN(d, from, count);
  }
}

template <class D, class T>
HWY_INLINE void store_narrowed(D d, hn::Vec<D> values, T* to) {
  if constexpr (kIsHalf<T>) {
    hn::StoreU(narrow<T>(d, values), hn::Rebind<uint16_t, D>(), &to->bits);
  } else {
    hn::StoreU(values, d, to);
  }
}

// Vector `j` of some pairs of vectors, whose elements are dealt to the lanes in the quickest way: a
// pair of bfloat16 vectors as its even and its odd elements, and any other in order.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_dealt(D d, const T* from, int j) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::RebindToUnsigned<D> du;
    const auto pairs =
        hn::BitCast(du, hn::LoadU(hn::Repartition<uint16_t, D>(), &from[(j & ~1) * kLanes].bits));
    return hn::BitCast(
        d, j % 2 == 0 ? hn::ShiftLeft<16>(pairs) : hn::And(pairs, hn::Set(du, 0xffff0000U)));
  } else {
    return load_widened(d, from + j * kLanes);
  }
}

// Puts a dealt pair of T back in order.
template <class T, class D>
HWY_INLINE void undeal(D d, hn::Vec<D>& first, hn::Vec<D>& second) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto even = first;
    first = hn::InterleaveWholeLower(d, even, second);
    second = hn::InterleaveWholeUpper(d, even, second);
  }
}

// As `narrow` to bfloat16, or without `any_nan` as `round_to`, from the upper and the lower halves of the
// floats, as int16_t.
template <class V>
HWY_INLINE auto narrow_halves(V kept, V lost, bool any_nan) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto past_half = hn::Xor(hn::OrAnd(lost, kept, hn::Set(d, 1)), hn::SignBit(d));
  const auto rounded = count_where(kept, hn::Gt(past_half, hn::Zero(d)));
  if (HWY_LIKELY(!any_nan)) return hn::BitCast(du, rounded);
  const auto any_lost = hn::BitCast(d, hn::Min(hn::BitCast(du, lost), hn::Set(du, 1)));
  const auto nan = hn::Gt(hn::OrAnd(any_lost, kept, hn::Set(d, 0x7fff)), hn::Set(d, 0x7f80));
  return hn::BitCast(du, hn::IfThenElse(nan, hn::Or(kept, hn::Set(d, 0x40)), rounded));
}

// The same for a dealt pair, back in order. Without kAnyNan, T must hold the payload of every NaN.
template <class T, bool kAnyNan = true, class D, class D16 = hn::Repartition<uint16_t, D>>
HWY_INLINE hn::Vec<D16> narrow_dealt(D d, hn::Vec<D> first, hn::Vec<D> second) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::RebindToUnsigned<D> du;
    const hn::RebindToSigned<D16> di;
    const auto even = hn::BitCast(du, first);
    const auto odd = hn::BitCast(du, second);
    return narrow_halves(
        hn::OddEven(hn::BitCast(di, odd), hn::BitCast(di, hn::ShiftRight<16>(even))),
        hn::OddEven(hn::BitCast(di, hn::ShiftLeft<16>(odd)), hn::BitCast(di, even)),
        kAnyNan && !hn::AllFalse(d, hn::IsEitherNaN(first, second)));
  } else {
    return hn::Combine(D16(), narrow<T>(d, second), narrow<T>(d, first));
  }
}

template <bool kAnyNan = true, class D, class T>
HWY_INLINE void store_dealt(D d, hn::Vec<D> first, hn::Vec<D> second, T* to) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    hn::StoreU(narrow_dealt<T, kAnyNan>(d, first, second), hn::Repartition<uint16_t, D>(),
               &to->bits);
  } else {
    store_narrowed(d, first, to);
    store_narrowed(d, second, to + hn::MaxLanes(d));
  }
}

// Stores up to `count` lanes. AVX2's masked store is so slow on AMD that halves of halves beat it.
template <class D>
HWY_INLINE void store_first(D d, hn::Vec<D> values, hn::TFromD<D>* to, size_t count) {
  constexpr size_t kHalf = hn::MaxLanes(D()) / 2;
  if constexpr (HWY_TARGET != HWY_AVX2 || sizeof(*to) < 4) {
    hn::StoreN(values, d, to, count);
  } else if (count >= hn::MaxLanes(d)) {
    hn::StoreU(values, d, to);
  } else if constexpr (kHalf > 0) {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, values);
    if (count >= kHalf) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, values);
    }
    if constexpr (kHalf > 1) store_first(half, rest, to + (count & kHalf), count % kHalf);
  }
}

template <class D, class T>
HWY_INLINE void store_narrowed(D d, hn::Vec<D> values, T* to, size_t count) {
  if constexpr (kIsHalf<T>) {
    hn::StoreN(narrow<T>(d, values), hn::Rebind<uint16_t, D>(), &to->bits, count);
  } else {
    store_first(d, values, to, count);
  }
}

// The `count` of a whole vector, for which the plain loads and stores are chosen at compile time.
struct Whole {};

template <class D, class T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* from, Whole /*count*/) {
  return load_widened(d, from);
}

template <class D, class T>
HWY_INLINE void store_narrowed(D d, hn::Vec<D> values, T* to, Whole /*count*/) {
  store_narrowed(d, values, to);
}

// Calls `step(i, count)` for each vector of [0, size), with `Whole` as the count of all but a
// shorter last one. Mark `step` HWY_ATTR.
template <int kUnroll = 1, class D, class Step>
HWY_INLINE void for_each_vector(D d, int64_t size, const Step& step) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; kUnroll > 1 && i + kUnroll * lanes <= size; i += kUnroll * lanes) {
#pragma GCC unroll 4
    for (int j = 0; j < kUnroll; ++j) step(i + j * lanes, Whole{});
  }
  for (; i + lanes <= size; i += lanes) step(i, Whole{});
  if (i < size) step(i, static_cast<size_t>(size - i));
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
