#include "kernels/common/along_axis.cuh"
#include "kernels/common/row_gather.cuh"
#include "oploom/kernels/take_along_axis.h"

namespace oploom::kernels::take_along_axis {

void cuda(const Context& context, const Args& args) {
  if (args.y.size() == 0) return;
  const auto [packed, stretched] = cu::pack_indices(context, args.indices);
  const AlongAxis places =
      along_axis(args.arr, stretched, args.y.as<const void>(), args.axis, args.broadcast);
  const cu::FaultSite site = cu::index_fault(context, "take_along_axis", "indices", packed.shape);
  cu::gather(context, places, args.arr.dtype, args.arr.data,
             {.indices = packed, .site = site, .wrap = args.wrap}, args.y.data);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::take_along_axis
