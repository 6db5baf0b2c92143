// The exponentials of a line less its maximum, which a softmax and its relatives first sum and then
// use again.
#if defined(OPLOOM_KERNELS_COMMON_LINE_POWERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_LINE_POWERS_INL_H_
#undef OPLOOM_KERNELS_COMMON_LINE_POWERS_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_LINE_POWERS_INL_H_
#endif

#include "kernels/common/exp-inl.h"
#include "kernels/common/lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// Sets each vector of `y` to `finish(at, count, shares)`, where the line's shares are in proportion
// to its powers and add up to `whole`.
template <class Line, class T, class V, class Finish>
HWY_INLINE void map_powers(const Line& line, const T* x, T* y, V whole, const Finish& finish) {
  const hn::ScalableTag<Widened<T>> d;
  const auto load = [=](int64_t at, auto count) HWY_ATTR { return load_widened(d, x + at, count); };
  const auto greatest = line.max(load);
  const auto power = [=](int64_t at, auto count)
                         HWY_ATTR { return exp_nonpositive(d, load(at, count) - greatest); };
  // The output holds the powers meanwhile. If it would round them, a row's spare room does.
  constexpr bool kKeeps = !kIsHalf<T> || requires { line.spare; };
  const auto kept = [=](int64_t at) {
    if constexpr (kIsHalf<T> && kKeeps) {
      return line.spare + (at - line.first);
    } else {
      return y + at;
    }
  };
  const auto total = line.sum([=](int64_t at, auto count) HWY_ATTR {
    line.prefetch_next(x + at);
    const auto powers = power(at, count);
    if constexpr (kKeeps) store_narrowed(d, powers, kept(at), count);
    return powers;
  });
  const auto scale = whole / total;
  line.each([=](int64_t at, auto count) HWY_ATTR {
    const auto powers = kKeeps ? load_widened(d, kept(at), count) : power(at, count);
    store_narrowed(d, finish(at, count, powers * scale), y + at, count);
  });
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
