// The GPU driver of elementwise ops. elementwise-inl.h describes the functors, which it shares.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/common/packs.cuh"
#include "kernels/common/wrapping.h"
#include "oploom/runtime/axis_order.h"
#include "oploom/runtime/cuda/launch.cuh"
#include "oploom/runtime/cuda/offsets.cuh"

namespace oploom::cu {

template <class V>
OPLOOM_HOST_DEVICE V choose(bool condition, V yes, V no) {
  return condition ? yes : no;
}

template <class V, class Number>
OPLOOM_HOST_DEVICE V constant_like(V /*like*/, Number number) {
  return static_cast<V>(number);
}

// A functor that sets `kWraps` gets its integers unsigned, so that they may overflow.
template <class Functor>
concept Wraps = Functor::kWraps;

// Computes the output's packs, counting from the element `first`.
template <int kWidth, class Functor, class Out, class... In>
struct PackEvaluator {
  template <class T>
  using Pack = ElementPack<T, kWidth>;
  template <class T>
  using Operand = std::conditional_t<Wraps<Functor>, kernels::Wrapping<T>, Widened<T>>;

  Functor functor;
  int64_t first;
  Offsets<sizeof...(In)> offsets;
  const void* inputs[sizeof...(In)];
  bool repeats[sizeof...(In)];  // The input has one element for a whole pack.

  __device__ __forceinline__ Pack<Out> operator()(int64_t pack) const {
    return evaluate(first + pack * kWidth, std::index_sequence_for<In...>());
  }

  template <size_t... kInput>
  __device__ __forceinline__ Pack<Out> evaluate(int64_t flat,
                                                std::index_sequence<kInput...>) const {
    const auto offset = offsets(flat);
    return apply(
        load(static_cast<const In*>(inputs[kInput]) + offset.of[kInput], repeats[kInput])...);
  }

  template <class T>
  static __device__ __forceinline__ Pack<T> load(const T* from, bool repeat) {
    if (kWidth > 1 && !repeat) return *reinterpret_cast<const Pack<T>*>(from);
    Pack<T> pack;
    for (T& item : pack.items) item = *from;
    return pack;
  }

  __device__ __forceinline__ Pack<Out> apply(Pack<In>... packs) const {
    Pack<Out> result;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      result.items[i] = static_cast<Out>(functor(static_cast<Operand<In>>(packs.items[i])...));
    }
    return result;
  }
};

enum class Packing : uint8_t { kNone, kAligned, kRepeated };

// How an array's elements lie at each `width` row-major positions.
template <class T>
Packing packing_of(const View<T>& view, int width) {
  Dims shape = view.shape;
  Dims strides = view.strides;
  coalesce(shape, {&strides});
  const auto whole = [&](int64_t count) { return count % width == 0; };
  if (shape.size() > 1 && !whole(shape.back())) return Packing::kNone;
  if (strides.back() == 0) return Packing::kRepeated;
  const bool aligned = reinterpret_cast<uintptr_t>(view.data) % (sizeof(T) * width) == 0 &&
                       std::all_of(strides.begin(), strides.end() - 1, whole);
  return aligned && strides.back() == 1 ? Packing::kAligned : Packing::kNone;
}

// For inputs that have the output's shape.
template <class Functor, class Out, class... In>
void map_stretched(const Context& context, Functor functor, const View<Out>& out,
                   const View<const In>&... inputs) {
  constexpr int kWidth = std::min<int>(8, 16 / std::max({sizeof(Out), sizeof(In)...}));
  const Offsets<sizeof...(In)> offsets(out.shape, {inputs.strides...});
  int64_t done = 0;
  if (packing_of(out, kWidth) == Packing::kAligned &&
      ((packing_of(inputs, kWidth) != Packing::kNone) && ...)) {
    done = out.size() / kWidth * kWidth;
    generate(context, reinterpret_cast<ElementPack<Out, kWidth>*>(out.data), done / kWidth,
             PackEvaluator<kWidth, Functor, Out, In...>{
                 functor,
                 0,
                 offsets,
                 {inputs.data...},
                 {(packing_of(inputs, kWidth) == Packing::kRepeated)...}});
  }
  generate(context, reinterpret_cast<ElementPack<Out, 1>*>(out.data + done), out.size() - done,
           PackEvaluator<1, Functor, Out, In...>{functor, done, offsets, {inputs.data...}, {}});
}

// Sets `out` to `functor` of the inputs, which have any strides and are broadcast to its shape.
template <class Functor, class Out, class... In>
void elementwise(const Context& context, Functor functor, const View<Out>& out,
                 const View<const In>&... inputs) {
  if (out.size() == 0) return;
  const Dims order = memory_order(out.shape, out.strides);
  const View<Out> target = reordered(out, order);
  const bool strided = !target.contiguous();
  const View<Out> packed = {strided ? context.scratch<Out>(out.size()) : out.data, out.dtype,
                            target.shape, contiguous_strides(target.shape)};
  map_stretched(context, functor, packed, reordered(inputs.broadcast_to(out.shape), order)...);
  if (strided) context.copy(packed.template as<const void>(), target.template as<void>());
}

}  // namespace oploom::cu
