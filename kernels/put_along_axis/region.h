// The steps of a put that goes one value at a time, for the cells that one thread owns.
#pragma once

#include "kernels/put_along_axis/sums.h"

namespace oploom::kernels::put_along_axis {

// Whether to widen every cell, or only those that are hit. That is cheap unless it means dividing,
// and cheaper still in place of a copy.
inline bool widens_all(const Scatter& scatter) {
  const int64_t cheapness = is_mean(scatter) ? 1 : scatter.arr == scatter.y.data ? 2 : 4;
  return scatter.places.size() >= scatter.y.size() / (cheapness * kSparseCells);
}

using Visit = FunctionRef<void(const PlaceTile&)>;

// Computes some of the result. `for_cells(body)` must give `body` each of those cells once, in
// ranges, and `for_tiles(read_values, visit)` must give `visit` their places, in order.
template <class ForCells, class ForTiles>
void put_region(const Scatter& scatter, const Sums& sums, const ForCells& for_cells,
                const ForTiles& for_tiles) {
  const bool staged = needs_sums(scatter);
  const bool dense = staged && widens_all(scatter);
  if (dense) {
    for_cells([&](int64_t first, int64_t last) { sums.open(first, last); });
  } else if (scatter.arr != scatter.y.data) {
    for_cells([&](int64_t first, int64_t last) { scatter.copy(first, last); });
  }
  if (!scatter.include_self) {
    for_tiles(false, [&](const PlaceTile& tile) { sums.clear(tile); });
  } else if (staged && !dense) {
    for_tiles(false, [&](const PlaceTile& tile) { sums.open(tile); });
  }
  for_tiles(true, [&](const PlaceTile& tile) { sums.take(tile); });
  if (dense) {
    for_cells([&](int64_t first, int64_t last) { sums.close(first, last); });
  } else if (staged) {
    for_tiles(false, [&](const PlaceTile& tile) { sums.close(tile); });
  }
}

}  // namespace oploom::kernels::put_along_axis
