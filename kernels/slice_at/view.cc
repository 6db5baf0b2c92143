#include "kernels/common/restride.h"
#include "oploom/kernels/slice_at.h"

namespace oploom::kernels::slice_at {

Tensor view(const Args& args) {
  Dims part = args.x.shape();
  part[args.axis] = 1;
  const auto [strides, offset] =
      slice_layout(args.x.shape(), args.x.strides(), part, args.axis, args.index, 1);
  return reshaped_tensor(args.x.as_strided(part, strides, offset), args.shape);
}

}  // namespace oploom::kernels::slice_at
