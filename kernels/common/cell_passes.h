// Passes over the cells and the places of a put on the CPU, with a State for each cell.
//
//   CellPasses<double>::run(context, places, indices, values, cells, [&](const auto& passes) {
//     passes.for_cells([&](int64_t first, int64_t last, double* states) { ... });
//     passes.for_tiles([&](const PlaceTile& tile, double* states) { ... states[tile.cells[i]] ... });
//   });
#pragma once

#include <algorithm>

#include "kernels/common/place_walk.h"

namespace oploom::kernels {

template <class State>
class CellPasses {
 public:
  // Calls `body` for each band of the first axis, whose states then stay in cache, or else once for
  // all cells. Both `values` and the array of `cells` cells are contiguous.
  static void run(const Context& context, const AlongAxis& places, const View<const void>& indices,
                  const View<const void>& values, int64_t cells,
                  FunctionRef<void(const CellPasses&)> body) {
    if (places.size() == 0)
      return body({&context, nullptr, {}, {0, cells, 0}, context.scratch<State>(cells)});
    if (places.length == 0) throw_bad_index(indices, 0, 0);
    const int64_t rows = places.shape[0];
    const int64_t row_cells = places.arr_strides[0];
    if (places.axis == 0 || rows < context.threads() || rows * row_cells != cells) {
      const PlaceWalk walk(places, indices, values, strip_width(context, places));
      return body({&context, &walk, {}, {0, cells, 0}, context.scratch<State>(cells)});
    }
    const int64_t row_places = places.shape.product(1);
    const PlaceWalk walk(places, indices, values,
                         row_places * std::max<int64_t>(kBandCells / row_cells, 1));
    const int64_t bands = ceil_div(rows, walk.band_extent());
    const int64_t band_tiles = walk.tiles() / bands;
    const int64_t band_cells = walk.band_extent() * row_cells;
    const int64_t grain = kPlacesPerThread / (walk.band_extent() * row_places + band_cells);
    const int64_t room = band_cells + kStatesApart;
    State* states = context.scratch<State>(context.parts(bands, grain) * room);
    context.parallel_for(bands, grain, [&](Range range) {
      for (int64_t band = range.begin; band < range.end; ++band) {
        body({nullptr,
              &walk,
              {band * band_tiles, (band + 1) * band_tiles, 0},
              {band * band_cells, std::min((band + 1) * band_cells, cells), 0},
              states + range.part * room});
      }
    });
  }

  // `states` starts at the cell `first`.
  void for_cells(FunctionRef<void(int64_t first, int64_t last, State* states)> visit) const {
    if (team_ == nullptr) return visit(cells_.begin, cells_.end, states_);
    team_->parallel_for(cells_.end, 2 * kPlacesPerThread,
                        [&](Range range) { visit(range.begin, range.end, states_ + range.begin); });
  }

  // `states` starts at the tile's `cell_origin`. A cell's places come in order.
  template <class Visit>
  void for_tiles(const Visit& visit) const {
    if (walk_ == nullptr) return;
    const auto with_states = [&](const PlaceTile& tile) {
      visit(tile, states_ + (tile.cell_origin - cells_.begin));
    };
    team_ != nullptr ? walk_->run_strips(*team_, {}, with_states)
                     : walk_->run(tiles_.begin, tiles_.end, {}, with_states);
  }

 private:
  static constexpr int64_t kBandCells = 2048;

  // Threads' states lie this far apart, or their prefetchers would take each other's lines.
  static constexpr int64_t kStatesApart = 512;

  CellPasses(const Context* team, const PlaceWalk* walk, Range tiles, Range cells, State* states)
      : team_(team), walk_(walk), tiles_(tiles), cells_(cells), states_(states) {}

  const Context* team_;    // Null within a band.
  const PlaceWalk* walk_;  // Null if there are no places.
  Range tiles_;
  Range cells_;
  State* states_;
};

// `values` stretched to the shape of the contiguous `room`, which holds them if need be.
template <class T>
const T* laid_out(const Context& context, const View<const T>& values, const View<T>& room) {
  if (values.size() == room.size() && values.contiguous()) return values.data;
  context.copy(values.template as<const void>().broadcast_to(room.shape), room.template as<void>());
  return room.data;
}

}  // namespace oploom::kernels
