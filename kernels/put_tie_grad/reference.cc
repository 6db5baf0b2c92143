#include <vector>

#include "kernels/common/along_axis_reference.h"
#include "kernels/put_tie_grad/tie.h"
#include "oploom/kernels/put_tie_grad.h"

namespace oploom::kernels::put_tie_grad {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  const View<const T> values = args.values.broadcast_to(args.for_values.shape);
  const T* result = args.result.data;
  const auto cell_of = [&](int64_t i) {
    return reference_cell(args.upstream.shape, args.indices, values.shape, args.axis, i);
  };
  const auto old_ties = [&](int64_t cell) {
    return args.arr.present && tie(args.arr.data[cell], result[cell]);
  };
  const auto new_ties = [&](int64_t i) { return tie(values.at(i), result[cell_of(i)]); };

  std::vector<uint64_t> ties(args.upstream.size());
  const auto share = [&](int64_t cell) { return share_of(args.upstream.data[cell], ties[cell]); };
  for (int64_t i = 0; i < values.size(); ++i) ties[cell_of(i)] += new_ties(i) ? 1 : 0;
  for (int64_t cell = 0; cell < args.upstream.size(); ++cell) {
    ties[cell] += old_ties(cell) ? 1 : 0;
    args.for_arr.data[cell] = old_ties(cell) ? share(cell) : T{};
  }
  for (int64_t i = 0; i < values.size(); ++i)
    args.for_values.data[i] = new_ties(i) ? share(cell_of(i)) : T{};
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::put_tie_grad
