// Running sums along contiguous rows, in one pass. The order of additions follows from the length of
// a row alone.
#pragma once

#include "kernels/common/batched_loop.cuh"
#include "kernels/cumsum/look_back.cuh"
#include "kernels/cumsum/scan.cuh"

namespace oploom::kernels::cumsum {

inline constexpr int kItems = 16;
inline constexpr int kTile = kItems * cu::kBlockSize;

// Up to kTile elements of a scan, in shared memory. The whole block loads and stores them.
template <class In, class Out>
class StagedTile {
 public:
  // The padding spreads threads that are a power of two apart over the banks.
  __device__ __forceinline__ Out& operator[](unsigned i) { return cells_[i + i / cu::kWarpSize]; }

  __device__ __forceinline__ void load(const Scan<In, Out>& scan, int64_t first, unsigned count) {
    if (!scan.in_packs(first, count)) {
      return cu::for_each_loaded<kItems / 2>(
          threadIdx.x, count, unsigned{cu::kBlockSize},
          [&](unsigned i) { return scan.load(first + i); },
          [&](unsigned i, Out value) { (*this)[i] = value; });
    }
    cu::for_each_loaded<kItems / kWidth>(
        threadIdx.x * kWidth, count, kPackStep,
        [&](unsigned i) { return scan.load_pack(first + i); },
        [&](unsigned i, const auto& pack) {
#pragma unroll
          for (int j = 0; j < kWidth; ++j) (*this)[i + scan.place(j)] = convert<Out>(pack.items[j]);
        });
  }

  __device__ __forceinline__ void store(const Scan<In, Out>& scan, int64_t first, unsigned count) {
    if (!scan.in_packs(first, count)) {
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < count; i += cu::kBlockSize)
        scan.store(first + i, (*this)[i]);
      return;
    }
#pragma unroll 1
    for (unsigned i = threadIdx.x * kWidth; i < count; i += kPackStep) {
      typename Scan<In, Out>::OutPack pack;
#pragma unroll
      for (int j = 0; j < kWidth; ++j) pack.items[j] = (*this)[i + scan.place(j)];
      scan.store_pack(first + i, pack);
    }
  }

 private:
  static constexpr int kWidth = Scan<In, Out>::kWidth;
  static constexpr unsigned kPackStep = cu::kBlockSize * kWidth;

  Out cells_[kTile + kTile / cu::kWarpSize];
};

// A team of threads takes a short row or one tile of a long one, each thread `items` neighbours.
struct RowPlan {
  int64_t size;
  int64_t length;
  int team_bits;  // A team has 2^team_bits threads.
  int items;
  cu::Divider tiles;  // In a row.
  int64_t mailboxes_per_row;
  Mailbox* mailboxes;
  unsigned* next_tile;
};

// The sum over the team's earlier threads.
template <class Sum>
__device__ __forceinline__ Sum team_exclusive_sum(Sum sum, int team, Sum* warp_totals) {
  const int member = static_cast<int>(threadIdx.x) & (team - 1);
  Sum before = cu::warp_exclusive_sum(sum, team < cu::kWarpSize ? team : cu::kWarpSize);
  if (team > cu::kWarpSize) {
    if (cu::lane_index() == cu::kWarpSize - 1) warp_totals[cu::warp_index()] = before + sum;
    __syncthreads();
    for (int back = member / cu::kWarpSize; back > 0; --back) {
      before += warp_totals[cu::warp_index() - back];
    }
  }
  return before;
}

template <class In, class Out>
__global__ void __launch_bounds__(cu::kBlockSize)
    scan_rows_kernel(Scan<In, Out> scan, RowPlan plan) {
  using Sum = SumOf<Out>;
  constexpr int kWarps = cu::kBlockSize / cu::kWarpSize;
  __shared__ StagedTile<In, Out> staged;
  __shared__ Sum warp_totals[kWarps];
  __shared__ Sum before_tile;
  __shared__ unsigned ticket;

  cu::await_earlier_kernels();

  // Tiles are handed out in order, so those that a block waits for are already running.
  const bool tiled = plan.tiles.divisor() > 1;
  if (tiled) {
    if (threadIdx.x == 0) ticket = atomicAdd(plan.next_tile, 1U);
    __syncthreads();
  }
  const auto [group, tile] = plan.tiles(tiled ? ticket : blockIdx.x);
  const int64_t group_size = plan.length * (cu::kBlockSize >> plan.team_bits);
  const int64_t first = group * group_size + tile * kTile;
  const int64_t left = std::min((group + 1) * group_size, plan.size) - first;
  const auto count = static_cast<unsigned>(left < kTile ? left : kTile);

  staged.load(scan, first, count);
  __syncthreads();

  const int team = 1 << plan.team_bits;
  const auto span = static_cast<unsigned>(tiled ? kTile : plan.length);
  const unsigned row_start = (threadIdx.x >> plan.team_bits) * span;
  const unsigned begin = row_start + (threadIdx.x & (team - 1)) * plan.items;
  const unsigned end = std::min(begin + plan.items, std::min(row_start + span, count));
  Sum sum = 0;
#pragma unroll 4
  for (unsigned i = begin; i < end; ++i) sum += convert<Sum>(staged[i]);
  sum = team_exclusive_sum(sum, team, warp_totals);

  if (tiled) {
    if (cu::warp_index() == 0) {
      Sum total = 0;
      for (const Sum part : warp_totals) total += part;
      const Sum before = look_back(plan.mailboxes + group * plan.mailboxes_per_row,
                                   plan.tiles.divisor(), tile, total);
      if (threadIdx.x == 0) before_tile = before;
    }
    __syncthreads();
    sum += before_tile;
  }

#pragma unroll 4
  for (unsigned i = begin; i < end; ++i) staged[i] = scan.advance(sum, staged[i]);
  __syncthreads();
  staged.store(scan, first, count);
}

// Neither `rows` nor `length` is zero.
template <class In, class Out>
void scan_rows(const Context& context, const Scan<In, Out>& scan, int64_t rows, int64_t length) {
  const int64_t span = std::min<int64_t>(length, kTile);
  const int team_bits = std::bit_width(static_cast<uint64_t>(span - 1) / kItems);
  const int64_t tiles = ceil_div(length, kTile);
  RowPlan plan = {.size = rows * length,
                  .length = length,
                  .team_bits = team_bits,
                  .items = static_cast<int>(ceil_div(span, 1 << team_bits)),
                  .tiles = cu::Divider(tiles),
                  .mailboxes_per_row = mailboxes_for(tiles)};
  if (tiles > 1) {
    const int64_t mailboxes = rows * plan.mailboxes_per_row;
    char* zeros = cu::zeroed_scratch<char>(context, (mailboxes + 1) * sizeof(Mailbox));
    plan.mailboxes = reinterpret_cast<Mailbox*>(zeros);
    plan.next_tile = reinterpret_cast<unsigned*>(plan.mailboxes + mailboxes);
  }
  cu::launch_early(context, scan_rows_kernel<In, Out>,
                   {ceil_div(rows, cu::kBlockSize >> team_bits) * tiles}, scan, plan);
}

}  // namespace oploom::kernels::cumsum
