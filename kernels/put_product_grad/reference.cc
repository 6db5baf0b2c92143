#include <vector>

#include "kernels/common/along_axis_reference.h"
#include "oploom/kernels/put_product_grad.h"

namespace oploom::kernels::put_product_grad {

// The product of the values before each one, times that of the values after it.
template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  const View<const T> values = args.values.broadcast_to(args.y.shape);
  const auto cell_of = [&](int64_t i) {
    return reference_cell(args.upstream.shape, args.indices, args.y.shape, args.axis, i);
  };

  std::vector<long double> products(args.upstream.size(), 1);
  std::vector<long double> before(args.y.size());
  for (int64_t i = 0; i < args.y.size(); ++i) {
    before[i] = products[cell_of(i)];
    products[cell_of(i)] *= convert<double>(values.at(i));
  }
  for (int64_t cell = 0; cell < args.upstream.size(); ++cell) {
    products[cell] = convert<double>(args.upstream.data[cell]);
    if (args.arr.present) products[cell] *= convert<double>(args.arr.data[cell]);
  }
  for (int64_t i = args.y.size() - 1; i >= 0; --i) {
    args.y.data[i] = convert<T>(static_cast<double>(before[i] * products[cell_of(i)]));
    products[cell_of(i)] *= convert<double>(values.at(i));
  }
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::put_product_grad
