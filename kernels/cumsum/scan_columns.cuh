// Running sums along an outer axis, a thread a column, for columns that are short.
#pragma once

#include "kernels/cumsum/scan.cuh"

namespace oploom::kernels::cumsum {

template <class In, class Out>
__global__ void __launch_bounds__(cu::kBlockSize)
    scan_columns_kernel(Scan<In, Out> scan, int64_t columns, int64_t length, cu::Divider inner) {
  constexpr int kBatch = 8;
  cu::await_earlier_kernels();
  if (cu::thread_index() >= columns) return;
  const auto [outer, column] = inner(cu::thread_index());
  const int64_t stride = inner.divisor() * scan.step;
  int64_t first = outer * length * stride + column * scan.step;
  FarSum<Out> sum = 0;
  for (int64_t left = length; left > 0; left -= kBatch, first += kBatch * stride) {
    const int count = left < kBatch ? static_cast<int>(left) : kBatch;
    In values[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) values[j] = scan.in[first + (j < count ? j : 0) * stride];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (j >= count) break;
      scan.out[first + j * stride] =
          convert<Out>(scan.advance(sum, convert<FarSum<Out>>(values[j])));
    }
  }
}

template <class In, class Out>
void scan_columns(const Context& context, const Scan<In, Out>& scan, AxisSplit shape) {
  const int64_t columns = shape.outer * shape.inner;
  cu::launch_early(context, scan_columns_kernel<In, Out>, {ceil_div(columns, cu::kBlockSize)}, scan,
                   columns, shape.length, cu::Divider(shape.inner));
}

}  // namespace oploom::kernels::cumsum
