#include "kernels/common/softmax_reference.h"
#include "oploom/kernels/log_softmax.h"

namespace oploom::kernels::log_softmax {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  for_each_softmax_line(args.x, args.axis, [&](const auto& places, const auto& log_chance) {
    for (const int64_t i : places) args.y.data[i] = convert<T>(static_cast<double>(log_chance(i)));
  });
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::log_softmax
