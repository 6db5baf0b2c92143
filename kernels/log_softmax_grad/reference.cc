#include "kernels/common/softmax_reference.h"
#include "oploom/kernels/log_softmax_grad.h"

namespace oploom::kernels::log_softmax_grad {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  for_each_softmax_line(args.x, args.axis, [&](const auto& places, const auto& log_chance) {
    long double received = 0;
    for (const int64_t i : places) received += args.upstream.data[i];
    for (const int64_t i : places) {
      const long double share = std::exp(log_chance(i)) * received;
      args.y.data[i] = convert<T>(static_cast<double>(args.upstream.data[i] - share));
    }
  });
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::log_softmax_grad
