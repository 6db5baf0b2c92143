// The CPU driver of elementwise ops: it applies a functor to inputs of any strides, broadcast to
// the output's shape, a vector at a time on all threads.
//
// One functor serves this driver, which passes Highway vectors, and elementwise.cuh, which passes
// scalars. A bool is a mask in and out, and a 16-bit float is a float. It may use arithmetic
// operators, comparisons, `lanes::choose` and `lanes::constant_like`:
//
//   struct Functor {
//     template <class V>
//     OPLOOM_HOST_DEVICE V operator()(V x, V y) const { return lanes::choose(x < y, y, x); }
//   };
//
// Vector code is compiled once for each instruction set, so a functor lives in a header with no
// guard, which cpu.cc and cuda.cu include inside their namespaces after naming `lanes`.
#if defined(OPLOOM_KERNELS_COMMON_ELEMENTWISE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_ELEMENTWISE_INL_H_
#undef OPLOOM_KERNELS_COMMON_ELEMENTWISE_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_ELEMENTWISE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "kernels/common/tiles.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

template <class M, class V>
HWY_INLINE V choose(M condition, V yes, V no) {
  return hn::IfThenElse(condition, yes, no);
}

template <class V, class Number>
HWY_INLINE V constant_like(V /*like*/, Number number) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(number));
}

// A vector of numbers, or a mask of bools.
template <class D, class T, class Count>
HWY_INLINE auto load_operand(D d, const T* from, Count count) {
  if constexpr (std::is_same_v<T, bool>) {
    const hn::RebindToUnsigned<D> du;
    const auto bytes =
        load_widened(hn::Rebind<uint8_t, D>(), reinterpret_cast<const uint8_t*>(from), count);
    if constexpr (sizeof(hn::TFromD<D>) == 1) {
      return hn::RebindMask(d, hn::Ne(bytes, hn::Zero(du)));
    } else {
      return hn::RebindMask(d, hn::Ne(hn::PromoteTo(du, bytes), hn::Zero(du)));
    }
  } else {
    return load_widened(d, from, count);
  }
}

template <class D, class Result, class T, class Count>
HWY_INLINE void store_result(D d, Result result, T* to, Count count) {
  if constexpr (std::is_same_v<T, bool>) {
    const hn::RebindToUnsigned<D> du;
    const hn::Rebind<uint8_t, D> d8;
    const auto ones = hn::IfThenElseZero(hn::RebindMask(du, result), hn::Set(du, 1));
    if constexpr (sizeof(hn::TFromD<D>) == 1) {
      store_narrowed(d8, ones, reinterpret_cast<uint8_t*>(to), count);
    } else {
      store_narrowed(d8, hn::TruncateTo(d8, ones), reinterpret_cast<uint8_t*>(to), count);
    }
  } else {
    store_narrowed(d, result, to, count);
  }
}

// With fewer vectors a step, the loop's own instructions would hold up a light functor.
template <class D>
inline constexpr int64_t kStepItems = std::min<int64_t>(4 * hn::MaxLanes(D()), 64);

template <class T>
struct Operand {
  const T* data;
  int64_t mask;
  int64_t pitch;

  // The next row. A masked element is first repeated in `room`, for a whole step.
  template <size_t kItems>
  HWY_INLINE const T* next_row(std::array<T, kItems>& room) {
    const T* row = data;
    data += pitch;
    if (mask != 0) return row;
    const hn::CappedTag<hwy::UnsignedFromSize<sizeof(T)>, kItems> d;
    using Bits = hn::TFromD<decltype(d)>;
    const auto same = hn::Set(d, bit_cast<Bits>(*row));
#pragma GCC unroll 4
    for (size_t i = 0; i < kItems; i += hn::MaxLanes(d))
      hn::StoreU(same, d, reinterpret_cast<Bits*>(&room[i]));
    return room.data();
  }
};

template <class T>
using MaskOf = int64_t;

// Everything comes by value, so that no store can seem to change it.
template <class... In, class D, class Functor, class Out>
HWY_INLINE void map_row(D d, Functor functor, int64_t size, Out* out, const In*... inputs,
                        MaskOf<In>... masks) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  constexpr int64_t kStep = kStepItems<D>;
  const auto map_vector = [&](int64_t i, auto count) HWY_ATTR {
    store_result(d, functor(load_operand(d, inputs + i, count)...), out + i, count);
  };
  for (; size >= kStep; size -= kStep, out += kStep, ((inputs += kStep & masks), ...)) {
    if constexpr (std::is_same_v<Out, BFloat16> && (std::is_same_v<In, Out> && ...)) {
#pragma GCC unroll 2
      for (int j = 0; j < kStep / kLanes; j += 2) {
        store_dealt(d, functor(load_dealt(d, inputs, j)...),
                    functor(load_dealt(d, inputs, j + 1)...), out + j * kLanes);
      }
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kStep; i += kLanes) map_vector(i, Whole{});
    }
  }
  if (size > 0) for_each_vector(d, size, map_vector);
}

template <class Out, class... In, class Functor, size_t... kInput>
HWY_INLINE void map_tile(Functor functor, const Tile& tile,
                         std::index_sequence<kInput...> /*inputs*/) {
  using Last = std::tuple_element_t<sizeof...(In) - 1, std::tuple<In...>>;
  using D = hn::ScalableTag<Widened<Last>>;
  const auto map_rows = [&](int64_t rows, int64_t count, Out* out, int64_t gap,
                            Operand<In>... inputs) HWY_ATTR {
    HWY_ALIGN std::tuple<std::array<In, kStepItems<D>>...> rooms;
    for (; rows > 0; --rows, out += count + gap) {
      map_row<In...>(D(), functor, count, out, inputs.next_row(std::get<kInput>(rooms))...,
                     inputs.mask...);
    }
  };
  map_rows(
      tile.rows, tile.count, static_cast<Out*>(tile.out), tile.out_gap,
      {static_cast<const In*>(tile.inputs[kInput]), tile.masks[kInput], tile.pitches[kInput]}...);
}

// Each of `out` and `inputs` is bool or has the dtype of the last input, which is not bool.
template <class Functor, class Out, class... In>
void elementwise(const Context& context, Functor functor, const View<Out>& out,
                 const View<const In>&... inputs) {
  static_assert(sizeof...(In) <= kMaxTileInputs);
  for_each_tile(context, out.template as<void>(), {inputs.template as<const void>()...},
                Repeats::kMasked, [&](const Tile& tile) HWY_ATTR HWY_FLATTEN {
                  map_tile<Out, In...>(functor, tile, std::index_sequence_for<In...>());
                });
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
