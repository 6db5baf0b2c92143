// Running sums in one pass, with each tile held in registers.
#pragma once

#include "kernels/cumsum/look_back.cuh"
#include "kernels/cumsum/scan.cuh"

namespace oploom::kernels::cumsum {

// A thread's part of a tile: kItems slots of kWidth elements.
template <class In, class Out, int kWidth, int kItems>
class HeldItems {
 public:
  using Sum = NearSum<Out>;

  __device__ __forceinline__ HeldItems(const Scan<In, Out>& scan, const Tiling::Share& share,
                                       bool aligned)
      : scan_(scan),
        first_(scan.start_of(share.first, kWidth)),
        stride_(share.stride * scan.step),
        count_(share.count),
        aligned_(aligned || kWidth == 1) {}

  // Fetches what the same thread of a later block will load, `distance` elements on.
  __device__ __forceinline__ void prefetch(int64_t distance) const {
    const In* from = scan_.in + first_ + distance * scan_.step;
#pragma unroll 1
    for (int j = 0; j < count_; ++j, from += stride_) cu::prefetch(from);
  }

  __device__ __forceinline__ void load() {
    cu::ElementPack<In, kWidth> packs[kItems] = {};
    const In* from = scan_.in + first_;
    if (aligned_) {
#pragma unroll
      for (int j = 0; j < kItems; ++j, from += stride_) {
        if (j < count_) packs[j] = cu::load_pack<kWidth>(from);
      }
    } else {
#pragma unroll
      for (int j = 0; j < kItems; ++j, from += stride_) {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) {
          if (j < count_) packs[j].items[i] = from[i];
        }
      }
    }
#pragma unroll
    for (int j = 0; j < kItems; ++j) sums_[j] = scan_.turned(cu::convert_pack<Sum>(packs[j]));
  }

  // Makes the items their running sums within the warp. If they are chained, returns the warp's
  // total for this lane's column.
  __device__ __forceinline__ Sum scan_in_warp(const Tiling& tiling) {
    Sum totals[kItems];
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      totals[j] = sums_[j].items[0];
      if (scan_.exclusive) sums_[j].items[0] = 0;
#pragma unroll
      for (int i = 1; i < kWidth; ++i)
        sums_[j].items[i] = scan_.advance(totals[j], sums_[j].items[i]);
    }
    const int columns = 1 << tiling.column_bits;
    const int lanes = 1 << tiling.warp_team_bits();
    const int member = cu::lane_index() & (lanes - 1);
#pragma unroll 1
    for (int distance = columns; distance < lanes; distance *= 2) {
#pragma unroll
      for (Sum& total : totals) {
        const Sum earlier = __shfl_up_sync(cu::kAllLanes, total, distance);
        if (member >= distance) total += earlier;
      }
    }
    Sum carry = 0;
#pragma unroll
    for (int j = 0; j < kItems; ++j) {
      const Sum earlier = __shfl_up_sync(cu::kAllLanes, totals[j], columns);
      const Sum before = member >= columns ? carry + earlier : carry;
#pragma unroll
      for (Sum& sum : sums_[j].items) sum += before;
      const Sum total = __shfl_sync(cu::kAllLanes, totals[j], cu::lane_index() | (lanes - columns));
      if (tiling.chained) carry += total;
    }
    return carry;
  }

  __device__ __forceinline__ void store(Sum before) const {
    Out* to = scan_.out + first_;
#pragma unroll
    for (int j = 0; j < kItems; ++j, to += stride_) {
      if (j >= count_) break;
      cu::ElementPack<Sum, kWidth> sums = scan_.turned(sums_[j]);
#pragma unroll
      for (Sum& sum : sums.items) sum += before;
      const cu::ElementPack<Out, kWidth> pack = cu::convert_pack<Out>(sums);
      if (aligned_) {
        cu::store_pack<kWidth>(pack.items, to);
      } else {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) to[i] = pack.items[i];
      }
    }
  }

 private:
  const Scan<In, Out>& scan_;
  int64_t first_;
  int64_t stride_;
  int count_;
  bool aligned_;
  cu::ElementPack<Sum, kWidth> sums_[kItems];
};

// A block that waits for its predecessors has no loads in flight, so on a large input each also
// fetches a later block's share into the L2.
struct FetchAhead {
  int64_t distance;
  int64_t limit;  // For a share's last element.
};

// As many blocks on a multiprocessor as spill no registers.
template <class Out, int kWidth>
inline constexpr int kBlocksAtOnce =
    sizeof(Out) == 8 ? (kWidth > 1 ? 3 : 4) : (kWidth == 1 && kIsFloat<Out> ? 5 : 4);

template <class In, class Out, int kWidth, int kItems>
__global__ void __launch_bounds__(cu::kBlockSize, kBlocksAtOnce<Out, kWidth>)
    scan_tiles_kernel(const Scan<In, Out> scan, const Tiling tiling, const LookBack look_back,
                      bool aligned, const FetchAhead ahead) {
  using Sum = FarSum<Out>;
  __shared__ Sum warp_totals[kWarps][cu::kWarpSize];
  __shared__ Sum earlier_tiles[kWarps][cu::kWarpSize];
  const Tiling::Share share = tiling.share();
  HeldItems<In, Out, kWidth, kItems> items(scan, share, aligned);
  cu::await_earlier_kernels();
  if (share.first + (share.count - 1) * share.stride < ahead.limit) items.prefetch(ahead.distance);
  items.load();
  const Sum warp_total = items.scan_in_warp(tiling);

  Sum before = 0;
  if (tiling.team_bits > kWarpBits) {
    warp_totals[cu::warp_index()][cu::lane_index()] = warp_total;
    __syncthreads();
    const int first_warp = cu::warp_index() & -(1 << (tiling.team_bits - kWarpBits));
    Sum total = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      if (warp == cu::warp_index()) before = total;
      if (warp >= first_warp) total += warp_totals[warp][cu::lane_index()];
    }
    if (look_back.needed()) before += look_back(share, total, earlier_tiles);
  }
  items.store(static_cast<NearSum<Out>>(before));
}

// `kBytes` is what a thread's sums take in registers.
template <int kWidth, int kBytes, class In, class Out>
void scan_in_slots(const Context& context, const Scan<In, Out>& scan, AxisSplit shape) {
  constexpr int kItems = kBytes / (kWidth * sizeof(NearSum<Out>));
  constexpr int64_t kDistance = (2 << 20) / sizeof(In);
  const Tiling tiling(shape, kWidth, kItems);
  const LookBack look_back(context, tiling);
  const int64_t size = shape.outer * shape.length * shape.inner;
  const bool fetches = look_back.needed() && shape.inner <= cu::kWarpSize && size >= 16 * kDistance;
  cu::launch_early(context, scan_tiles_kernel<In, Out, kWidth, kItems>, {tiling.blocks()}, scan,
                   tiling, look_back, scan.aligned_for(kWidth),
                   {kDistance, fetches ? size - kDistance : 0});
}

// No extent is zero.
template <class In, class Out>
void scan_tiles(const Context& context, const Scan<In, Out>& scan, AxisSplit shape) {
  constexpr int kWidth = std::min<int>(cu::kPackBytes / sizeof(Out), 8);
  shape.inner == 1 && shape.length % kWidth == 0 ? scan_in_slots<kWidth, 128>(context, scan, shape)
                                                 : scan_in_slots<1, 64>(context, scan, shape);
}

}  // namespace oploom::kernels::cumsum
