#include "kernels/common/axis_sum_passes.h"

#include <algorithm>
#include <bit>

#include "oploom/runtime/axis_order.h"

namespace oploom::kernels {
namespace {

// Long lines are cut into pieces that threads can share: of about this many elements, but with
// enough rows that their sums are little to write.
constexpr int64_t kPieceItems = 16384;
constexpr int64_t kLeastPieceLength = 128;

// Doubles have no wider type to be added in. Short pieces make their sum a tree, which keeps its
// rounding errors small.
constexpr int64_t kPieceDoubles = 512;

// An array's axes in the order of memory, with neighbours merged.
class Axes {
 public:
  Axes(const View<const void>& x, uint32_t summed) {
    int64_t last_kept = -1;
    for (const int64_t axis : memory_order(x.shape, x.strides)) {
      const bool is_summed = (summed >> axis & 1U) != 0;
      if (!is_summed) {
        kept_in_order_ = kept_in_order_ && axis > last_kept;
        last_kept = axis;
      }
      append(x.shape[axis], x.strides[axis], is_summed);
    }
  }

  // Whether the result is better transposed than the input. A pass is slow over tiny matrices.
  bool suit_transposing() const {
    if (kept_in_order_) return false;
    const auto [outer, length, inner] = split_at(shape, last_summed());
    return inner == 1 || length * inner >= 64;
  }

  // Whether a pass can read the array where it lies.
  bool fit_a_pass() const { return kept_in_order_ && last_summed() >= shape.size() - 2; }

  int last_summed() const { return static_cast<int>(std::bit_width(summed)) - 1; }

  Dims shape;
  Dims strides;
  uint32_t summed = 0;

 private:
  void append(int64_t extent, int64_t stride, bool is_summed) {
    const int last = shape.size() - 1;
    if (last >= 0 && (last == last_summed()) == is_summed && strides[last] == extent * stride) {
      shape[last] *= extent;
      strides[last] = stride;
      return;
    }
    if (is_summed) summed |= 1U << shape.size();
    shape.push_back(extent);
    strides.push_back(stride);
  }

  bool kept_in_order_ = true;
};

// `shape`, with an extent of 1 for each of `axes`.
Dims without(uint32_t axes, Dims shape) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if ((axes >> axis & 1U) != 0) shape[axis] = 1;
  }
  return shape;
}

void sum_as_stored(const Context& context, const AxisSum& sum, SumBackend backend);

// Sums in the order of memory, and then transposes the result, which is smaller than the input.
void sum_transposed(const Context& context, const AxisSum& sum, SumBackend backend) {
  const DType dtype = sum.y.dtype;
  const Dims result_shape = without(sum.axes, sum.x.shape);
  const Dims order = memory_order(sum.x.shape, sum.x.strides);
  const View<void> y = reordered(
      View<void>{sum.y.data, dtype, result_shape, contiguous_strides(result_shape)}, order);
  AxisSum turned = {reordered(sum.x, order), 0, {}, sum.average};
  for (int i = 0; i < order.size(); ++i) turned.axes |= (sum.axes >> order[i] & 1U) << i;
  turned.y = {context.scratch<char>(y.size() * size_of(dtype)), dtype, y.shape,
              contiguous_strides(y.shape)};
  sum_as_stored(context, turned, backend);
  context.copy(turned.y.as<const void>(), y);
}

void sum_as_stored(const Context& context, const AxisSum& sum, SumBackend backend) {
  const View<void>& y = sum.y;
  View<const void> x = sum.x;
  if (x.size() == y.size()) {
    return backend.convert(context, x, {y.data, y.dtype, x.shape, contiguous_strides(x.shape)});
  }
  const int64_t count = x.size() / y.size();
  const double divisor = sum.average ? static_cast<double>(count) : 1;
  if (count == 0) {
    return backend.run_pass(
        context, {x.data, x.dtype, {y.size()}, {0}, 0, 1, 1, 1, 1, 1, y.data, y.dtype, divisor});
  }

  const int64_t piece_items = x.dtype == DType::kFloat64 ? kPieceDoubles : kPieceItems;
  for (uint32_t summed = sum.axes;;) {
    Axes axes(x, summed);
    // Only a first pass can find that, and nothing is summed by then.
    if (axes.suit_transposing()) return sum_transposed(context, sum, backend);
    if (!axes.fit_a_pass()) {
      x = context.contiguous(x);
      axes = Axes(x, summed);
    }
    const int axis = axes.last_summed();
    const auto [outer, length, inner] = split_at(axes.shape, axis);
    const int64_t longest = std::max(kLeastPieceLength, piece_items / inner);
    // Pieces of about one length share out evenly.
    const int64_t piece_length = std::min(
        longest, round_up(ceil_div(length, ceil_div(length, longest)), inner > 1 ? 4 : 64));
    SumPass pass = {.from = x.data,
                    .from_dtype = x.dtype,
                    .outer_shape = Dims(axes.shape.begin(), axes.shape.begin() + axis),
                    .outer_strides = Dims(axes.strides.begin(), axes.strides.begin() + axis),
                    .length = length,
                    .stride = axes.strides[axis],
                    .inner = inner,
                    .inner_stride = axes.strides.back(),
                    .piece_length = piece_length,
                    .pieces = (length - 1) / piece_length + 1,
                    .to = y.data,
                    .to_dtype = y.dtype,
                    .divisor = divisor};
    const int64_t results = outer * pass.pieces * inner;
    if (results == y.size()) return backend.run_pass(context, pass);

    pass.to = context.scratch<double>(results);
    pass.to_dtype = is_float(x.dtype) ? DType::kFloat64 : DType::kInt64;
    pass.divisor = 1;
    backend.run_pass(context, pass);
    axes.shape[axis] = pass.pieces;
    x = {pass.to, pass.to_dtype, axes.shape, contiguous_strides(axes.shape)};
    summed = axes.summed;
  }
}

uint32_t broadcast_axes(const View<const void>& x) {
  uint32_t axes = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] == 0 && x.shape[axis] > 1) axes |= 1U << axis;
  }
  return axes;
}

// Sums each stored element once, and then the repeats of those totals, an axis at a time.
void sum_broadcast(const Context& context, const AxisSum& sum, uint32_t repeated,
                   SumBackend backend) {
  const Dims shape = without(repeated | sum.axes, sum.x.shape);
  View<const void> x = {sum.x.data, sum.x.dtype, without(repeated, sum.x.shape), sum.x.strides};
  const auto reduce = [&](uint32_t axes) {
    const View<void> totals = {context.scratch<double>(shape.product()),
                               is_float(x.dtype) ? DType::kFloat64 : DType::kInt64, shape,
                               contiguous_strides(shape)};
    sum_as_stored(context, {x, axes, totals, sum.average}, backend);
    x = totals.as<const void>();
  };
  reduce(sum.axes);
  for (int axis = 0; axis < shape.size() && !sum.average; ++axis) {
    if (((repeated & sum.axes) >> axis & 1U) == 0) continue;
    x.shape[axis] = sum.x.shape[axis];
    x.strides[axis] = 0;
    reduce(1U << axis);
  }
  const Dims result = without(sum.axes, sum.x.shape);
  backend.convert(context, x.broadcast_to(result),
                  {sum.y.data, sum.y.dtype, result, contiguous_strides(result)});
}

}  // namespace

void sum_in_passes(const Context& context, const AxisSum& sum, SumBackend backend) {
  if (sum.y.size() == 0) return;
  // With fewer elements to a total, the further passes would cost more than they save.
  constexpr int64_t kItemsPerTotal = 256;
  constexpr int64_t kFewItems = 4096;
  const uint32_t repeated = sum.x.size() > kFewItems ? broadcast_axes(sum.x) : 0;
  if (repeated != 0 &&
      sum.x.size() / kItemsPerTotal >= without(repeated | sum.axes, sum.x.shape).product()) {
    return sum_broadcast(context, sum, repeated, backend);
  }
  sum_as_stored(context, sum, backend);
}

}  // namespace oploom::kernels
