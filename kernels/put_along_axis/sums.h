// The accumulators of a put that goes one value at a time.
#pragma once

#include "kernels/common/convert.h"
#include "kernels/common/list_within.h"
#include "kernels/common/place_walk.h"
#include "kernels/put_along_axis/scatter.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::put_along_axis {

inline constexpr int64_t kCellsPerThread = 32768;

// Accumulators for the cells from `origin` on, and how many values each has taken, if that matters.
class Sums {
 public:
  Sums(const Scatter& scatter, void* sums, int64_t* hits, int64_t origin)
      : scatter_(scatter),
        y_(scatter.y),
        arithmetic_(scatter.arithmetic),
        sums_(sums),
        hits_(hits),
        origin_(origin) {}

  // Starts cells from their old values, and ends them by writing their results.
  void open(int64_t first, int64_t last) const {
    convert_run(scatter_.old(first, last), y_.dtype, sum_at(first), arithmetic_.dtype,
                last - first);
    set_hits(first, last, 1);
  }

  void close(int64_t first, int64_t last) const {
    if (arithmetic_.divide != nullptr) {
      arithmetic_.divide(sum_at(first), hits_at(first), last - first);
    }
    convert_run(sum_at(first), arithmetic_.dtype, y_at(first), y_.dtype, last - first);
  }

  // The same for the cells of one tile. Doing either twice does no harm.
  void open(const PlaceTile& tile) const {
    Buffer narrow;
    Buffer wide;
    gather_elements(y_at(tile.cell_origin), tile.cells, tile.size, size_of(y_.dtype), narrow);
    convert_run(narrow, y_.dtype, wide, arithmetic_.dtype, tile.size);
    scatter_elements(sum_at(tile.cell_origin), tile, wide, arithmetic_.bytes);
    set_hits(tile, 1);
  }

  void close(const PlaceTile& tile) const {
    Buffer narrow;
    Buffer wide;
    gather_elements(sum_at(tile.cell_origin), tile.cells, tile.size, arithmetic_.bytes, wide);
    if (arithmetic_.divide != nullptr) {
      Buffer hits;
      gather_elements(hits_at(tile.cell_origin), tile.cells, tile.size, sizeof(int64_t), hits);
      arithmetic_.divide(wide, hits, tile.size);
    }
    convert_run(wide, arithmetic_.dtype, narrow, y_.dtype, tile.size);
    scatter_elements(y_at(tile.cell_origin), tile, narrow, size_of(y_.dtype));
  }

  // Makes cells forget what they hold.
  void clear(const PlaceTile& tile) const {
    fill_elements(sum_at(tile.cell_origin), tile.cells, arithmetic_.identity, tile.size,
                  arithmetic_.bytes);
    set_hits(tile, 0);
  }

  void clear(int64_t first, int64_t last) const {
    fill_run(sum_at(first), arithmetic_.identity, last - first, arithmetic_.bytes);
    set_hits(first, last, 0);
  }

  void take(const PlaceTile& tile) const {
    Buffer wide;
    const bool widen = arithmetic_.dtype != y_.dtype;
    if (widen) convert_run(tile.values, y_.dtype, wide, arithmetic_.dtype, tile.size);
    arithmetic_.scatter(sum_at(tile.cell_origin), tile, widen ? wide : tile.values);
    if (hits_ == nullptr) return;
    int64_t* hits = hits_at(tile.cell_origin);
    const int64_t* cells = tile.cells;
    const int64_t size = tile.size;
    if (cells[0] == cells[size - 1] && is_one_cell(tile)) {
      hits[cells[0]] += size;
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < size; ++i) ++hits[cells[i]];
    }
  }

  // The same for a tile of narrow rows. It leaves out those that do not go to `cells`.
  void take_rows(const PlaceTile& tile, int64_t width, Range cells) const {
    static_assert(kPlacesPerTile <= kMostListed);
    const bool widen = arithmetic_.dtype != y_.dtype;
    const MatrixStrides strides = {scatter_.places.value_strides[0],
                                   scatter_.places.value_strides[1]};
    const bool pack = strides.row != width || strides.column != 1;
    const int64_t step = widen || pack ? kPlacesPerTile / width : tile.size;
    for (int64_t first = 0; first < tile.size; first += step) {
      Buffer wide;
      Buffer packed;
      int16_t kept[kPlacesPerTile];
      const int64_t count = std::min(step, tile.size - first);
      const void* values = element_at(scatter_.values.data, tile.value_origin + first * strides.row,
                                      size_of(y_.dtype));
      if (pack) {
        const bool scalar = strides.row == 0 && strides.column == 0;
        scalar ? fill_run(packed, values, count * width, size_of(y_.dtype))
               : copy_matrix(values, strides, packed, {width, 1}, count, width, size_of(y_.dtype));
        values = packed;
      }
      if (widen) convert_run(values, y_.dtype, wide, arithmetic_.dtype, count * width);
      const auto rows = cells.end - cells.begin < y_.size()
                            ? list_within(tile.cells + first, count, cells, kept)
                            : list_all(count);
      arithmetic_.scatter_rows(sum_at(tile.cell_origin), tile.cells + first, widen ? wide : values,
                               rows, width);
    }
  }

  void take(const Sums& other, int64_t first, int64_t last) const {
    arithmetic_.combine(sum_at(first), other.sum_at(first), last - first);
    if (hits_ == nullptr) return;
    for (int64_t cell = first; cell < last; ++cell) *hits_at(cell) += *other.hits_at(cell);
  }

  int64_t hits(int64_t cell) const { return *hits_at(cell); }

 private:
  using Buffer = int64_t[kPlacesPerTile];

  void* y_at(int64_t cell) const { return element_at(y_.data, cell, size_of(y_.dtype)); }
  void* sum_at(int64_t cell) const { return element_at(sums_, cell - origin_, arithmetic_.bytes); }
  int64_t* hits_at(int64_t cell) const { return hits_ + (cell - origin_); }

  void set_hits(const PlaceTile& tile, int64_t hits) const {
    if (hits_ == nullptr) return;
    fill_elements(hits_at(tile.cell_origin), tile.cells, &hits, tile.size, sizeof(hits));
  }

  void set_hits(int64_t first, int64_t last, int64_t hits) const {
    if (hits_ != nullptr) fill_run(hits_at(first), &hits, last - first, sizeof(hits));
  }

  const Scatter& scatter_;
  const View<void>& y_;
  const Arithmetic& arithmetic_;
  void* sums_;
  int64_t* hits_;
  int64_t origin_;
};

// Scratch memory for several sets of accumulators.
class SumStore {
 public:
  SumStore(const Context& context, const Scatter& scatter, int64_t sets, int64_t cells,
           bool counted)
      : stride_(cells / 64 * 64 + kCellsApart),
        sums_(context.scratch<char>(sets * stride_ * scatter.arithmetic.bytes)),
        hits_(counted ? context.scratch<int64_t>(sets * stride_) : nullptr) {}

  void* data(const Scatter& scatter, int64_t number) const {
    return element_at(sums_, number * stride_, scatter.arithmetic.bytes);
  }

  Sums set(const Scatter& scatter, int64_t number, int64_t origin = 0) const {
    return {scatter, data(scatter, number), hits_ != nullptr ? hits_ + number * stride_ : nullptr,
            origin};
  }

 private:
  // Threads' accumulators lie this far apart, or their prefetchers would take each other's lines.
  static constexpr int64_t kCellsApart = 1088;

  int64_t stride_;
  void* sums_;
  int64_t* hits_;
};

// One set for the whole result, which is the result itself where that serves.
inline Sums sums_of_all_cells(const Context& context, const Scatter& scatter) {
  if (!needs_sums(scatter)) return {scatter, scatter.y.data, nullptr, 0};
  return SumStore(context, scatter, 1, scatter.y.size(), is_mean(scatter)).set(scatter, 0);
}

}  // namespace oploom::kernels::put_along_axis
