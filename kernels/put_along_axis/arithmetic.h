// The CPU loops of a reduction, chosen once for a dtype so that their callers need no templates.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/common/place_walk.h"
#include "oploom/kernels/put_along_axis.h"

namespace oploom::kernels::put_along_axis {

inline constexpr int64_t kAbreastBytes = 64;

// Narrower rows never repay grouping by where they go.
inline constexpr int64_t kNarrowestRow = 16;

// How far ahead rows are fetched, and how much of each.
inline constexpr int64_t kRowsAhead = 32;
inline constexpr int64_t kPrefetchedBytes = 512;

// "Sums" are accumulators of `dtype`, whichever the reduction. `assign` has the scatters alone.
struct Arithmetic {
  DType dtype;
  int64_t bytes;
  const void* identity;

  // Combines `values[i]` into `sums[tile.cells[i]]`, in order.
  void (*scatter)(void* sums, const PlaceTile& tile, const void* values);

  // The same for `count` values and sums that are each kAbreastBytes of neighbours.
  void (*scatter_abreast)(void* sums, const int64_t* cells, const void* values, int64_t count);

  // The same for some `rows` of the values, which like their sums are each `width` neighbours.
  void (*scatter_rows)(void* sums, const int64_t* cells, const void* values,
                       std::span<const int16_t> rows, int64_t width);

  // Combines `values[i]` into `sums[i]`. The two do not overlap.
  void (*combine)(void* sums, const void* values, int64_t count);

  // The same for each of `rows` runs of `values`, which start at `starts[j] * stride`. Meanwhile it
  // fetches the runs that `starts` names kRowsAhead later, of the `known` that it has.
  void (*combine_rows)(void* sums, const void* values, const int64_t* starts, int64_t stride,
                       int64_t rows, int64_t known, int64_t count);

  // Writes to `result` what a few runs give, combined in order and divided by `divisor`. They and it
  // have the result's dtype, and the first may be the same memory. Null for the mean of integers.
  void (*fold_runs)(void* result, std::span<const void* const> runs, int64_t count,
                    int64_t divisor);

  // Turns `sums[i]` into the mean of `hits[i]` values. Null for other reductions.
  void (*divide)(void* sums, const int64_t* hits, int64_t count);
};

Arithmetic arithmetic_for(DType dtype, Reduce reduce);

// Whether all of the tile's places name the same cell.
bool is_one_cell(const PlaceTile& tile);

// `target[tile.cells[i]] = values[i]`, in order, for elements of `bytes` bytes.
void scatter_elements(void* target, const PlaceTile& tile, const void* values, int64_t bytes);

// Sets `target[cells[i]]`, or `count` neighbours, to the element of `bytes` bytes at `value`.
void fill_elements(void* target, const int64_t* cells, const void* value, int64_t count,
                   int64_t bytes);
void fill_run(void* target, const void* value, int64_t count, int64_t bytes);

inline void* element_at(void* data, int64_t offset, int64_t bytes) {
  return static_cast<char*>(data) + offset * bytes;
}
inline const void* element_at(const void* data, int64_t offset, int64_t bytes) {
  return static_cast<const char*>(data) + offset * bytes;
}

}  // namespace oploom::kernels::put_along_axis
