#include "oploom/kernels/softmax_grad.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax_grad/cpu.cc"
#include <hwy/foreach_target.h>

#include "kernels/common/lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::softmax_grad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

template <class T>
void run(const Context& context, const Args<T>& args) {
  const auto on_line = [](auto line, T* y, auto inputs) HWY_ATTR {
    const hn::ScalableTag<Widened<T>> d;
    const T* upstream = inputs[0];
    const T* result = inputs[1];
    const auto dot = line.sum([=](int64_t at, auto count) HWY_ATTR {
      return simd::load_widened(d, upstream + at, count) *
             simd::load_widened(d, result + at, count);
    });
    line.each([=](int64_t at, auto count) HWY_ATTR {
      line.prefetch_next(upstream + at);
      line.prefetch_next(result + at);
      const auto centred = simd::load_widened(d, upstream + at, count) - dot;
      simd::store_narrowed(d, simd::load_widened(d, result + at, count) * centred, y + at, count);
    });
  };
  simd::for_each_line(context, args.y, args.axis, std::array{args.upstream.data, args.result.data},
                      on_line);
}

}  // namespace oploom::kernels::softmax_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::softmax_grad {

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run<T>)(context, args);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::softmax_grad
#endif
