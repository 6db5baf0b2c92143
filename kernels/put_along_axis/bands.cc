// Putting along a later axis. Each thread finishes one band of the result's first axis after another.
#include <algorithm>

#include "kernels/put_along_axis/region.h"

namespace oploom::kernels::put_along_axis {
namespace {

// A band of the result stays in cache between its copy and its updates.
constexpr int64_t kBandBytes = 64 << 10;
constexpr int64_t kSmallBandBytes = 8 << 10;
constexpr int64_t kLargestStreamedBand = 1 << 20;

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

}  // namespace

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

}  // namespace oploom::kernels::put_along_axis
