// Copying between any two layouts on the CPU.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "oploom/runtime/context.h"
#include "oploom/runtime/gpu.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom {
namespace {

constexpr int64_t kBytesPerThread = 64 << 10;
constexpr int64_t kTileElements = 16384;
constexpr int64_t kBandRows = 64;
constexpr int64_t kShortAxis = 8;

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
  Layouts layouts = {to.shape, from.strides, to.strides};
  for (int sorted = 1; sorted < to.rank(); ++sorted) {
    for (int i = sorted; i > 0 && std::abs(layouts.to[i - 1]) < std::abs(layouts.to[i]); --i) {
      for (Dims* dims : {&layouts.shape, &layouts.from, &layouts.to}) {
        std::swap((*dims)[i - 1], (*dims)[i]);
      }
    }
  }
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

void copy_on_cpu(const Context& context, const char* from, char* to, Layouts layouts,
                 int64_t item_size) {
  const bool transposed = std::ranges::any_of(layouts.from, [&](int64_t stride) {
    return stride != 0 && std::abs(stride) < std::abs(layouts.from.back());
  });
  const Axis rows = layouts.take(row_axis(layouts, transposed));
  const Axis columns = layouts.take(layouts.shape.size() - 1);
  const int64_t planes = layouts.shape.product();

  // A transposed band is as high as can stay in cache until the planes have all had their turn.
  const int64_t most_rows =
      transposed ? std::clamp(kTileElements / columns.extent / planes / kBandRows * kBandRows,
                              kBandRows, kTileElements)
                 : std::max<int64_t>(kTileElements / columns.extent, 1);
  const int64_t height = std::min(rows.extent, most_rows);
  const int64_t width = std::min(columns.extent, kTileElements / height);
  const int64_t across = (columns.extent + width - 1) / width;
  const int64_t down = (rows.extent + height - 1) / height;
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
