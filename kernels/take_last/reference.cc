#include <vector>

#include "kernels/common/along_axis.h"
#include "oploom/kernels/take_last.h"

namespace oploom::kernels::take_last {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  const Dims shape = args.y.at_least_1d().shape;
  const View<const void> indices = args.indices.broadcast_to(shape);
  const Dims arr_shape = args.arr.at_least_1d().shape;
  const int64_t length = arr_shape[args.axis];
  Dims line_strides = contiguous_strides(arr_shape);
  const int64_t step = std::exchange(line_strides[args.axis], 0);

  std::vector<bool> taken(args.arr.size());
  for (int64_t i = args.y.size() - 1; i >= 0; --i) {
    const int64_t index =
        wrap_index(index_at(indices, offset_of(i, shape, indices.strides)), length, length);
    if (index < 0) throw_bad_index(args.indices, length, length);
    const int64_t cell = offset_of(i, shape, line_strides) + index * step;
    args.y.data[i] = taken[cell] ? 0 : args.arr.data[cell];
    taken[cell] = true;
  }
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::take_last
