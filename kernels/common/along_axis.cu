#include "kernels/common/along_axis.cuh"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::cu {
namespace {

using kernels::AlongAxis;

// Whether each index serves a dense run of `arr` along the last axis.
bool moves_runs(const AlongAxis& places) {
  const int last = places.shape.size() - 1;
  return last != places.axis && places.index_strides[last] == 0 && places.arr_strides[last] == 1;
}

bool moves_whole_rows(const AlongAxis& places) {
  const int64_t width = places.shape.back();
  if (!moves_runs(places) || width == 0 || places.step % width != 0) return false;
  return std::all_of(places.arr_strides.begin(), places.arr_strides.end() - 1,
                     [width](int64_t stride) { return stride % width == 0; });
}

template <class U>
const U* find_last_rows(const Context& context, const RowPlaces& rows) {
  constexpr int64_t kTargetsWorthARow = 16;
  U* last = context.scratch<U>(rows.targets);
  if (rows.targets / kTargetsWorthARow <= rows.count) {
    fill_bytes(context, last, rows.targets);
  } else {
    for_each(context, rows.count, [=] __device__(int64_t row) {
      if (const int64_t target = rows[row].target; target >= 0) last[target] = 0;
    });
  }
  // From the back, so that most rows of a crowded target see that they have lost, and need no atomic.
  for_each(context, rows.count, [=] __device__(int64_t i) {
    const auto row = static_cast<U>(rows.count - 1 - i);
    const int64_t target = rows[static_cast<int64_t>(row)].target;
    if (target >= 0 && *static_cast<volatile U*>(last + target) < row)
      atomicMax(last + target, row);
  });
  return last;
}

}  // namespace

PackedIndices pack_indices(const Context& context, const View<const void>& indices) {
  View<const void> packed = indices;
  for (int axis = 0; axis < packed.rank(); ++axis) {
    if (packed.strides[axis] == 0 && packed.shape[axis] > 1) packed.shape[axis] = 1;
  }
  packed = context.contiguous(packed);
  packed.strides = contiguous_strides(packed.shape);
  return {packed, packed.broadcast_to(indices.shape)};
}

int regroup_in_words(AlongAxis& places, DType dtype, const void* arr, const void* values) {
  const auto element = static_cast<int>(size_of(dtype));
  const int last = places.shape.size() - 1;
  if (!moves_runs(places) || places.value_strides[last] != 1) return element;
  int bytes = widest_word(arr, values, places.shape[last] * element, places.step * element);
  for (int axis = 0; axis < last; ++axis) {
    bytes = widest_word(bytes, places.arr_strides[axis] * element,
                        places.value_strides[axis] * element);
  }
  if (bytes <= element) return element;
  const int elements = bytes / element;
  places.shape[last] /= elements;
  places.step /= elements;
  for (int axis = 0; axis < last; ++axis) {
    places.arr_strides[axis] /= elements;
    places.value_strides[axis] /= elements;
  }
  return bytes;
}

RowPlaces::RowPlaces(const AlongAxis& places, kernels::IndexSpan indices, int64_t arr_size)
    : axes(places.shape.size() - (moves_whole_rows(places) ? 1 : 0)),
      count(places.shape.product(0, axes)),
      width(places.shape.product(axes)),
      value_stride(places.value_strides.back()),
      targets(ceil_div(arr_size, width)),
      indices_(indices),
      length_(places.length),
      wrap_(places.wrap),
      step_(places.step / width) {
  Dims lines = places.arr_strides;
  for (int axis = 0; axis < axes; ++axis) lines[axis] /= width;
  offsets_ = Offsets<3>(Dims(places.shape.begin(), places.shape.begin() + axes),
                        {places.index_strides, lines, places.value_strides});
}

LastRows::LastRows(const Context& context, const RowPlaces& rows) : wide_(rows.count > UINT32_MAX) {
  if (wide_) {
    rows_ = find_last_rows<unsigned long long>(context, rows);
  } else {
    rows_ = find_last_rows<uint32_t>(context, rows);
  }
}

}  // namespace oploom::cu
