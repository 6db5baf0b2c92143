// Every path orders by (rank key, position), so they all agree, and all give sorted results.
#include <bit>

#include "kernels/common/block_sort.cuh"
#include "kernels/common/rank_keys.cuh"
#include "kernels/common/select.cuh"
#include "kernels/common/sort_pairs.cuh"
#include "oploom/kernels/top_k.h"

namespace oploom::kernels::top_k {
namespace {

constexpr int kTinyRow = 32;
constexpr int kWarpItems = 8;
constexpr int kTileItems = 16;
constexpr int kTileThreads = 512;
constexpr int kTile = kTileItems * kTileThreads;

// How many results a block has room for. The smaller room lets more blocks run at once.
constexpr int kSmallK = kTileThreads;
constexpr int kLargeK = 2048;

// Contiguous rows: the input, or the candidates that an earlier round kept of it.
struct Source {
  cu::RankKeys keys;
  int element_bytes;
  int64_t rows;
  int64_t length;
  const int64_t* positions = nullptr;  // Where each candidate was in the input's row.
};

// Contiguous [outer, length, inner] results, with a row for each outer and inner.
struct Target {
  void* values;
  int64_t* positions;
  int64_t length;
  cu::Divider inner;
};

struct Selection {
  Source source;
  Target target;
  int64_t k;

  // Makes element `position` of a row its result number `slot`.
  __device__ __forceinline__ void keep(int64_t row, int64_t position, int64_t slot) const {
    const auto [outer, inner] = target.inner(row);
    const int64_t from = row * source.length + position;
    const int64_t to = (outer * target.length + slot) * target.inner.divisor() + inner;
    const int64_t original = source.positions != nullptr ? source.positions[from] : position;
    visit_size(source.element_bytes, [&]<class U>(U) {
      static_cast<U*>(target.values)[to] = static_cast<const U*>(source.keys.data)[from];
    });
    target.positions[to] = original;
  }
};

// A thread an element, which counts those that come before it.
template <class Key>
__global__ void __launch_bounds__(cu::kBlockSize)
    select_in_tiny_rows(const __grid_constant__ Selection selection) {
  __shared__ Key keys[cu::kBlockSize];
  const auto length = static_cast<unsigned>(selection.source.length);
  const unsigned rows = cu::kBlockSize / length;
  const unsigned position = threadIdx.x % length;
  const int64_t row = int64_t{blockIdx.x} * rows + threadIdx.x / length;
  const bool active = threadIdx.x < rows * length && row < selection.source.rows;
  if (active) keys[threadIdx.x] = selection.source.keys.at<Key>(row * length + position);
  __syncthreads();
  if (!active) return;
  const Key* line = keys + (threadIdx.x - position);
  const Key own = line[position];
  int rank = 0;
  for (unsigned i = 0; i < length; ++i) rank += line[i] < own || (line[i] == own && i < position);
  if (rank < selection.k) selection.keep(row, position, rank);
}

// A warp a row.
template <class Key>
__global__ void __launch_bounds__(cu::kBlockSize)
    select_in_warps(const __grid_constant__ Selection selection) {
  const Source& source = selection.source;
  const int64_t row = cu::thread_index() / cu::kWarpSize;
  if (row >= source.rows) return;
  const int first = cu::lane_index() * kWarpItems;
  Key keys[kWarpItems];
  source.keys.load(row * source.length + first, source.length - first, keys);
  const int position = cu::warp_select(keys, static_cast<int>(selection.k));
  if (cu::lane_index() < selection.k) selection.keep(row, position, cu::lane_index());
}

// A block a tile. A row of several tiles is left with each one's best. Equal ones stay in their
// original order, so that the next round's ties still go by position.
template <class Key, int kCapacity>
__global__ void __launch_bounds__(kTileThreads, sizeof(Key) == 4 ? 3 : 2)
    select_in_tiles(const __grid_constant__ Selection selection, cu::Divider tiles) {
  __shared__ cu::BlockSelect<Key> selector;
  __shared__ cu::BlockSort<Key, kCapacity> chosen;
  const Source& source = selection.source;
  const auto [row, tile] = tiles(blockIdx.x);
  const int64_t start = tile * kTile;
  const int64_t first = start + threadIdx.x * kTileItems;
  Key keys[kTileItems];
  source.keys.load(row * source.length + first, source.length - first, keys);

  const auto k = static_cast<int>(std::min(selection.k, source.length - start));
  const int count = selector.select_at_least(
      keys, k, blockDim.x, [&](int slot, Key key, int at) { chosen.set(slot, key, at); });
  __syncthreads();
  const bool in_order = tiles.divisor() == 1 || count > k;
  const uint16_t* positions = in_order ? chosen.sort(count) : chosen.unsorted();
  for (int slot = threadIdx.x; slot < k; slot += blockDim.x) {
    selection.keep(row, start + positions[slot], tile * selection.k + slot);
  }
}

template <class Key>
void run_tiles(const Context& context, const Selection& selection) {
  const int64_t length = selection.source.length;
  const int64_t tiles = ceil_div(length, kTile);
  const int64_t threads =
      std::min<int64_t>(std::max(ceil_div(length, kTileItems), selection.k), kTileThreads);
  cu::launch(context,
             selection.k <= kSmallK ? select_in_tiles<Key, kSmallK> : select_in_tiles<Key, kLargeK>,
             {selection.source.rows * tiles,
              static_cast<int>(ceil_div(threads, cu::kWarpSize)) * cu::kWarpSize},
             selection, cu::Divider(tiles));
}

// Shortens each row to a quarter or less.
template <class Key>
Source keep_candidates(const Context& context, const Source& source, int64_t k) {
  Source kept = source;
  kept.length = source.length / kTile * k + std::min(source.length % kTile, k);
  void* values = context.scratch<char>(kept.rows * kept.length * kept.element_bytes);
  int64_t* positions = context.scratch<int64_t>(kept.rows * kept.length);
  run_tiles<Key>(context, {source, {values, positions, kept.length, cu::Divider(1)}, k});
  kept.keys.data = values;
  kept.positions = positions;
  return kept;
}

// Sorts all the elements by key, and then, stably, by row.
template <class Key, class U>
void select_by_sorting(const Context& context, const Selection& selection) {
  const Source& source = selection.source;
  const cu::RankKeys keys = source.keys;
  const cu::Divider length(source.length);
  cu::Pairs<U> pairs(context, source.rows * source.length);
  cu::for_each(context, pairs.count, [=] __device__(int64_t i) {
    pairs.keys[i] = static_cast<U>(keys.at<Key>(i));
    pairs.values[i] = static_cast<U>(i);
  });
  cu::sort_pairs(context, pairs, 8 * source.element_bytes);
  if (source.rows > 1) {
    cu::generate(context, pairs.keys, pairs.count, [=] __device__(int64_t i) {
      return static_cast<U>(length(static_cast<int64_t>(pairs.values[i])).quotient);
    });
    cu::sort_pairs(context, pairs, std::bit_width(static_cast<uint64_t>(source.rows - 1)));
  }
  const cu::Divider k(selection.k);
  cu::for_each(context, source.rows * selection.k, [=] __device__(int64_t i) {
    const auto [row, slot] = k(i);
    const int64_t first = row * length.divisor();
    selection.keep(row, static_cast<int64_t>(pairs.values[first + slot]) - first, slot);
  });
}

template <class Key>
void select(const Context& context, Selection selection) {
  Source& source = selection.source;
  if (selection.k > kLargeK) {
    return source.rows * source.length <= INT32_MAX
               ? select_by_sorting<Key, Key>(context, selection)
               : select_by_sorting<Key, uint64_t>(context, selection);
  }
  while (source.length > kTile) source = keep_candidates<Key>(context, source, selection.k);
  if (source.length <= kTinyRow) {
    cu::launch(context, select_in_tiny_rows<Key>,
               {ceil_div(source.rows, cu::kBlockSize / source.length)}, selection);
  } else if (source.length <= cu::kWarpSize * kWarpItems && selection.k <= cu::kWarpSize) {
    cu::launch(context, select_in_warps<Key>,
               {ceil_div(source.rows, cu::kBlockSize / cu::kWarpSize)}, selection);
  } else {
    run_tiles<Key>(context, selection);
  }
}

View<const void> with_axis_last(View<const void> x, int axis) {
  for (; axis + 1 < x.rank(); ++axis) {
    std::swap(x.shape[axis], x.shape[axis + 1]);
    std::swap(x.strides[axis], x.strides[axis + 1]);
  }
  return x;
}

void run(const Context& context, const View<const void>& x, int axis, int64_t k, bool largest,
         void* values, int64_t* indices) {
  if (k == 0 || x.size() == 0) return;
  const auto [outer, length, inner] = split_at(x.shape, axis);
  const void* rows = context.contiguous(with_axis_last(x, axis)).data;
  const auto element_bytes = static_cast<int>(size_of(x.dtype));
  const Selection selection = {{{rows, x.dtype, largest}, element_bytes, outer * inner, length},
                               {values, indices, k, cu::Divider(inner)},
                               k};
  element_bytes == 8 ? select<uint64_t>(context, selection) : select<uint32_t>(context, selection);
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  run(context, args.x, args.axis, args.k, args.largest, args.values.data, args.indices.data);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::top_k
