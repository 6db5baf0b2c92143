// Running sums along an outer axis: a thread a column. If the columns are too few to fill the GPU,
// they are cut into chunks, whose totals are scanned first.
#pragma once

#include "kernels/cumsum/scan_rows.cuh"

namespace oploom::kernels::cumsum {

inline constexpr int kColumnBatch = 8;

struct ColumnPlan {
  struct Chunk {
    int64_t first;  // The offset of its first element.
    int64_t length;
    int64_t total;  // Its place among the totals, in which each column's chunks are neighbours.
  };

  int64_t threads;
  int64_t length;
  int64_t chunk_length;
  cu::Divider chunks;
  cu::Divider inner;

  __device__ __forceinline__ Chunk chunk_of(int64_t thread) const {
    const auto [slab, column] = inner(thread);
    const auto [outer, chunk] = chunks(slab);
    const int64_t start = chunk * chunk_length;
    return {(outer * length + start) * inner.divisor() + column,
            std::min(chunk_length, length - start),
            (outer * inner.divisor() + column) * chunks.divisor() + chunk};
  }
};

// Writes each chunk's total to `totals`, or else its running sums, starting from `totals` if given.
template <bool kTotalsOnly, class In, class Out>
__global__ void __launch_bounds__(cu::kBlockSize)
    scan_columns_kernel(Scan<In, Out> scan, ColumnPlan plan, SumOf<Out>* totals) {
  cu::await_earlier_kernels();
  if (cu::thread_index() >= plan.threads) return;
  const ColumnPlan::Chunk chunk = plan.chunk_of(cu::thread_index());
  const int64_t stride = plan.inner.divisor();
  SumOf<Out> sum = !kTotalsOnly && totals != nullptr ? totals[chunk.total] : 0;
  for (int64_t done = 0; done < chunk.length; done += kColumnBatch) {
    const int64_t first = chunk.first + done * stride;
    const int64_t left = chunk.length - done;
    const int count = left < kColumnBatch ? static_cast<int>(left) : kColumnBatch;
    Out values[kColumnBatch];
#pragma unroll
    for (int j = 0; j < kColumnBatch; ++j)
      values[j] = scan.load(first + (j < count ? j : 0) * stride);
#pragma unroll
    for (int j = 0; j < kColumnBatch; ++j) {
      if constexpr (kTotalsOnly) {
        // Not a branch, into which the compiler would move the load.
        scan.advance(sum, j < count ? values[j] : Out{});
      } else {
        if (j >= count) break;
        scan.store(first + j * stride, scan.advance(sum, values[j]));
      }
    }
  }
  if constexpr (kTotalsOnly) totals[chunk.total] = sum;
}

// No extent is zero.
template <class In, class Out>
void scan_columns(const Context& context, const Scan<In, Out>& scan, AxisSplit shape) {
  // Fixed numbers, so that the order of additions follows from the shape alone.
  constexpr int64_t kEnoughColumns = 1 << 16;
  constexpr int64_t kWantedThreads = 1 << 18;
  constexpr int64_t kShortColumn = 64;
  constexpr int64_t kChunkUnit = 2 * kColumnBatch;
  const int64_t columns = shape.outer * shape.inner;
  const int64_t chunk_length =
      columns >= kEnoughColumns || shape.length <= kShortColumn
          ? shape.length
          : ceil_div(columns * shape.length, kWantedThreads * kChunkUnit) * kChunkUnit;
  const int64_t chunks = ceil_div(shape.length, chunk_length);
  const ColumnPlan plan = {columns * chunks, shape.length, chunk_length, cu::Divider(chunks),
                           cu::Divider(shape.inner)};
  const cu::Grid grid = {ceil_div(plan.threads, cu::kBlockSize)};

  using Sum = SumOf<Out>;
  Sum* totals = nullptr;
  if (chunks > 1) {
    totals = context.scratch<Sum>(plan.threads);
    cu::launch_early(context, scan_columns_kernel<true, In, Out>, grid, scan, plan, totals);
    scan_rows(context, Scan<Sum, Sum>{totals, totals, 1, true}, columns, chunks);
  }
  cu::launch_early(context, scan_columns_kernel<false, In, Out>, grid, scan, plan, totals);
}

}  // namespace oploom::kernels::cumsum
