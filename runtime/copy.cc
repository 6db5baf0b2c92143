// Copying between any two layouts on the CPU.

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

#include "oploom/runtime/axis_order.h"
#include "oploom/runtime/context.h"
#include "oploom/runtime/gpu.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom {
namespace {

constexpr int64_t kBytesPerThread = 64 << 10;
constexpr int64_t kTileElements = 16384;
constexpr int64_t kBandRows = 64;
constexpr int64_t kShortAxis = 8;
constexpr int64_t kCollidingSide = 256;
constexpr int64_t kLongestTable = 1024;

struct Axis {
  int64_t extent;
  int64_t from;  // Strides.
  int64_t to;
};

struct Layouts {
  Dims shape;
  Dims from;
  Dims to;

  Axis take(int axis) {
    if (axis < 0) return {1, 0, 0};
    return {std::exchange(shape[axis], 1), from[axis], to[axis]};
  }
};

// Orders the axes as the destination does, and merges them.
Layouts simplify(const View<const void>& from, const View<void>& to) {
  const Dims order = memory_order(to.shape, to.strides);
  Layouts layouts = {reordered(to.shape, order), reordered(from.strides, order),
                     reordered(to.strides, order)};
  coalesce(layouts.shape, {&layouts.from, &layouts.to});
  return layouts;
}

// The axis that makes matrices with the last one. If the source is transposed, that is its densest
// axis, passing over any that are too short to be worth a loop.
int row_axis(const Layouts& layouts, bool transposed) {
  int best = layouts.shape.size() - 2;
  const auto rank = [&](int axis) {
    const int64_t step = std::abs(layouts.from[axis]);
    return std::pair(-std::min(layouts.shape[axis], kShortAxis), step > 0 ? step : INT64_MAX);
  };
  for (int axis = best - 1; transposed && axis >= 0; --axis) {
    if (rank(axis) < rank(best)) best = axis;
  }
  return best;
}

// Axes that follow each other without gaps in one array, taken as one side of a transposed matrix.
class Side {
 public:
  // `dense` are the strides in that array, and `other` those in the other.
  Side(Layouts& layouts, const Dims& dense, const Dims& other)
      : shape_left_(layouts.shape), dense_(dense), other_(other) {}

  int64_t extent() const { return extents_.product(); }
  int axes() const { return extents_.size(); }

  // Takes the next axis if the side is still short, and the other side has not taken it.
  bool grow() {
    for (int i = 0; i < shape_left_.size() && extent() < kBandRows; ++i) {
      if (shape_left_[i] == 1 || dense_[i] != extent()) continue;
      extents_.push_back(std::exchange(shape_left_[i], 1));
      strides_.push_back(other_[i]);
      return true;
    }
    return false;
  }

  // Fills `offsets` with those in the other array of the lines from `first` on.
  void list(int64_t first, std::span<int64_t> offsets) const {
    // Only the last axis may be long, so after one period the rest follows by addition.
    const int last = axes() - 1;
    const int64_t period = extents_.product(0, last);
    for (int64_t i = 0; i < std::min(period, std::ssize(offsets)); ++i) {
      int64_t rest = first + i;
      offsets[i] = 0;
      for (int axis = 0; axis < last; rest /= extents_[axis++]) {
        offsets[i] += rest % extents_[axis] * strides_[axis];
      }
      offsets[i] += rest * strides_[last];
    }
    const int64_t step = strides_[last];
    for (int64_t i = period; i < std::ssize(offsets); ++i) offsets[i] = offsets[i - period] + step;
  }

 private:
  Dims& shape_left_;
  const Dims& dense_;
  const Dims& other_;
  Dims extents_;  // From the innermost axis outwards.
  Dims strides_;
};

// Transposes where the densest axis of either array is too short to fill vectors and cache lines by
// itself. Returns false if joining axes does not help.
bool transpose_joined(const Context& context, const char* from, char* to, Layouts layouts,
                      int64_t item_size) {
  Side rows(layouts, layouts.from, layouts.to);
  Side columns(layouts, layouts.to, layouts.from);
  if (layouts.shape.size() < 3 || !columns.grow() || !rows.grow()) return false;
  while (rows.extent() < columns.extent() ? rows.grow() || columns.grow()
                                          : columns.grow() || rows.grow()) {
  }
  const int64_t shorter = std::min(rows.extent(), columns.extent());
  if (rows.axes() + columns.axes() == 2 || shorter < kLeastTransposed) return false;

  // Even shares, so that the last tile of a side is not too small.
  const int64_t most = std::clamp(kTileElements / shorter, 2 * kBandRows, kLongestTable);
  const int64_t down = ceil_div(rows.extent(), most);
  const int64_t across = ceil_div(columns.extent(), most);
  const int64_t tiles = layouts.shape.product() * down * across;
  const int64_t tile_bytes = rows.extent() / down * (columns.extent() / across) * item_size;
  context.parallel_for(tiles, kBytesPerThread / tile_bytes, [&](Range range) {
    int64_t rows_at[kLongestTable];
    int64_t columns_at[kLongestTable];
    for (int64_t tile = range.begin; tile < range.end; ++tile) {
      const int64_t plane = tile / across / down;
      const int64_t band = tile / across % down;
      const int64_t row = rows.extent() * band / down;
      const int64_t column = columns.extent() * (tile % across) / across;
      const std::span row_starts(rows_at, rows.extent() * (band + 1) / down - row);
      const std::span column_starts(columns_at,
                                    columns.extent() * (tile % across + 1) / across - column);
      rows.list(row, row_starts);
      columns.list(column, column_starts);
      transpose_lines(from + (offset_of(plane, layouts.shape, layouts.from) + row) * item_size,
                      column_starts,
                      to + (offset_of(plane, layouts.shape, layouts.to) + column) * item_size,
                      row_starts, item_size);
    }
  });
  return true;
}

void copy_on_cpu(const Context& context, const char* from, char* to, Layouts layouts,
                 int64_t item_size) {
  const bool transposed = std::ranges::any_of(layouts.from, [&](int64_t stride) {
    return stride != 0 && std::abs(stride) < std::abs(layouts.from.back());
  });
  if (transposed && transpose_joined(context, from, to, layouts, item_size)) return;
  const Axis rows = layouts.take(row_axis(layouts, transposed));
  const Axis columns = layouts.take(layouts.shape.size() - 1);
  const int64_t planes = layouts.shape.product();

  // A transposed band is as high as can stay in cache until the planes have all had their turn.
  const int64_t most_rows =
      transposed ? std::clamp(kTileElements / columns.extent / planes / kBandRows * kBandRows,
                              kBandRows, kTileElements)
                 : std::max<int64_t>(kTileElements / columns.extent, 1);
  // Lines that collide are walked diagonally, which takes a large square.
  const bool collide =
      transposed && (lines_collide(columns.from, item_size) || lines_collide(rows.to, item_size));
  const int64_t least = collide ? kCollidingSide : 1;
  const int64_t height = std::min(rows.extent, std::max(most_rows, least));
  const int64_t width = std::min(columns.extent, std::max(kTileElements / height, least));
  const int64_t across = ceil_div(columns.extent, width);
  const int64_t down = ceil_div(rows.extent, height);
  const int64_t grain = kBytesPerThread / item_size / (width * height);
  context.parallel_for(planes * down * across, grain, [&](Range range) {
    for (int64_t tile = range.begin; tile < range.end; ++tile) {
      const int64_t band = tile / across;
      const int64_t plane = transposed ? band % planes : band / down;
      const int64_t row = (transposed ? band / planes : band % down) * height;
      const int64_t column = tile % across * width;
      const int64_t source =
          offset_of(plane, layouts.shape, layouts.from) + row * rows.from + column * columns.from;
      const int64_t target =
          offset_of(plane, layouts.shape, layouts.to) + row * rows.to + column * columns.to;
      copy_matrix(from + source * item_size, {rows.from, columns.from}, to + target * item_size,
                  {rows.to, columns.to}, std::min(height, rows.extent - row),
                  std::min(width, columns.extent - column), item_size);
    }
  });
}

}  // namespace

void Context::copy(const View<const void>& from, const View<void>& to) const {
  if (to.size() == 0) return;
  if (!device_.is_cpu()) return gpu(device_).copy(*this, from, to);
  copy_on_cpu(*this, static_cast<const char*>(from.data), static_cast<char*>(to.data),
              simplify(from, to), size_of(to.dtype));
}

}  // namespace oploom
