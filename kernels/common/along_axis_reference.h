// The obvious way from a place of a put to its cell, for reference loops.
#pragma once

#include <utility>

#include "kernels/common/along_axis.h"

namespace oploom::kernels {

// The row-major position in `cells` that `indices`, stretched to `places`, names at position `place`.
inline int64_t reference_cell(const Dims& cells, const View<const void>& indices,
                              const Dims& places, int axis, int64_t place) {
  const Dims shape = places.empty() ? Dims{1} : places;
  const Dims cell_shape = cells.empty() ? Dims{1} : cells;
  const int64_t length = cell_shape[axis];
  const int64_t given =
      index_at(indices, offset_of(place, shape, indices.broadcast_to(shape).strides));
  const int64_t index = wrap_index(given, length, length);
  if (index < 0) throw_bad_index(indices, length, length);
  Dims line_strides = contiguous_strides(cell_shape);
  const int64_t step = std::exchange(line_strides[axis], 0);
  return offset_of(place, shape, line_strides) + index * step;
}

}  // namespace oploom::kernels
