#include <algorithm>
#include <cmath>

#include "oploom/kernels/log_softmax_grad.h"

namespace oploom::kernels::log_softmax_grad {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  if (args.y.size() == 0) return;
  const auto [outer, length, inner] = split_at(args.y.shape, args.axis);
  for (int64_t line = 0; line < outer * inner; ++line) {
    const int64_t first = line / inner * length * inner + line % inner;
    const int64_t end = first + length * inner;
    long double greatest = -INFINITY;
    long double total = 0;
    long double received = 0;
    for (int64_t i = first; i < end; i += inner)
      greatest = std::max<long double>(greatest, args.x.data[i]);
    for (int64_t i = first; i < end; i += inner) {
      total += std::exp(args.x.data[i] - greatest);
      received += args.upstream.data[i];
    }
    for (int64_t i = first; i < end; i += inner) {
      const long double chance = std::exp(args.x.data[i] - greatest) / total;
      args.y.data[i] = convert<T>(static_cast<double>(args.upstream.data[i] - chance * received));
    }
  }
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::log_softmax_grad
