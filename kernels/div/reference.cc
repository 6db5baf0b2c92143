#include "oploom/kernels/div.h"

namespace oploom::kernels::div {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  const View<const T> x = args.x.broadcast_to(args.z.shape);
  const View<const T> y = args.y.broadcast_to(args.z.shape);
  for (int64_t i = 0; i < args.z.size(); ++i) {
    args.z.at(i) =
        static_cast<T>(static_cast<Widened<T>>(x.at(i)) / static_cast<Widened<T>>(y.at(i)));
  }
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::div
