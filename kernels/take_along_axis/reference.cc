#include "kernels/common/along_axis.h"
#include "oploom/kernels/take_along_axis.h"

namespace oploom::kernels::take_along_axis {

void reference(const Context& /*context*/, const Args& args) {
  const Dims shape = args.y.at_least_1d().shape;
  const View<const void> indices = args.indices.broadcast_to(shape);
  const View<const void> arr = args.arr.at_least_1d();
  Dims line_strides = arr.strides;
  for (int i = 0; i < arr.rank(); ++i) {
    if (i == args.axis || arr.shape[i] == 1) line_strides[i] = 0;
  }

  const int64_t length = arr.shape[args.axis];
  const int64_t wrap = args.wrap ? length : 0;
  const int64_t bytes = size_of(arr.dtype);
  for (int64_t i = 0; i < args.y.size(); ++i) {
    const int64_t index =
        wrap_index(index_at(indices, offset_of(i, shape, indices.strides)), length, wrap);
    if (index < 0) throw_bad_index(args.indices, length, wrap);
    const int64_t cell = offset_of(i, shape, line_strides) + index * arr.strides[args.axis];
    memcpy(static_cast<char*>(args.y.data) + i * bytes,
           static_cast<const char*>(arr.data) + cell * bytes, bytes);
  }
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::take_along_axis
