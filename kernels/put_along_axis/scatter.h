// The ways in which the CPU puts values.
#pragma once

#include <algorithm>

#include "kernels/common/along_axis.h"
#include "kernels/common/streaming.h"
#include "kernels/put_along_axis/arithmetic.h"

namespace oploom::kernels::put_along_axis {

// A call with at least one place. The indices may still be out of range.
struct Scatter {
  const AlongAxis& places;  // Laid out over `y`.
  const View<const void>& indices;
  const View<const void>& values;
  const void* arr;  // Contiguous, and perhaps `y` itself. If `uniform`, one value for every cell.
  bool uniform;
  const View<void>& y;
  Reduce reduce;
  bool include_self;
  Arithmetic arithmetic;

  // The width, if the places are rows that need neither grouping nor counting, or else 0.
  int64_t narrow_width = 0;

  // Whether the target is a view, and `y` only the cells that it lies among.
  bool strided = false;

  // Writes cells [first, last) of `arr` to `to`.
  void read(int64_t first, int64_t last, void* to) const;

  // Makes cells [first, last) of `y` those of `arr`.
  void copy(int64_t first, int64_t last) const;

  // The same through a writer that has come to `first`.
  void copy(int64_t first, int64_t last, ResultWriter& writer) const;

  bool is_large() const { return y.size() * size_of(y.dtype) >= kStreamedBytes; }

  // A uniform `arr` leaves twice the room in the cache.
  bool streams() const {
    return arr != y.data && y.size() * size_of(y.dtype) >= (uniform ? 2 : 1) * kStreamedBytes;
  }

  // Where the old values of cells [first, last) can be read, which may mean copying them to `y`.
  const void* old(int64_t first, int64_t last) const;
};

// With more cells than this for each place, they count as sparsely hit.
inline constexpr int64_t kSparseCells = 8;

// Whether one value goes to every place.
inline bool is_scalar(const AlongAxis& places) {
  return std::ranges::all_of(places.value_strides, [](int64_t stride) { return stride == 0; });
}

inline bool is_mean(const Scatter& scatter) { return scatter.reduce == Reduce::kMean; }

// Whether the result cannot be its own accumulator.
inline bool needs_sums(const Scatter& scatter) {
  return is_mean(scatter) || scatter.arithmetic.dtype != scatter.y.dtype;
}

// Whether to put narrow rows straight into accumulators for all the cells. Grouping rounds differently,
// so this must not depend on whether the call is in place.
inline bool puts_narrow_rows(const Scatter& scatter) {
  const bool dense = scatter.places.size() >= scatter.y.size() / (2 * kSparseCells);
  return scatter.narrow_width > 0 && (dense || !needs_sums(scatter));
}

// What a few pairs of neighbours, evenly spaced along the first line, say about the indices.
struct IndexSample {
  int64_t span;    // From the lowest to the highest.
  bool scattered;  // Whether most neighbours are far apart.
  bool ascending;  // Whether most pairs are beyond all before them.
};

IndexSample sample_indices(const Scatter& scatter);

// These return false if they do not suit the call. They are for an index that stands for a wide
// row, for many lines that share their indices, for a few long lines with many places a cell, and
// for indices that mostly ascend.
bool put_rows(const Context& context, const Scatter& scatter);
bool put_abreast(const Context& context, const Scatter& scatter);
bool put_chunks(const Context& context, const Scatter& scatter);
bool put_ordered(const Context& context, const Scatter& scatter);

// Part of `put_rows`: the assignments that need no grouping.
bool assign_rows(const Context& context, const Scatter& scatter);

// One value at a time, which suits any call. It uses `put_bands` where that applies.
void put_elements(const Context& context, const Scatter& scatter);
void put_bands(const Context& context, const Scatter& scatter);

}  // namespace oploom::kernels::put_along_axis
