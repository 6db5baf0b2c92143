#include "kernels/common/line_teams.cuh"
#include "oploom/kernels/log_softmax_grad.h"

namespace oploom::kernels::log_softmax_grad {

template <class T>
__global__ void __launch_bounds__(cu::kBlockSize)
    share_back(cu::LineTeams teams, AxisSplit split, const T* upstream, const T* x, T* y) {
  using Real = Widened<T>;
  const cu::Line line(teams, split);
  const Real greatest = teams.max<Real>(line.length, [&](int64_t i) -> Real { return x[line[i]]; });
  const auto power = [&](int64_t i) { return exp(static_cast<Real>(x[line[i]]) - greatest); };
  const auto received = [&](int64_t i) -> Real { return upstream[line[i]]; };
  const Real total = teams.sum<Real>(line.length, power);
  const Real scale = teams.sum<Real>(line.length, received) / total;
  for (int64_t i = teams.member(); i < line.length; i += teams.size()) {
    y[line[i]] = static_cast<T>(received(i) - power(i) * scale);
  }
}

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  cu::launch_lines(context, share_back<T>, args.y.shape, args.axis, args.upstream.data, args.x.data,
                   args.y.data);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::log_softmax_grad
