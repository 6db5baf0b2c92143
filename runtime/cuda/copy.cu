#include "oploom/runtime/cuda/copy.cuh"
#include "oploom/runtime/cuda/launch.cuh"
#include "oploom/runtime/cuda/offsets.cuh"

namespace oploom::cu {
namespace {

constexpr int kTile = kWarpSize;
constexpr int kTileRowsAtOnce = kBlockSize / kTile;

// Strides are in words of the size that the kernel moves.
struct CopyPlan {
  Dims shape;
  Dims from;
  Dims to;
};

template <class W>
__global__ void __launch_bounds__(kBlockSize)
    copy_kernel(const W* from, W* to, int64_t count, const __grid_constant__ Offsets<2> offsets) {
  await_earlier_kernels();
  const int64_t first = int64_t{blockIdx.x} * (kBlockSize * kLoadsInFlight) + threadIdx.x;
  W words[kLoadsInFlight];
  int64_t targets[kLoadsInFlight];
#pragma unroll
  for (int j = 0; j < kLoadsInFlight; ++j) {
    if (first + j * kBlockSize >= count) break;
    const auto [source, target] = offsets(first + j * kBlockSize).of;
    words[j] = from[source];
    targets[j] = target;
  }
#pragma unroll
  for (int j = 0; j < kLoadsInFlight; ++j) {
    if (first + j * kBlockSize < count) to[targets[j]] = words[j];
  }
}

// Matrices that are dense down their columns in the source, and along their rows in the target.
struct Transposition {
  Offsets<2> matrices;
  int64_t rows;
  int64_t columns;
  int64_t source_stride;  // From one column to the next.
  int64_t target_stride;  // From one row to the next.
  Divider tiles_down;
  Divider tiles_across;
};

template <class W>
__global__ void __launch_bounds__(kBlockSize)
    transpose_kernel(const W* __restrict__ from, W* __restrict__ to,
                     const __grid_constant__ Transposition plan) {
  __shared__ W tile[kTile][kTile + 1];
  const auto [strip, across] = plan.tiles_across(blockIdx.x);
  const auto [matrix, down] = plan.tiles_down(strip);
  const auto [source, target] = plan.matrices(matrix).of;
  const int lane = threadIdx.x % kTile;
  const int warp = threadIdx.x / kTile;
#pragma unroll
  for (int j = 0; j < kTile; j += kTileRowsAtOnce) {
    const int64_t row = down * kTile + lane;
    const int64_t column = across * kTile + warp + j;
    if (row < plan.rows && column < plan.columns) {
      tile[warp + j][lane] = from[source + row + column * plan.source_stride];
    }
  }
  __syncthreads();
#pragma unroll
  for (int j = 0; j < kTile; j += kTileRowsAtOnce) {
    const int64_t row = down * kTile + warp + j;
    const int64_t column = across * kTile + lane;
    if (row < plan.rows && column < plan.columns) {
      to[target + row * plan.target_stride + column] = tile[lane][warp + j];
    }
  }
}

// The first long axis along which an array is dense, or -1.
int dense_axis(const Dims& shape, const Dims& strides) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 1 && shape[axis] >= kTile / 2) return axis;
  }
  return -1;
}

template <class W>
void copy_words(const Context& context, const W* from, W* to, const CopyPlan& plan) {
  const int down = dense_axis(plan.shape, plan.from);
  const int across = dense_axis(plan.shape, plan.to);
  if (down < 0 || across < 0 || down == across) {
    const int64_t count = plan.shape.product();
    return launch_early(context, copy_kernel<W>, {ceil_div(count, kBlockSize * kLoadsInFlight)},
                        from, to, count, Offsets<2>(plan.shape, {plan.from, plan.to}));
  }
  Dims batch = plan.shape;
  batch[down] = batch[across] = 1;
  const int64_t tiles_down = ceil_div(plan.shape[down], kTile);
  const int64_t tiles_across = ceil_div(plan.shape[across], kTile);
  launch(context, transpose_kernel<W>, {batch.product() * tiles_down * tiles_across}, from, to,
         {Offsets<2>(batch, {plan.from, plan.to}), plan.shape[down], plan.shape[across],
          plan.from[across], plan.to[down], Divider(tiles_down), Divider(tiles_across)});
}

// Regroups rows that are dense on both sides into the widest words that fit. Returns their size.
int widen(CopyPlan& plan, int element_bytes, const void* from, const void* to) {
  const int last = plan.shape.size() - 1;
  if (plan.from[last] != 1 || plan.to[last] != 1) return element_bytes;
  int bytes = widest_word(from, to, plan.shape[last] * element_bytes);
  for (int axis = 0; axis < last; ++axis) {
    bytes = widest_word(bytes, plan.from[axis] * element_bytes, plan.to[axis] * element_bytes);
  }
  if (bytes <= element_bytes) return element_bytes;
  const int elements = bytes / element_bytes;
  plan.shape[last] /= elements;
  for (int axis = 0; axis < last; ++axis) {
    plan.from[axis] /= elements;
    plan.to[axis] /= elements;
  }
  return bytes;
}

__global__ void store_kernel(const __grid_constant__ Scalars scalars, Scalars* to) {
  await_earlier_kernels();
  to->words[threadIdx.x] = scalars.words[threadIdx.x];
}

}  // namespace

void copy_strided(const Context& context, const View<const void>& from, const View<void>& to) {
  if (from.size() == 0) return;
  const auto element_bytes = static_cast<int>(size_of(from.dtype));
  // A kernel can start early, which a memcpy cannot, but it needs wide words to be fast.
  if (from.contiguous() && to.contiguous() &&
      widest_word(from.data, to.data, from.size() * element_bytes) < 16) {
    return check(cudaMemcpyAsync(to.data, from.data, from.size() * element_bytes,
                                 cudaMemcpyDeviceToDevice, stream_of(context)));
  }
  CopyPlan plan = {from.shape, from.strides, to.strides};
  coalesce(plan.shape, {&plan.from, &plan.to});
  visit_word(widen(plan, element_bytes, from.data, to.data), [&]<class W>(W) {
    copy_words(context, static_cast<const W*>(from.data), static_cast<W*>(to.data), plan);
  });
}

void store_scalars(const Context& context, const Scalars& scalars, Scalars* to) {
  launch_early(context, store_kernel, {1, kMaxParams}, scalars, to);
}

}  // namespace oploom::cu
