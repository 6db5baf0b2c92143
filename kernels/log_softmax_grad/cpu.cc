#include "oploom/kernels/log_softmax_grad.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/log_softmax_grad/cpu.cc"
#include <hwy/foreach_target.h>

#include "kernels/common/line_powers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::log_softmax_grad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

template <class T>
void run(const Context& context, const Args<T>& args) {
  const auto on_line = [](auto line, T* y, auto inputs) HWY_ATTR {
    const auto received = [upstream = inputs[0]](int64_t at, auto count) HWY_ATTR {
      return simd::load_widened(hn::ScalableTag<Widened<T>>(), upstream + at, count);
    };
    simd::map_powers(line, inputs[1], y, line.sum(received),
                     [&](int64_t at, auto count, auto shares)
                         HWY_ATTR { return received(at, count) - shares; });
  };
  simd::for_each_line(context, args.y, args.axis, std::array{args.upstream.data, args.x.data},
                      on_line);
}

}  // namespace oploom::kernels::log_softmax_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::log_softmax_grad {

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run<T>)(context, args);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::log_softmax_grad
#endif
