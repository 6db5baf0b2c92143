#include "kernels/common/along_axis.h"

#include "oploom/runtime/error.h"

namespace oploom::kernels {
namespace {

// The stride along axis `i` of `rank`, with axes matched from the back as in broadcasting.
int64_t stretched_stride(const View<const void>& view, int i, int rank) {
  const int own = i - (rank - view.rank());
  return own < 0 || view.shape[own] == 1 ? 0 : view.strides[own];
}

int64_t extent_of(const View<const void>& view, int i) {
  return view.rank() == 0 ? 1 : view.shape[i];
}

}  // namespace

AlongAxis along_axis(const View<const void>& arr, const View<const void>& indices,
                     const View<const void>& values, int axis, bool broadcast, bool wrap) {
  const int rank = arr.rank() == 0 ? 1 : arr.rank();
  AlongAxis places{};
  places.length = extent_of(arr, axis);
  places.wrap = wrap ? places.length : 0;
  places.step = arr.rank() == 0 ? 0 : arr.strides[axis];
  for (int i = 0; i < rank; ++i) {
    int64_t extent = extent_of(indices, i);
    if (broadcast && i != axis && extent == 1) extent = extent_of(arr, i);
    if (i != axis && extent == 1) continue;
    const int64_t arr_stride = i == axis ? 0 : stretched_stride(arr, i, rank);
    const int64_t index_stride = stretched_stride(indices, i, rank);
    const int64_t value_stride = stretched_stride(values, i, rank);

    const int last = places.shape.size() - 1;
    const bool same_side = last >= 0 && (i < axis || (i > axis && last > places.axis));
    if (same_side && places.arr_strides[last] == arr_stride * extent &&
        places.index_strides[last] == index_stride * extent &&
        places.value_strides[last] == value_stride * extent) {
      places.shape[last] *= extent;
      places.arr_strides[last] = arr_stride;
      places.index_strides[last] = index_stride;
      places.value_strides[last] = value_stride;
      continue;
    }
    if (i == axis) places.axis = last + 1;
    places.shape.push_back(extent);
    places.arr_strides.push_back(arr_stride);
    places.index_strides.push_back(index_stride);
    places.value_strides.push_back(value_stride);
  }
  return places;
}

void throw_bad_index(const View<const void>& indices, int64_t length, int64_t wrap) {
  for (int64_t flat = 0, size = indices.size(); flat < size; ++flat) {
    const int64_t index = index_at(indices, offset_of(flat, indices.shape, indices.strides));
    if (wrap_index(index, length, wrap) < 0) {
      throw index_out_of_range("indices", indices.shape, flat, index, length);
    }
  }
  throw IndexError("indices changed during the call");
}

}  // namespace oploom::kernels
