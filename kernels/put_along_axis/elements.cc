// Putting values one at a time. Each cell takes its values in order, whichever thread owns it.
#include <algorithm>

#include "kernels/put_along_axis/region.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::put_along_axis {
namespace {

// Cells that span this much are mostly cache misses, which are worth sharing among threads.
constexpr int64_t kUncachedBytes = 384 << 10;

// Threads share rows of at least this size, and each own at least this many cells.
constexpr int64_t kSharedRowBytes = 32;
constexpr int64_t kLeastOwnedCells = 4096;

// Each thread finishes one block of columns after another, as a put into its packed copy.
void put_blocks(const Context& context, const Scatter& scatter, const ColumnBlocks& blocks) {
  const AlongAxis& places = scatter.places;
  const int64_t bytes = size_of(scatter.y.dtype);
  const int parts = context.parts(blocks.count(), 1);
  const bool staged = needs_sums(scatter);
  char* packed = context.scratch<char>(parts * blocks.most_cells() * bytes);
  const SumStore store(context, scatter, staged ? parts : 0, blocks.most_cells(), is_mean(scatter));
  context.parallel_for(blocks.count(), 1, [&](Range range) {
    void* cells = packed + range.part * blocks.most_cells() * bytes;
    for (int64_t number = range.begin; number < range.end; ++number) {
      const ColumnBlocks::Block block = blocks[number];
      const View<void> y = {cells, scatter.y.dtype, {places.length * block.width}, {1}};
      if (!scatter.uniform) {
        copy_matrix(element_at(scatter.arr, block.cell_origin, bytes), {places.step, 1}, cells,
                    {block.width, 1}, places.length, block.width, bytes);
      }
      const Scatter part = {block.places,      scatter.indices,
                            scatter.values,    scatter.uniform ? scatter.arr : cells,
                            scatter.uniform,   y,
                            scatter.reduce,    scatter.include_self,
                            scatter.arithmetic};
      const PlaceWalk walk(block, scatter.indices, scatter.values);
      put_region(
          part, staged ? store.set(part, range.part) : Sums(part, cells, nullptr, 0),
          [&](const auto& body) { body(0, y.size()); },
          [&](bool read_values, Visit visit) { walk.run(0, walk.tiles(), {read_values}, visit); });
      copy_matrix(cells, {block.width, 1}, element_at(scatter.y.data, block.cell_origin, bytes),
                  {places.step, 1}, places.length, block.width, bytes);
    }
  });
}

// Whether threads should each own a range of cells, though all must then read every index.
bool shares_by_cells(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  if (places.shape.product(places.axis + 1) >= 2 * kNarrowestStrip ||
      context.parts(places.size(), kPlacesPerThread) == 1) {
    return false;
  }
  const IndexSample sample = sample_indices(scatter);
  return sample.scattered && sample.span * places.step * scatter.arithmetic.bytes >= kUncachedBytes;
}

// Threads take each step together, and own strips of columns or else ranges of cells.
void put_strips(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const int64_t cells = scatter.y.size();
  const bool by_cells = shares_by_cells(context, scatter);
  const PlaceWalk walk(places, scatter.indices, scatter.values,
                       by_cells ? kPlacesPerTile : strip_width(context, places));
  // A thread that must hit most cells alone had better have them in its own cache.
  const bool hits_most =
      places.size() >= cells / kSparseCells || (needs_sums(scatter) && widens_all(scatter) &&
                                                cells * scatter.arithmetic.bytes < kUncachedBytes);
  const bool alone = walk.strips() == 1 && !by_cells && hits_most;

  const Sums sums = sums_of_all_cells(context, scatter);
  put_region(
      scatter, sums,
      [&](const auto& body) {
        context.parallel_for(cells, alone ? cells : kCellsPerThread,
                             [&](Range range) { body(range.begin, range.end); });
      },
      [&](bool read_values, Visit visit) {
        if (by_cells) {
          context.parallel_for(cells, kCellsPerThread, [&](Range range) {
            walk.run(0, walk.tiles(), {read_values, false, range.begin, range.end}, visit);
          });
        } else {
          walk.run_strips(context, {read_values}, visit);
        }
      });
}

// Each thread owns some rows of the result, and reads every index. That pays if the result is large
// or its rows are not the narrowest.
void put_narrow_rows(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const int64_t width = scatter.narrow_width;
  const int64_t cells = scatter.y.size();
  const int64_t bytes = scatter.arithmetic.bytes;
  const bool shared = cells * bytes > kUncachedBytes ||
                      (width * bytes >= kSharedRowBytes && places.count() >= 2 * kPlacesPerThread);
  const bool staged = needs_sums(scatter);
  const Sums sums = sums_of_all_cells(context, scatter);
  const PlaceWalk walk(row_places(places), scatter.indices, scatter.values);
  const int64_t pitch = places.length > 1 ? places.step : cells;  // One row may have any stride.
  const int64_t grain = shared ? std::max<int64_t>(kLeastOwnedCells / pitch, 1) : cells;
  context.parallel_for(cells / pitch, grain, [&](Range rows) {
    const Range own = {rows.begin * pitch, rows.end * pitch, rows.part};
    staged ? sums.open(own.begin, own.end) : scatter.copy(own.begin, own.end);
    walk.run(0, walk.tiles(), {}, [&](const PlaceTile& tile) { sums.take_rows(tile, width, own); });
    if (staged) sums.close(own.begin, own.end);
  });
}

}  // namespace

void put_elements(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  if (puts_narrow_rows(scatter)) {
    put_narrow_rows(context, scatter);
  } else if (const ColumnBlocks blocks(context, places, scatter.arithmetic.bytes);
             blocks.count() > 0 && !scatter.strided &&
             (rows_collide(places, scatter.arithmetic.bytes) || needs_sums(scatter)) &&
             places.size() / places.count() * places.length == scatter.y.size()) {
    put_blocks(context, scatter, blocks);
  } else if (places.axis > 0 && places.shape[0] >= context.threads() &&
             places.shape[0] * places.arr_strides[0] == scatter.y.size()) {
    put_bands(context, scatter);
  } else {
    put_strips(context, scatter);
  }
}

}  // namespace oploom::kernels::put_along_axis
