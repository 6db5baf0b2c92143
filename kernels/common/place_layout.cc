#include "kernels/common/place_layout.h"

#include <algorithm>
#include <cstdlib>

namespace oploom::kernels {
namespace {

// Copying a transposed array pays once it has outgrown the first-level cache, and has more columns
// than the cache can follow at once.
constexpr int64_t kSmallestTransposed = 8192;
constexpr int64_t kFollowedColumns = 16;

// A block of columns should fit a share of the second-level cache, and must fit the whole.
constexpr int64_t kBlockBytes = 256 << 10;
constexpr int64_t kLargestBlockBytes = 1 << 20;
constexpr int64_t kNarrowestBlock = 64;

// Rows a multiple of this apart crowd into a few of the cache's sets.
constexpr int64_t kCollidingBytes = 512;

}  // namespace

View<const void> unstretched(const View<const void>& view) {
  View<const void> own = view;
  for (int i = 0; i < own.rank(); ++i) {
    if (own.strides[i] == 0) own.shape[i] = std::min<int64_t>(own.shape[i], 1);
  }
  return own;
}

View<const void> untransposed(const Context& context, const View<const void>& view) {
  if (view.size() < kSmallestTransposed) return view;
  const View<const void> own = unstretched(view);
  int densest = -1;
  for (int i = 0; i < own.rank(); ++i) {
    if (own.shape[i] == 1) continue;
    if (densest < 0 || std::abs(own.strides[i]) <= std::abs(own.strides[densest])) densest = i;
  }
  if (own.shape.product(densest + 1) <= kFollowedColumns) return view;
  return context.contiguous(own).broadcast_to(view.shape);
}

bool steps_forward(const AlongAxis& places) {
  return places.step >= 0 && std::ranges::min(places.arr_strides) >= 0;
}

bool rows_collide(const AlongAxis& places, int64_t cell_bytes) {
  return places.step * cell_bytes % kCollidingBytes == 0;
}

int64_t row_width(const AlongAxis& places) {
  const int last = places.shape.size() - 1;
  const bool rows =
      last != places.axis && places.index_strides[last] == 0 && places.arr_strides[last] == 1;
  return rows ? places.shape[last] : 0;
}

AlongAxis row_places(const AlongAxis& places) {
  AlongAxis rows = places;
  rows.shape[rows.shape.size() - 1] = 1;
  return rows;
}

bool has_whole_rows(const AlongAxis& places, int64_t cells) {
  const int64_t width = row_width(places);
  bool whole = width > 0 && places.step % width == 0 && cells % width == 0;
  for (int i = 0; whole && i + 1 < places.shape.size(); ++i) {
    whole = places.arr_strides[i] % width == 0;
  }
  return whole;
}

AlongAxis whole_rows(const AlongAxis& places) {
  const int64_t width = row_width(places);
  AlongAxis rows = row_places(places);
  rows.step /= width;
  for (int i = 0; i < rows.shape.size(); ++i) rows.arr_strides[i] /= width;
  return rows;
}

ColumnBlocks::ColumnBlocks(const Context& context, const AlongAxis& places, int64_t cell_bytes)
    : places_(places) {
  const int64_t columns = places.shape.back();
  const int64_t column_bytes = places.length * cell_bytes;
  if (places.axis > 1 || places.axis + 2 != places.shape.size() ||
      places.count() < places.length / 2 || columns < kNarrowestBlock ||
      column_bytes * kNarrowestBlock > kLargestBlockBytes ||
      column_bytes * columns <= 2 * kBlockBytes) {
    return;
  }
  const int64_t outer = places.axis == 1 ? places.shape[0] : 1;
  int64_t across = ceil_div(columns, std::max(kBlockBytes / column_bytes, kNarrowestBlock));
  if (outer < context.threads()) across = ceil_div(across, context.threads()) * context.threads();
  width_ = std::max(ceil_div(ceil_div(columns, across), 16) * 16, kNarrowestBlock / 2);
  across_ = ceil_div(columns, width_);
  count_ = outer * across_;
}

ColumnBlocks::Block ColumnBlocks::operator[](int64_t number) const {
  const int64_t outer = number / across_;
  const int64_t column = number % across_ * width_;
  const int64_t width = std::min(width_, places_.shape.back() - column);
  const int axis = places_.axis;
  const auto origin = [&](const Dims& strides) {
    return outer * strides[0] + column * strides.back();
  };
  return {{.shape = {places_.count(), width},
           .axis = 0,
           .arr_strides = {0, 1},
           .index_strides = {places_.index_strides[axis], places_.index_strides.back()},
           .value_strides = {places_.value_strides[axis], places_.value_strides.back()},
           .length = places_.length,
           .step = width,
           .wrap = places_.wrap},
          width,
          origin(places_.arr_strides),
          origin(places_.index_strides),
          origin(places_.value_strides)};
}

}  // namespace oploom::kernels
