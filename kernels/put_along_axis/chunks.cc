// Putting into a few long lines, which are cut into chunks by their shape alone.
#include <algorithm>
#include <bit>

#include "kernels/common/index_check.h"
#include "kernels/put_along_axis/sums.h"

namespace oploom::kernels::put_along_axis {
namespace {

// Lines are cut only if there are few, and a chunk has this many places for each cell.
constexpr int64_t kFewLines = 8;
constexpr int64_t kPlacesPerCell = 8;
constexpr int64_t kMostChunks = 16;

// How to cut the lines, and a range of cells that holds all that are hit.
struct Chunks {
  int64_t count = 1;
  int64_t first_cell = 0;
  int64_t last_cell = 0;
};

// A float's rounding and the bits of a NaN depend on the chunks, so there threads have no say in them.
Chunks chunks_for(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const bool floats = is_float(scatter.y.dtype);
  // Partial products could overflow where the whole one does not.
  if (scatter.reduce == Reduce::kAssign || (floats && scatter.reduce == Reduce::kMul)) return {};
  if (places.size() < 2 * kPlacesPerThread || places.shape.product(0, places.axis) >= kFewLines ||
      places.shape.product(places.axis + 1) >= 2 * kNarrowestStrip) {
    return {};
  }
  const auto most_for = [&](int64_t cells) {
    return places.size() / std::max(kPlacesPerThread, kPlacesPerCell * cells);
  };
  Chunks chunks = {.last_cell = scatter.y.size()};
  // A long result may still be hit in one small part only.
  if (most_for(chunks.last_cell) < 2 && places.axis == 0 && scatter.indices.contiguous() &&
      most_for(sample_indices(scatter).span * places.step) >= 2) {
    const IndexBounds bounds = index_bounds(context, scatter.indices);
    if (bounds.min < 0 || bounds.max >= places.length) return {};
    chunks.first_cell = bounds.min * places.step;
    chunks.last_cell = (bounds.max + 1) * places.step;
  }
  const int64_t most = most_for(chunks.last_cell - chunks.first_cell);
  chunks.count =
      floats
          ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(most, kMostChunks))))
          : std::min<int64_t>(most, context.threads());
  return chunks;
}

}  // namespace

// Each chunk has accumulators of its own, which are then combined in order.
bool put_chunks(const Context& context, const Scatter& scatter) {
  const Chunks chunks = chunks_for(context, scatter);
  if (chunks.count <= 1) return false;
  const int64_t width = scatter.narrow_width;
  const PlaceWalk walk(width > 0 ? row_places(scatter.places) : scatter.places, scatter.indices,
                       scatter.values);
  const int64_t cells = chunks.last_cell - chunks.first_cell;
  const SumStore store(context, scatter, chunks.count + 1, cells,
                       is_mean(scatter) || !scatter.include_self);
  const auto sums_of = [&](int64_t chunk) { return store.set(scatter, chunk, chunks.first_cell); };
  context.parallel_for(chunks.count, 1, [&](Range range) {
    for (int64_t chunk = range.begin; chunk < range.end; ++chunk) {
      const Sums sums = sums_of(chunk);
      sums.clear(chunks.first_cell, chunks.last_cell);
      const int64_t first = walk.depth() * chunk / chunks.count;
      const int64_t last = walk.depth() * (chunk + 1) / chunks.count;
      for (int64_t strip = 0; strip < walk.tiles(); strip += walk.depth()) {
        walk.run(
            strip + first, strip + last, {.read_values = width == 0}, [&](const PlaceTile& tile) {
              width > 0 ? sums.take_rows(tile, width, {0, scatter.y.size(), 0}) : sums.take(tile);
            });
      }
    }
  });

  if (cells < scatter.y.size()) {
    context.parallel_for(scatter.y.size(), kCellsPerThread,
                         [&](Range range) { scatter.copy(range.begin, range.end); });
  }
  const Sums values = sums_of(0);
  const Sums total = sums_of(chunks.count);
  context.parallel_for(cells, kCellsPerThread / chunks.count, [&](Range range) {
    const int64_t first = chunks.first_cell + range.begin;
    const int64_t last = chunks.first_cell + range.end;
    for (int64_t chunk = 1; chunk < chunks.count; ++chunk) values.take(sums_of(chunk), first, last);
    total.open(first, last);
    for (int64_t cell = first; !scatter.include_self && cell < last; ++cell) {
      if (values.hits(cell) > 0) total.clear(cell, cell + 1);
    }
    total.take(values, first, last);
    total.close(first, last);
  });
  return true;
}

}  // namespace oploom::kernels::put_along_axis
