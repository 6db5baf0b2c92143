// Assigning whole rows in the order of the values, so that the last one to hit a row stays.
#include <algorithm>
#include <functional>

#include "kernels/common/place_walk.h"
#include "kernels/common/row_gather.h"
#include "kernels/put_along_axis/scatter.h"

namespace oploom::kernels::put_along_axis {
namespace {

// One thread copies fewer places in less time than it takes to group them.
constexpr int64_t kFewPlaces = 131072;

// Calls `body(row of the result, offset in the values)` for each row of values.
template <class Body>
void for_each_row(const Context& context, const Scatter& scatter, const Body& body) {
  const AlongAxis rows = whole_rows(scatter.places);
  const int64_t* targets = cells_of(context, rows, scatter.indices);
  Dims shape = rows.shape;
  Dims strides = rows.value_strides;
  coalesce(shape, {&strides});
  const int64_t length = shape.back();
  const int64_t stride = strides.back();
  for (int64_t first = 0, count = rows.size(); first < count; first += length) {
    const int64_t start = offset_of(first, shape, strides);
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i) body(targets[first + i], start + i * stride);
  }
}

// Finds where each row of the result comes from, and then copies it just once. Both sources count as
// one table, with a row at every byte.
void gather_last_rows(const Context& context, const Scatter& scatter, int64_t height,
                      int64_t bytes) {
  const void* table = std::min<const void*>(scatter.arr, scatter.values.data, std::less());
  const auto row_at = [table](const void* data) {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(data) -
                                reinterpret_cast<uintptr_t>(table));
  };
  const int64_t old_rows = row_at(scatter.arr);
  const int64_t new_rows = row_at(scatter.values.data);
  const int64_t item = size_of(scatter.y.dtype);
  int64_t* sources = context.scratch<int64_t>(height);
#pragma GCC unroll 4
  for (int64_t row = 0; row < height; ++row) sources[row] = old_rows + row * bytes;
  for_each_row(context, scatter,
               [=](int64_t row, int64_t offset) { sources[row] = new_rows + offset * item; });
  gather_rows(context, {table, DType::kUInt8, height * bytes, bytes, 1}, {sources, height},
              {scatter.y.data, DType::kUInt8, height, bytes, bytes});
}

}  // namespace

bool assign_rows(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  if (scatter.reduce != Reduce::kAssign || is_scalar(places)) return false;
  const int64_t item = size_of(scatter.y.dtype);
  const int64_t width = row_width(places);
  const int64_t bytes = width * item;
  if (scatter.arr != scatter.y.data) {
    // Each row costs an entry of the table, and each that is hit saves a copy.
    const int64_t height = scatter.y.size() / width;
    const bool repays = !scatter.uniform && 2 * places.size() >= scatter.y.size() &&
                        places.size() * item >= 32 * height;
    if (repays) gather_last_rows(context, scatter, height, bytes);
    return repays;
  }
  if (width < kNarrowestRow || puts_narrow_rows(scatter) || places.size() >= kFewPlaces)
    return false;
  for_each_row(context, scatter, [&](int64_t row, int64_t offset) {
    memcpy(element_at(scatter.y.data, row, bytes), element_at(scatter.values.data, offset, item),
           bytes);
  });
  return true;
}

}  // namespace oploom::kernels::put_along_axis
