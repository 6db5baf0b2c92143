#include "oploom/kernels/embedding_bag_adagrad_.h"

#include "kernels/common/adagrad_step.cuh"
#include "kernels/common/bag_gradient.cuh"
#include "kernels/common/collectives.cuh"
#include "kernels/common/float_at.h"

namespace oploom::kernels::embedding_bag_adagrad_ {

namespace {

// A row-wise step needs all of a row's gradient before it can change any of the row. A warp sums a
// group shorter than this twice over, and the sums of longer ones are kept.
constexpr int64_t kLongGroup = 64;

template <class T, int kWidth>
struct Updater : cu::BagTermAdder<T, kWidth> {
  using A = Widened<T>;
  using Value = cu::ElementPack<A, kWidth>;
  using Pack = cu::ElementPack<T, kWidth>;

  cu::AdagradStep<T> step;
  Pack* weight;
  void* state;
  DType state_dtype;
  Value* long_sums;  // Null unless the step is row-wise.

  // Long groups start at least kLongGroup entries apart, so each gets a row of its own.
  __device__ Value& long_sum(int64_t group, int64_t column) const {
    const int64_t row = this->terms.groups.segments.offsets[group] / kLongGroup;
    return long_sums[row * this->y_grad.columns + column];
  }

  template <class S>
  __device__ void update(int64_t at, const Value& slopes) const {
    Pack values = weight[at];
    auto squares = static_cast<cu::ElementPack<S, kWidth>*>(state)[at];
#pragma unroll
    for (int i = 0; i < kWidth; ++i) step(slopes.items[i], values.items[i], squares.items[i]);
    weight[at] = values;
    static_cast<cu::ElementPack<S, kWidth>*>(state)[at] = squares;
  }

  __device__ void finish(int64_t group, int64_t column, Value total, int64_t length) const {
    if (long_sums != nullptr) {
      if (length >= kLongGroup) long_sum(group, column) = total;
      return;
    }
    const int64_t at = this->terms.groups.key(group) * this->y_grad.columns + column;
    if (state_dtype == kDTypeOf<A>) return update<A>(at, total);
    update<T>(at, total);
  }

  __device__ Value slopes_of(int64_t group, int64_t column) const {
    const int64_t first = this->terms.groups.segments.offsets[group];
    const int64_t last = this->terms.groups.segments.offsets[group + 1];
    if (last - first >= kLongGroup) return long_sum(group, column);
    Value total = {};
    for (int64_t i = first; i < last; ++i) total = this->combine(total, this->load(i, column));
    return total;
  }

  // A whole warp makes the call.
  __device__ void update_rowwise(int64_t group) const {
    const int64_t row = this->terms.groups.key(group);
    const int64_t columns = this->y_grad.columns;
    A squares = 0;
    for (int64_t column = cu::lane_index(); column < columns; column += cu::kWarpSize) {
      for (const A slope : slopes_of(group, column).items) squares += slope * slope;
    }
    squares = cu::warp_sum(squares) / static_cast<A>(columns * kWidth);
    if (cu::lane_index() == 0) {
      squares += float_at<A>(state, state_dtype, row);
      set_float_at(state, state_dtype, row, squares);
    }
    squares = __shfl_sync(cu::kAllLanes, squares, 0);
    for (int64_t column = cu::lane_index(); column < columns; column += cu::kWarpSize) {
      const Value slopes = slopes_of(group, column);
      Pack values = weight[row * columns + column];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) step.descend(slopes.items[i], squares, values.items[i]);
      weight[row * columns + column] = values;
    }
  }
};

template <class T, int kWidth>
void take_step(const Context& context, const Args<T>& args, const cu::BagTerms& terms,
               const cu::PackedRows<T, kWidth>& grad) {
  using Step = Updater<T, kWidth>;
  using A = Widened<T>;
  const cu::Segments& groups = terms.groups.segments;
  const int64_t long_sums = (groups.max_entries / kLongGroup + 1) * grad.columns;
  const Step step = {{{}, terms, grad},
                     {A(args.lr), A(args.eps)},
                     reinterpret_cast<typename Step::Pack*>(args.weight.data),
                     args.state.data,
                     args.state.dtype,
                     args.rowwise ? context.scratch<typename Step::Value>(long_sums) : nullptr};
  cu::reduce_segments(context, groups, grad.columns, step);
  if (!args.rowwise) return;
  cu::for_each(context, groups.max_count * cu::kWarpSize, [=] __device__(int64_t i) {
    const int64_t group = i / cu::kWarpSize;
    if (group < step.terms.groups.segments.count()) step.update_rowwise(group);
  });
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  const cu::Bags bags =
      cu::checked_bags(context, "embedding_bag_adagrad_", BagArgs(args, args.weight.shape[0]));
  if (args.weight.shape[1] == 0) return;
  BagShares shares = {args.mode == Mode::kMean, args.per_id_weights.data};
  if (args.mode == Mode::kMax) {
    auto* winners = context.scratch<int32_t>(args.grad.size());
    cu::find_winners(context, rows_of(args.weight.template as<const T>()), bags, winners);
    shares.winners = winners;
  }
  const cu::BagTerms terms = cu::bag_terms(context, bags, shares, kDTypeOf<T>);
  const Rows grad = strided_rows(context, args.grad.template as<const void>());
  const int word_bytes =
      cu::widest_word(args.weight.data, args.state.data, cu::widest_word_of(grad));
  cu::visit_pack_width<T>(word_bytes, [&]<int kWidth>(std::integral_constant<int, kWidth>) {
    take_step(context, args, terms, cu::PackedRows<T, kWidth>(grad));
  });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::embedding_bag_adagrad_
