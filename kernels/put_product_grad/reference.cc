#include <vector>

#include "kernels/common/along_axis.h"
#include "oploom/kernels/put_product_grad.h"

namespace oploom::kernels::put_product_grad {

// The product of the values before each one, times that of the values after it.
template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  const Dims shape = args.y.at_least_1d().shape;
  const View<const void> indices = args.indices.broadcast_to(shape);
  const View<const T> values = args.values.broadcast_to(shape);
  const Dims cell_shape = args.upstream.at_least_1d().shape;
  const int64_t length = cell_shape[args.axis];
  Dims line_strides = contiguous_strides(cell_shape);
  const int64_t step = std::exchange(line_strides[args.axis], 0);
  const auto cell_of = [&](int64_t i) {
    const int64_t index =
        wrap_index(index_at(indices, offset_of(i, shape, indices.strides)), length, length);
    if (index < 0) throw_bad_index(args.indices, length, length);
    return offset_of(i, shape, line_strides) + index * step;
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
