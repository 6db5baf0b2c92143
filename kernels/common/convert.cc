#include "kernels/common/convert.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/convert.cc"
#include <hwy/foreach_target.h>

#include "kernels/common/elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

// The next dtype on the way. Rarer pairs pass through a wider one, which changes no result and
// halves the number of loops to compile.
constexpr DType next_step(DType from, DType to) {
  const bool to_half = is_float(to) && size_of(to) == 2;
  if (is_float(from)) return size_of(from) == 2 ? DType::kFloat32 : to;
  if (size_of(from) >= 4) return to_half && size_of(from) == 8 ? DType::kFloat64 : to;
  return is_float(to) ? DType::kFloat32 : to;
}

template <class T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, uint8_t, Widened<T>>;

// Clears the lowest kBits, and sets the next if anything was lost. Numbers that are cut to fit a float
// in this way then round to 16 bits as if directly.
template <int kBits, class V>
HWY_INLINE V cut_to_odd(V values) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto cut = hn::Set(du, (uint64_t{1} << kBits) - 1);
  const auto word = hn::BitCast(du, values);
  return hn::BitCast(d, hn::AndNot(cut, hn::Or(word, hn::Add(hn::And(word, cut), cut))));
}

// Highway's conversions saturate, except between integers, which are made to wrap here.
template <class D, class V>
HWY_INLINE hn::Vec<D> convert_lanes(D d, V values) {
  using To = hn::TFromD<D>;
  using From = hn::TFromV<V>;
  const hn::Rebind<int32_t, D> d32;
  // Before AVX-512, 64-bit integers take many instructions to round, and most of them fit in 32.
  if constexpr (std::is_same_v<From, int64_t> && std::is_same_v<To, float> &&
                HWY_TARGET > HWY_AVX3) {
    const hn::DFromV<V> d64;
    const auto low = convert_lanes(d32, values);
    if (hn::AllTrue(d64, hn::Eq(hn::PromoteTo(d64, low), values))) return hn::ConvertTo(d, low);
  }
  if constexpr (std::is_same_v<To, From>) {
    return values;
  } else if constexpr (kIsFloat<From> && sizeof(To) < 4) {
    return hn::DemoteTo(d, convert_lanes(d32, values));
  } else if constexpr (kIsFloat<To> && sizeof(From) < 4) {
    return hn::ConvertTo(d, hn::PromoteTo(d32, values));
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return hn::PromoteTo(d, values);
  } else if constexpr (sizeof(To) == sizeof(From) && sizeof(To) == 1) {
    return hn::BitCast(d, values);
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return hn::ConvertTo(d, values);
  } else if constexpr (kIsFloat<To> || kIsFloat<From>) {
    return hn::DemoteTo(d, values);
  } else {
    const auto bits = hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), values);
    return hn::BitCast(d, hn::TruncateTo(hn::RebindToUnsigned<D>(), bits));
  }
}

// As `narrow`, for whole pairs of vectors at once, in 16-bit lanes. Returns how many floats that was.
int64_t narrow_pairs(const float* from, BFloat16* to, int64_t size) {
  const hn::ScalableTag<float> df;
  const hn::ScalableTag<int16_t> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  constexpr int64_t kPair = hn::MaxLanes(d);
#pragma GCC unroll 2
  for (int64_t i = 0; i + kPair <= size; i += kPair) {
    const auto first = hn::LoadU(df, from + i);
    const auto second = hn::LoadU(df, from + i + kPair / 2);
    const auto kept = hn::ConcatOdd(d, hn::BitCast(d, second), hn::BitCast(d, first));
    const auto lost = hn::ConcatEven(d, hn::BitCast(d, second), hn::BitCast(d, first));
    const bool any_nan = !hn::AllFalse(df, hn::IsEitherNaN(first, second));
    hn::StoreU(narrow_halves(kept, lost, any_nan), du, &to[i].bits);
  }
  return size / kPair * kPair;
}

template <class To, class From>
HWY_NOINLINE void convert_directly(const void* from, void* to, int64_t size) {
  using Wider = std::conditional_t<(sizeof(Lane<To>) > sizeof(Lane<From>)), Lane<To>, Lane<From>>;
  const hn::Rebind<Lane<From>, hn::ScalableTag<Wider>> d_from;
  const hn::Rebind<Lane<To>, hn::ScalableTag<Wider>> d_to;
  const auto* in = static_cast<const std::conditional_t<kIsHalf<From>, From, Lane<From>>*>(from);
  auto* out = static_cast<To*>(to);
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, BFloat16>) {
    const int64_t done = narrow_pairs(in, out, size);
    in += done;
    out += done;
    size -= done;
  }
  for_each_vector<4>(d_from, size, [=](int64_t i, auto count) HWY_ATTR {
    auto values = load_widened(d_from, in + i, count);
    if constexpr (std::is_same_v<To, bool>) {
      store_result(d_from, hn::Not(hn::Eq(values, hn::Zero(d_from))), out + i, count);
    } else {
      if constexpr (kIsFloat<From> && !kIsFloat<To>) {
        values = hn::IfThenZeroElse(hn::IsNaN(values), values);
      } else if constexpr (std::is_same_v<From, double> && kIsHalf<To>) {
        values = cut_to_odd<40>(values);
      } else if constexpr (std::is_same_v<From, int32_t> && kIsHalf<To>) {
        const auto fits = hn::Lt(hn::Abs(values), hn::Set(d_from, 1 << 24));
        values = hn::IfThenElse(fits, values, cut_to_odd<8>(values));
      }
      store_narrowed(d_to, convert_lanes(d_to, values), out + i, count);
    }
  });
}

void convert_step(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count) {
  visit_dtype(from_dtype, [&]<class From>(From /*zero*/) {
    visit_dtype(to_dtype, [&]<class To>(To /*zero*/) {
      if constexpr (!std::is_same_v<To, From> &&
                    next_step(kDTypeOf<From>, kDTypeOf<To>) == kDTypeOf<To>) {
        convert_directly<To, From>(from, to, count);
      }
    });
  });
}

void convert_in_steps(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count) {
  const DType between = next_step(from_dtype, to_dtype);
  if (between == to_dtype) return convert_step(from, from_dtype, to, to_dtype, count);

  constexpr int64_t kBufferItems = 1024;
  HWY_ALIGN char buffer[kBufferItems * sizeof(double)];
  for (int64_t i = 0; i < count; i += kBufferItems) {
    const int64_t items = std::min(kBufferItems, count - i);
    convert_step(static_cast<const char*>(from) + i * size_of(from_dtype), from_dtype, buffer,
                 between, items);
    convert_in_steps(buffer, between, static_cast<char*>(to) + i * size_of(to_dtype), to_dtype,
                     items);
  }
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(convert_in_steps);

void convert_run(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count) {
  if (count == 0) return;
  if (from_dtype == to_dtype) {
    std::memcpy(to, from, count * size_of(to_dtype));
  } else {
    HWY_DYNAMIC_DISPATCH(convert_in_steps)(from, from_dtype, to, to_dtype, count);
  }
}

void convert_on_cpu(const Context& context, const View<const void>& from, const View<void>& to) {
  for_each_tile(context, to, {from}, Repeats::kInFull, [&](const Tile& tile) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      convert_run(
          static_cast<const char*>(tile.inputs[0]) + row * tile.pitches[0] * size_of(from.dtype),
          from.dtype,
          static_cast<char*>(tile.out) + row * (tile.count + tile.out_gap) * size_of(to.dtype),
          to.dtype, tile.count);
    }
  });
}

}  // namespace oploom::kernels
#endif
