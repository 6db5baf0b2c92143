#include "kernels/common/convert.h"
#include "kernels/cumsum/scan_columns.cuh"
#include "kernels/cumsum/scan_tiles.cuh"
#include "oploom/kernels/cumsum.h"

namespace oploom::kernels::cumsum {
namespace {

template <class In, class Out>
void run(const Context& context, const Args& args, const void* contiguous_input) {
  const int64_t size = args.y.size();
  const int64_t first = args.reverse ? size - 1 : 0;
  const Scan<In, Out> scan = {static_cast<const In*>(contiguous_input) + first,
                              static_cast<Out*>(args.y.data) + first, args.reverse ? -1 : 1,
                              args.exclusive};
  const AxisSplit shape = split_at(args.y.shape, args.axis.value_or(0));
  constexpr int64_t kShortColumn = 64;
  const bool a_thread_each = shape.inner >= cu::kWarpSize && shape.length <= kShortColumn;
  a_thread_each ? scan_columns(context, scan, shape) : scan_tiles(context, scan, shape);
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  const View<const void>& x = args.x;
  const DType dtype = args.y.dtype;
  if (x.size() == 0) return;

  // Counts and masks are widened as they are read.
  if (x.contiguous() && dtype == DType::kInt64) {
    if (x.dtype == DType::kInt32) return run<int32_t, uint64_t>(context, args, x.data);
    if (x.dtype == DType::kBool || x.dtype == DType::kUInt8) {
      return run<uint8_t, uint64_t>(context, args, x.data);
    }
  }

  // Any other input that needs work is put in the output, and summed there.
  const View<void> staged = {args.y.data, dtype, x.shape, contiguous_strides(x.shape)};
  const void* input = staged.data;
  if (x.dtype != dtype) {
    convert_on_gpu(context, x, staged);
  } else if (!x.contiguous()) {
    context.copy(x, staged);
  } else {
    input = x.data;
  }
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>) {
      run<T, T>(context, args, input);
    } else {
      visit_size(sizeof(T), [&]<class U>(U) { run<U, U>(context, args, input); });
    }
  });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::cumsum
