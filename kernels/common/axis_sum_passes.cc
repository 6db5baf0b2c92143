#include "kernels/common/axis_sum_passes.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace oploom::kernels {
namespace {

// Long lines are cut into pieces that threads can share: of about this many elements, but with
// enough rows that their sums are little to write.
constexpr int64_t kPieceItems = 16384;
constexpr int64_t kLeastPieceLength = 128;

// Doubles have no wider type to be added in. Short pieces make their sum a tree, which keeps its
// rounding errors small.
constexpr int64_t kPieceDoubles = 512;

// An array's axes from the outermost in memory to the innermost, with neighbours merged.
class Axes {
 public:
  Axes(const View<const void>& x, uint32_t summed) {
    // A broadcast axis goes outermost.
    const auto span = [&](int axis) {
      return static_cast<uint64_t>(std::abs(x.strides[axis])) - 1;
    };
    int order[kMaxRank];
    int count = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.shape[axis] == 1) continue;
      int place = count++;
      for (; place > 0 && span(order[place - 1]) < span(axis); --place) {
        order[place] = order[place - 1];
      }
      order[place] = axis;
    }
    int last_kept = -1;
    for (int i = 0; i < count; ++i) {
      const int axis = order[i];
      const bool is_summed = (summed >> axis & 1U) != 0;
      if (!is_summed) {
        kept_in_order_ = kept_in_order_ && axis > last_kept;
        last_kept = axis;
      }
      append(x.shape[axis], x.strides[axis], is_summed);
    }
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

}  // namespace

void sum_in_passes(const Context& context, const AxisSum& sum, SumBackend backend) {
  const View<void>& y = sum.y;
  View<const void> x = sum.x;
  if (y.size() == 0) return;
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

}  // namespace oploom::kernels
