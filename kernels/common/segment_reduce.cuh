// Reducing runs of entries on the GPU, with the same bits on every run and no atomics.
//
// A segment is cut, from its own start, into pieces of 1024 entries, then of 32, then single
// entries. The pieces are folded in parallel and the results in order. So one long segment uses the
// whole GPU, and its bits do not depend on the other segments.
//
// A reducer says what is folded. A thread takes one `column` of one segment, and the reducer decides
// how many elements that is:
//
//   struct Reducer {
//     using Value = ...;
//     __device__ Value start(int64_t segment, int64_t column) const;
//     __device__ Value load(int64_t entry, int64_t column) const;  // Best without branches.
//     __device__ Value combine(Value earlier, Value later) const;
//     __device__ void finish(int64_t segment, int64_t column, Value total, int64_t length) const;
//   };
#pragma once

#include "kernels/common/batched_loop.cuh"
#include "kernels/common/index_check.cuh"
#include "kernels/common/search.cuh"
#include "oploom/runtime/cuda/launch.cuh"
#include "oploom/runtime/cuda/offsets.cuh"

namespace oploom::cu {

// Segment `s` is the entries from `offsets[s]` up to `offsets[s + 1]`, and `offsets[0]` is 0.
struct Segments {
  static constexpr int64_t kSmallPiece = 32;

  const int64_t* offsets;
  int64_t max_count;
  int64_t max_entries;
  const int64_t* offset_count = nullptr;  // On the device. If null, there are `max_count` segments.
  Verdict verdict = {};                   // If it has failed, there are none.
  const int64_t* piece_segments = nullptr;  // If known, the segment of every 32nd entry.

  __device__ __forceinline__ int64_t count() const {
    if (verdict.failed()) return 0;
    return offset_count != nullptr ? *offset_count - 1 : max_count;
  }

  // The segment that holds `entry`, among the first `segments`.
  __device__ __forceinline__ int64_t find(int64_t entry, int64_t segments) const {
    return partition_point(segments, [&](int64_t s) { return offsets[s + 1] <= entry; });
  }
};

namespace segment_detail {

inline constexpr int64_t kSmallPiece = Segments::kSmallPiece;
inline constexpr int64_t kLargePiece = kSmallPiece * kSmallPiece;

template <class Reducer, class Value, class Load>
__device__ __forceinline__ Value fold(const Reducer& reducer, Value total, int64_t first,
                                      int64_t last, const Load& load) {
  constexpr int kBatch = sizeof(Value) <= 16 ? 8 : 4;
  // Most groups of a large table have one entry.
  if (last - first == 1) return reducer.combine(total, load(first));
  for_each_loaded<kBatch>(first, last, int64_t{1}, load, [&](int64_t, const Value& next) {
    total = reducer.combine(total, next);
  });
  return total;
}

// Whole pieces of one size do not overlap, so each holds exactly one multiple of that size. The
// multiple numbers the row of this table that keeps the piece's result.
template <class Value, int64_t kSize>
struct Pieces {
  Value* results;
  int64_t columns;

  // Folds in `count` neighbouring pieces, the first of which starts at entry `first`.
  template <class Reducer>
  __device__ __forceinline__ Value add_to(const Reducer& reducer, Value total, int64_t first,
                                          int64_t count, int64_t column) const {
    const int64_t row = ceil_div(first, kSize);
    return fold(reducer, total, row, row + count,
                [&](int64_t i) { return results[i * columns + column]; });
  }

  __device__ __forceinline__ Value at(int64_t first, int64_t column) const {
    return results[ceil_div(first, kSize) * columns + column];
  }
};

template <class Reducer>
struct Plan {
  Reducer reducer;
  Segments segments;
  Divider columns;
  Pieces<typename Reducer::Value, kSmallPiece> small;
  Pieces<typename Reducer::Value, kLargePiece> large;
};

template <class Reducer, int64_t kSize, int kBlocksAtOnce>
__global__ void __launch_bounds__(kBlockSize, kBlocksAtOnce)
    fold_pieces(const __grid_constant__ Plan<Reducer> plan) {
  await_earlier_kernels();
  const auto [row, column] = plan.columns(thread_index());
  const int64_t entry = row * kSize;
  const int64_t count = plan.segments.count();
  if (count == 0 || entry >= plan.segments.offsets[count]) return;
  const int64_t* known = plan.segments.piece_segments;
  const int64_t segment =
      known != nullptr ? known[entry / kSmallPiece] : plan.segments.find(entry, count);
  const int64_t first = entry - (entry - plan.segments.offsets[segment]) % kSize;
  if (first + kSize > plan.segments.offsets[segment + 1]) return;

  const Reducer& reducer = plan.reducer;
  if constexpr (kSize == kSmallPiece) {
    const auto load = [&, column = column](int64_t i) { return reducer.load(i, column); };
    plan.small.results[thread_index()] = fold(reducer, load(first), first + 1, first + kSize, load);
  } else {
    plan.large.results[thread_index()] = plan.small.add_to(
        reducer, plan.small.at(first, column), first + kSmallPiece, kSmallPiece - 1, column);
  }
}

template <class Reducer, int kBlocksAtOnce>
__global__ void __launch_bounds__(kBlockSize, kBlocksAtOnce)
    fold_segments(const __grid_constant__ Plan<Reducer> plan) {
  await_earlier_kernels();
  const Reducer& reducer = plan.reducer;
  const int64_t items = plan.segments.count() * plan.columns.divisor();
  for (int64_t item = thread_index(); item < items; item += thread_count()) {
    const auto [segment, column] = plan.columns(item);
    const int64_t first = plan.segments.offsets[segment];
    const int64_t last = plan.segments.offsets[segment + 1];
    const int64_t length = last - first;
    auto total = reducer.start(segment, column);
    if (length >= kSmallPiece) {
      const int64_t rest = length % kLargePiece;
      total = plan.large.add_to(reducer, total, first, length / kLargePiece, column);
      total = plan.small.add_to(reducer, total, last - rest, rest / kSmallPiece, column);
    }
    total = fold(reducer, total, last - length % kSmallPiece, last,
                 [&, column = column](int64_t i) { return reducer.load(i, column); });
    reducer.finish(segment, column, total, length);
  }
}

}  // namespace segment_detail

// Calls `reducer.finish` once for each column of each segment. Scratch: a row of Values for every
// 31 entries. A reducer that spills registers names fewer blocks to a multiprocessor.
template <int kBlocksAtOnce = 3, class Reducer>
void reduce_segments(const Context& context, const Segments& segments, int64_t columns,
                     const Reducer& reducer) {
  using namespace segment_detail;
  using Value = typename Reducer::Value;
  if (columns == 0) return;
  const auto items_for = [&](int64_t size) {
    return segments.max_entries < size ? 0 : ceil_div(segments.max_entries, size) * columns;
  };
  const int64_t small = items_for(kSmallPiece);
  const int64_t large = items_for(kLargePiece);
  Value* results = context.scratch<Value>(small + large);
  const Plan<Reducer> plan = {
      reducer, segments, Divider(columns), {results, columns}, {results + small, columns}};
  launch_early(context, fold_pieces<Reducer, kSmallPiece, kBlocksAtOnce>,
               {ceil_div(small, kBlockSize)}, plan);
  launch_early(context, fold_pieces<Reducer, kLargePiece, kBlocksAtOnce>,
               {ceil_div(large, kBlockSize)}, plan);
  launch_early(context, fold_segments<Reducer, kBlocksAtOnce>,
               grid_for(context, segments.max_count * columns), plan);
}

}  // namespace oploom::cu
