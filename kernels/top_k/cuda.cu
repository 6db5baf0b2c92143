// Every path orders by (rank key, position), so they all agree, and all give sorted results.
#include <bit>

#include "kernels/common/sort_pairs.cuh"
#include "kernels/common/warp_select.cuh"
#include "kernels/top_k/select_in_blocks.cuh"
#include "oploom/kernels/top_k.h"

namespace oploom::kernels::top_k {
namespace {

constexpr int kTinyRow = 32;
constexpr int kWarps = cu::kBlockSize / cu::kWarpSize;

// A thread an element, which counts those that come before it.
template <class U>
__global__ void __launch_bounds__(cu::kBlockSize)
    select_in_tiny_rows(const __grid_constant__ Selection<U> selection) {
  using Key = typename cu::RankKeys<U>::Key;
  __shared__ Key keys[cu::kBlockSize];
  const auto length = static_cast<unsigned>(selection.length);
  const unsigned rows = cu::kBlockSize / length;
  const unsigned position = threadIdx.x % length;
  const int64_t row = int64_t{blockIdx.x} * rows + threadIdx.x / length;
  const bool active = threadIdx.x < rows * length && row < selection.rows;
  cu::await_earlier_kernels();
  if (active) keys[threadIdx.x] = selection.keys.of(selection.x[row * length + position]);
  __syncthreads();
  if (!active) return;
  const Key* line = keys + (threadIdx.x - position);
  const Key own = line[position];
  int rank = 0;
  for (unsigned i = 0; i < length; ++i) rank += line[i] < own || (line[i] == own && i < position);
  if (rank < selection.k) selection.keep(row, position, rank);
}

// A warp a row, of which each lane holds kItems elements.
template <class U, int kItems, int kWidth>
__global__ void __launch_bounds__(cu::kBlockSize)
    select_in_warps(const __grid_constant__ Selection<U> selection) {
  using Key = typename cu::RankKeys<U>::Key;
  __shared__ cu::WarpSelect<Key> selectors[kWarps];
  const int64_t row = cu::thread_index() / cu::kWarpSize;
  const auto length = static_cast<int>(selection.length);
  const auto position_of = [](int j) { return cu::position_in_lanes<kWidth>(j); };
  cu::await_earlier_kernels();
  if (row >= selection.rows) return;
  U items[kItems];
  cu::load_in_lanes<kWidth>(selection.x + row * length, length, U{0}, items);
  Key keys[kItems];
  selection.keys.all(items, keys);
#pragma unroll
  for (int j = 0; j < kItems; ++j) keys[j] = position_of(j) < length ? keys[j] : ~Key{0};
  const int position =
      selectors[cu::warp_index()](keys, static_cast<int>(selection.k), position_of);
  if (cu::lane_index() < selection.k) selection.keep(row, position, cu::lane_index());
}

// Sorts all the elements by key, and then, stably, by row.
template <class Word, class U>
void select_by_sorting(const Context& context, const Selection<U>& selection) {
  const cu::Divider length(selection.length);
  cu::Pairs<Word> pairs(context, selection.rows * selection.length);
  cu::for_each(context, pairs.count, [=] __device__(int64_t i) {
    pairs.keys[i] = selection.keys.of(selection.x[i]);
    pairs.values[i] = static_cast<Word>(i);
  });
  cu::sort_pairs(context, pairs, 8 * sizeof(U));
  if (selection.rows > 1) {
    cu::generate(context, pairs.keys, pairs.count, [=] __device__(int64_t i) {
      return static_cast<Word>(length(static_cast<int64_t>(pairs.values[i])).quotient);
    });
    cu::sort_pairs(context, pairs, std::bit_width(static_cast<uint64_t>(selection.rows - 1)));
  }
  const cu::Divider k(selection.k);
  cu::for_each(context, selection.rows * selection.k, [=] __device__(int64_t i) {
    const auto [row, slot] = k(i);
    const int64_t first = row * length.divisor();
    selection.keep(row, static_cast<int64_t>(pairs.values[first + slot]) - first, slot);
  });
}

template <class U>
void select(const Context& context, const Selection<U>& selection) {
  using Key = typename cu::RankKeys<U>::Key;
  const int64_t length = selection.length;
  const int64_t k = selection.k;
  const cu::Grid warps = {ceil_div(selection.rows, kWarps)};
  if (length <= kTinyRow) {
    cu::launch_early(context, select_in_tiny_rows<U>,
                     {ceil_div(selection.rows, cu::kBlockSize / length)}, selection);
  } else if (length <= 64 && k <= 16) {
    cu::launch_early(context, select_in_warps<U, 2, 1>, warps, selection);
  } else if (length <= 256 && k <= 16) {
    cu::launch_early(context, select_in_warps<U, 8, 4>, warps, selection);
  } else if (length <= INT32_MAX && k <= kMostK<Key>) {
    select_in_blocks<Key>(context, selection);
  } else if (k <= kMostK<uint64_t>) {
    select_in_blocks<uint64_t>(context, selection);
  } else if (selection.rows * length <= INT32_MAX) {
    select_by_sorting<Key>(context, selection);
  } else {
    select_by_sorting<uint64_t>(context, selection);
  }
}

View<const void> with_axis_last(View<const void> x, int axis) {
  for (; axis + 1 < x.rank(); ++axis) {
    std::swap(x.shape[axis], x.shape[axis + 1]);
    std::swap(x.strides[axis], x.strides[axis + 1]);
  }
  return x;
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  if (args.k == 0 || args.x.size() == 0) return;
  const AxisSplit shape = split_at(args.x.shape, args.axis);
  const void* rows = context.contiguous(with_axis_last(args.x, args.axis)).data;
  visit_size(size_of(args.x.dtype), [&]<class U>(U) {
    select<U>(context, {.x = static_cast<const U*>(rows),
                        .keys = {args.x.dtype, args.largest},
                        .rows = shape.outer * shape.inner,
                        .length = shape.length,
                        .k = args.k,
                        .inner = cu::Divider(shape.inner),
                        .values = static_cast<U*>(args.values.data),
                        .positions = args.indices.data});
  });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::top_k
