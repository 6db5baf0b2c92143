// Cuts a take along contiguous lines or columns into runs, which need no offsets worked out first.
#include <algorithm>
#include <atomic>

#include "kernels/common/index_span.h"
#include "kernels/take_along_axis/take.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::take_along_axis {
namespace {

// Shorter runs, and slabs with fewer places, are better taken many to a tile.
constexpr int64_t kShortestRun = 4;
constexpr int64_t kSmallestSlab = 48;

// A strip of columns should fit the first-level cache, and must fit the second.
constexpr int64_t kStripBytes = 32 << 10;
constexpr int64_t kLargestStripBytes = 1 << 20;
constexpr int64_t kWideStrip = 256;

// A strip is worth packing if it has a place for every so many cells.
constexpr int64_t kCellsPerPlace = 2;

// Long columns that stay in cache together gain nothing from narrow strips.
constexpr int64_t kCachedBytes = 3 << 20;
constexpr int64_t kWidestStrip = 1024;

// Shares [0, count) among threads, and returns whether `body(range, arr, indices, y)` held for all.
template <class Body>
bool all_shares(const Context& context, const Take& take, int64_t count, int64_t grain,
                const Body& body) {
  std::atomic<bool> taken = true;
  visit_size(size_of(take.y.dtype), [&]<class T>(T) {
    IndexSpan(take.indices).visit([&](const auto* indices) {
      context.parallel_for(count, grain, [&](Range range) {
        if (!body(range, static_cast<const T*>(take.arr.data), indices,
                  static_cast<T*>(take.y.data))) {
          taken = false;
        }
      });
    });
  });
  return taken;
}

}  // namespace

bool take_lines(const Context& context, const Take& take) {
  const AlongAxis& places = take.places;
  const int64_t count = places.count();
  if (places.axis > 1 || places.axis + 1 != places.shape.size() || places.step != 1 ||
      places.index_strides.back() != 1 || (count < kShortestRun && places.size() > kNarrowStrip)) {
    return false;
  }
  const RunTaker taker = line_taker(take);
  const auto take_share = [&](Range range, const auto* arr, const auto* indices, auto* y) {
    // The end of a line, whole lines, and the start of one.
    for (int64_t first = range.begin; first < range.end;) {
      const int64_t line = first / count;
      const int64_t column = first % count;
      const int64_t size = std::min(count - column, range.end - first);
      const Runs runs = {size == count ? (range.end - first) / count : 1, size,
                         places.arr_strides[0], places.index_strides[0], count};
      if (!taker(arr + line * runs.cell_pitch, places.length, 1,
                 indices + line * runs.index_pitch + column, y + first, runs)) {
        return false;
      }
      first += runs.runs * size;
    }
    return true;
  };
  return all_shares(context, take, places.size(), kPlacesPerThread, take_share);
}

bool take_columns(const Context& context, const Take& take) {
  const AlongAxis& places = take.places;
  const int64_t bytes = size_of(take.y.dtype);
  const int64_t count = places.count();
  const int64_t columns = places.shape.back();
  const int64_t column_bytes = std::max<int64_t>(places.length, 1) * bytes;
  const bool dense = kCellsPerPlace * count >= places.length;
  const bool strided = places.arr_strides.back() != 1;
  if (places.axis > 1 || places.axis + 2 != places.shape.size() || columns < kShortestRun ||
      count * columns < kSmallestSlab || (strided && !dense) || places.index_strides.back() != 1 ||
      ((strided || columns > kNarrowStrip) && column_bytes * kNarrowStrip > kLargestStripBytes)) {
    return false;
  }

  const bool cached = column_bytes * columns <= kCachedBytes;
  const bool collides = rows_collide(places, bytes);
  const int64_t widest =
      collides || strided || !cached || column_bytes * kNarrowStrip <= kStripBytes
          ? std::clamp(kStripBytes / column_bytes, kNarrowStrip, kWideStrip)
          : kWidestStrip;
  const int64_t width = round_up(ceil_div(columns, ceil_div(columns, widest)), 16);
  const int64_t strips = ceil_div(columns, width);
  const int64_t rows = places.size() / columns * strips;
  const int64_t grain = kPlacesPerThread / std::min(width, columns);

  const RunTaker picker = row_picker(take);
  const RunTaker taker = picker != nullptr ? picker : column_taker(take);
  const bool packs = strided || (picker == nullptr && dense && strips > 1 &&
                                 (collides || !cached) && column_bytes * width > kStripBytes / 8);
  char* store =
      context.scratch<char>(packs ? context.parts(rows, grain) * column_bytes * width : 0);
  const auto take_share = [&]<class T>(Range range, const T* arr, const auto* indices, T* y) {
    for (int64_t first = range.begin; first < range.end;) {
      const int64_t slab = first / count / strips;
      const int64_t column = first / count % strips * width;
      const int64_t row = first % count;
      const Runs runs = {std::min(count - row, range.end - first),
                         std::min(width, columns - column), 0, places.index_strides[places.axis],
                         columns};
      const T* cells = arr + slab * places.arr_strides[0] + column * places.arr_strides.back();
      if (packs) {
        T* packed = reinterpret_cast<T*>(store) + range.part * places.length * width;
        copy_matrix(cells, {places.step, places.arr_strides.back()}, packed, {width, 1},
                    places.length, runs.count, bytes);
        cells = packed;
      }
      const int64_t step = packs ? width : places.step;
      const auto* own = indices + slab * places.index_strides[0] + row * runs.index_pitch + column;
      T* to = y + (slab * count + row) * columns + column;
      if (!taker(cells, places.length, step, own, to, runs)) return false;
      first += runs.runs;
    }
    return true;
  };
  return all_shares(context, take, rows, grain, take_share);
}

}  // namespace oploom::kernels::take_along_axis
