// Loops that read each index once, and check it on the way. They are scalar because they then take
// about a cycle an element, which vector gathers do not reach.
#include <algorithm>
#include <atomic>

#include "kernels/common/index_span.h"
#include "kernels/common/prefetch.h"
#include "kernels/take_along_axis/take.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::take_along_axis {
namespace {

// Shorter runs are better taken many to a tile.
constexpr int64_t kShortestLine = 8;
constexpr int64_t kFewestColumns = 24;

// A strip of columns should fit the first-level cache, and must fit the second.
constexpr int64_t kStripBytes = 32 << 10;
constexpr int64_t kLargestStripBytes = 1 << 20;
constexpr int64_t kNarrowStrip = 64;
constexpr int64_t kWideStrip = 256;
constexpr int64_t kRunsAhead = 4;

// A strip is worth packing if it has a place for every so many cells.
constexpr int64_t kCellsPerPlace = 2;

// Long columns that stay in cache together gain nothing from narrow strips.
constexpr int64_t kCachedBytes = 3 << 20;
constexpr int64_t kWidestStrip = 1024;

// Takes `count` elements. In a line they all start from `cells`; in columns each from the next.
template <bool kColumns, class T, class I>
[[gnu::always_inline]] inline bool take_run(const T* cells, uint64_t length, int64_t step,
                                            const I* indices, int64_t count, T* y) {
  // The pointers move, so that each element's offsets from them are constants.
  const auto take_some = [&]<int kSize>(std::integral_constant<int, kSize>) {
#pragma GCC unroll 8
    for (int i = 0; i < kSize; ++i) {
      const auto index = static_cast<uint64_t>(int64_t{indices[i]});
      if (index >= length) [[unlikely]] {
        return false;
      }
      y[i] = kColumns ? cells[static_cast<int64_t>(index) * step + i] : cells[index];
    }
    cells += kColumns ? kSize : 0;
    indices += kSize;
    y += kSize;
    return true;
  };
  for (; count >= 8; count -= 8) {
    if (!take_some(std::integral_constant<int, 8>())) return false;
  }
  for (; count > 0; --count) {
    if (!take_some(std::integral_constant<int, 1>())) return false;
  }
  return true;
}

template <bool kColumns, class T, class I>
[[gnu::noinline]] bool take_runs(const T* cells, int64_t length, int64_t step, const I* indices,
                                 T* y, const Runs runs) {
  // The hardware does not follow the indices of a narrow strip.
  const bool fetches = kColumns && runs.count < runs.index_pitch && runs.count <= kNarrowStrip;
  for (int64_t run = 0; run < runs.runs; ++run) {
    if (fetches)
      prefetch(indices, (run + kRunsAhead) * runs.index_pitch * sizeof(I), runs.count * sizeof(I));
    if (!take_run<kColumns>(cells + run * runs.cell_pitch, length, step,
                            indices + run * runs.index_pitch, runs.count, y + run * runs.y_pitch)) {
      return false;
    }
  }
  return true;
}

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
      places.index_strides.back() != 1 || (count < kShortestLine && places.size() > kNarrowStrip)) {
    return false;
  }
  const auto take_share = [&](Range range, const auto* arr, const auto* indices, auto* y) {
    // The end of a line, whole lines, and the start of one.
    for (int64_t first = range.begin; first < range.end;) {
      const int64_t line = first / count;
      const int64_t column = first % count;
      const int64_t size = std::min(count - column, range.end - first);
      const Runs runs = {size == count ? (range.end - first) / count : 1, size,
                         places.arr_strides[0], places.index_strides[0], count};
      if (!take_runs<false>(arr + line * runs.cell_pitch, places.length, 1,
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
  if (places.axis > 1 || places.axis + 2 != places.shape.size() || columns < kFewestColumns ||
      (strided && !dense) || places.index_strides.back() != 1 ||
      column_bytes * kNarrowStrip > kLargestStripBytes) {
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

  const RowPicker picker = row_picker(take);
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
      if (!(picker != nullptr ? picker(cells, places.length, step, own, to, runs)
                              : take_runs<true>(cells, places.length, step, own, to, runs))) {
        return false;
      }
      first += runs.runs;
    }
    return true;
  };
  return all_shares(context, take, rows, grain, take_share);
}

}  // namespace oploom::kernels::take_along_axis
