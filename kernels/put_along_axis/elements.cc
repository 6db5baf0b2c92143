// Putting values one at a time. Each cell takes its values in order, whichever thread owns it.
#include <algorithm>

#include "kernels/put_along_axis/region.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::put_along_axis {
namespace {

// A band of the result stays in cache between its copy and its updates.
constexpr int64_t kBandBytes = 64 << 10;
constexpr int64_t kSmallBandBytes = 8 << 10;
constexpr int64_t kLargestStreamedBand = 1 << 20;

// Cells that span this much are mostly cache misses, which are worth sharing among threads.
constexpr int64_t kUncachedBytes = 384 << 10;

// Threads share rows of at least this size, and each own at least this many cells.
constexpr int64_t kSharedRowBytes = 32;
constexpr int64_t kLeastOwnedCells = 4096;

// Writes cells [first, last) from `band`, and fills it with those of `arr` from `last` up to `end`.
void exchange_band(const Scatter& scatter, void* band, int64_t first, int64_t last, int64_t end,
                   ResultWriter& writer) {
  const int64_t bytes = size_of(scatter.y.dtype);
  const int64_t most = kStreamedPiece / bytes;
  for (int64_t done = 0; done < last - first; done += most) {
    void* piece = element_at(band, done, bytes);
    if (!scatter.uniform) prefetch_lines(scatter.arr, (last + done + most) * bytes, kStreamedPiece);
    writer.copy(piece, std::min(most, last - first - done) * bytes);
    if (last + done < end) scatter.read(last + done, std::min(last + done + most, end), piece);
  }
}

// Each thread finishes one band of the result's first axis after another.
void put_bands(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const int64_t rows = places.shape[0];
  const int64_t row_cells = places.arr_strides[0];
  const int64_t row_places = places.shape.product(1);
  const bool touches_all = scatter.arr != scatter.y.data || needs_sums(scatter);
  const int64_t cached_rows = kBandBytes / (row_cells * scatter.arithmetic.bytes);
  const int64_t most_rows = std::min(touches_all ? cached_rows : rows, rows / context.threads());
  const bool small = places.size() <= kPlacesPerTile && scatter.y.size() <= kCellsPerThread;
  const PlaceWalk walk(places, scatter.indices, scatter.values,
                       row_places * (small ? rows : std::max<int64_t>(most_rows, 1)));

  // The walk's own bands may be so small that they are better taken several at a time.
  const int64_t walk_bands = ceil_div(rows, walk.band_extent());
  const int64_t joined = std::clamp<int64_t>(
      kSmallBandBytes / (walk.band_extent() * row_cells * scatter.arithmetic.bytes), 1,
      std::max<int64_t>(walk_bands / (8 * context.threads()), 1));
  const int64_t band_rows = joined * walk.band_extent();
  const int64_t bands = ceil_div(rows, band_rows);
  const int64_t band_tiles = walk.tiles() / walk_bands * joined;
  const int64_t band_cells = band_rows * row_cells;
  const int64_t work = band_rows * row_places +
                       (touches_all ? band_cells / (kCellsPerThread / kPlacesPerThread) : 0);
  const int64_t grain = kPlacesPerThread / work;
  const bool staged = needs_sums(scatter);
  const int64_t bytes = size_of(scatter.y.dtype);
  const bool streams = scatter.streams() && !staged && band_cells * bytes <= kLargestStreamedBand;
  const SumStore store(context, scatter, staged || streams ? context.parts(bands, grain) : 0,
                       band_cells, is_mean(scatter));
  // With no copy to bring them from memory, lines that are all hit at random are fetched in order.
  const bool fetches = !touches_all && scatter.is_large() &&
                       row_places * kCacheLine >= 2 * row_cells * bytes &&
                       band_cells * bytes <= kBandBytes;
  const auto start_of = [&](int64_t band) { return std::min(band * band_cells, rows * row_cells); };
  context.parallel_for(bands, grain, [&](Range range) {
    PlaceMemo memo;
    void* own = streams ? store.data(scatter, range.part) : nullptr;
    ResultWriter writer(element_at(scatter.y.data, start_of(range.begin), bytes), streams);
    if (streams) scatter.read(start_of(range.begin), start_of(range.begin + 1), own);
    for (int64_t band = range.begin; band < range.end; ++band) {
      const int64_t first = start_of(band);
      const int64_t last = start_of(band + 1);
      if (fetches) prefetch_lines(scatter.y.data, last * bytes, band_cells * bytes);
      put_region(
          scatter,
          staged || streams ? store.set(scatter, range.part, first)
                            : Sums(scatter, scatter.y.data, nullptr, 0),
          [&](const auto& body) {
            if (!streams) body(first, last);
          },
          [&](bool read_values, Visit visit) {
            walk.run(band * band_tiles, std::min((band + 1) * band_tiles, walk.tiles()),
                     {read_values}, visit, memo);
          });
      if (streams)
        exchange_band(scatter, own, first, last, start_of(std::min(band + 2, range.end)), writer);
    }
  });
}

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
  const bool alone = walk.strips() == 1 && !by_cells && places.size() >= cells / kSparseCells;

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
