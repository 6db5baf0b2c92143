#include <vector>

#include "kernels/common/along_axis.h"
#include "kernels/put_along_axis/reductions.h"
#include "oploom/kernels/put_along_axis.h"

namespace oploom::kernels::put_along_axis {
namespace {

// For each cell of the result, the offsets of the values that go there, in order.
std::vector<std::vector<int64_t>> values_by_cell(const Args& args) {
  const View<void> y = args.y.at_least_1d();
  const int64_t length = y.shape[args.axis];
  const int64_t wrap = args.wrap ? length : 0;
  Dims shape = args.indices.at_least_1d().shape;
  for (int i = 0; i < y.rank(); ++i) {
    if (args.broadcast && i != args.axis) shape[i] = y.shape[i];
  }
  const Dims index_strides = args.indices.broadcast_to(shape).strides;
  const bool stretch = args.broadcast || args.values.rank() == 0;
  const Dims value_strides = (stretch ? args.values.broadcast_to(shape) : args.values).strides;
  Dims line_strides = contiguous_strides(y.shape);
  const int64_t step = std::exchange(line_strides[args.axis], 0);

  std::vector<std::vector<int64_t>> by_cell(y.size());
  for (int64_t i = 0; i < shape.product(); ++i) {
    const int64_t index =
        wrap_index(index_at(args.indices, offset_of(i, shape, index_strides)), length, wrap);
    if (index < 0) throw_bad_index(args.indices, length, wrap);
    by_cell[offset_of(i, shape, line_strides) + index * step].push_back(
        offset_of(i, shape, value_strides));
  }
  return by_cell;
}

template <class A>
A combine(Reduce reduce, A a, A b) {
  if (reduce == Reduce::kMul) return Mul{}(a, b);
  if (reduce == Reduce::kAmin) return Min{}(a, b);
  if (reduce == Reduce::kAmax) return Max{}(a, b);
  return Add{}(a, b);
}

template <class T>
T reduce_cell(const Args& args, T old, const std::vector<int64_t>& offsets) {
  const auto* values = static_cast<const T*>(args.values.data);
  if (offsets.empty()) return old;
  if (args.reduce == Reduce::kAssign) return values[offsets.back()];
  MeanSum<T> result = args.include_self ? old : values[offsets[0]];
  for (size_t i = args.include_self ? 0 : 1; i < offsets.size(); ++i) {
    result = combine<MeanSum<T>>(args.reduce, result, values[offsets[i]]);
  }
  const int64_t count = std::ssize(offsets) + (args.include_self ? 1 : 0);
  return convert<T>(args.reduce == Reduce::kMean ? mean_of(result, count) : result);
}

}  // namespace

void reference(const Context& /*context*/, const Args& args) {
  const auto by_cell = values_by_cell(args);
  visit_dtype(args.y.dtype, [&]<class T>(T) {
    const View<const T> arr = args.arr.as<const T>();
    for (int64_t i = 0; i < arr.size(); ++i) {
      args.y.as<T>().at(i) = reduce_cell(args, arr.at(i), by_cell[i]);
    }
  });
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::put_along_axis
