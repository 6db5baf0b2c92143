#include "kernels/common/row_update.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/row_update.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kRowsAhead = 16;
constexpr int64_t kPrefetchedBytes = 512;

template <class T, class Data>
HWY_INLINE T* row_at(const RowsOf<Data>& rows, int64_t row) {
  return static_cast<T*>(rows.data) + row * rows.stride;
}

template <class T>
HWY_INLINE void fetch_row(const MutableRows& rows, int64_t row) {
  prefetch(row_at<T>(rows, row), 0, std::min<int64_t>(rows.width * sizeof(T), kPrefetchedBytes));
}

template <class T>
void add_scaled_as(MutableRows table, double scale, Rows gradient, const int64_t* targets) {
  const hn::ScalableTag<Widened<T>> d;
  const auto factor = hn::Set(d, static_cast<Widened<T>>(scale));
  for (int64_t row = 0; row < gradient.count; ++row) {
    if (row + kRowsAhead < gradient.count) fetch_row<T>(table, targets[row + kRowsAhead]);
    T* to = row_at<T>(table, targets[row]);
    const T* from = row_at<const T>(gradient, row);
    for_each_vector(d, gradient.width, [&](int64_t i, auto count) HWY_ATTR {
      const auto change = hn::Mul(factor, load_widened(d, from + i, count));
      store_narrowed(d, hn::Add(load_widened(d, to + i, count), change), to + i, count);
    });
  }
}

void add_scaled(const MutableRows& table, double scale, const Rows& gradient,
                const int64_t* targets) {
  const auto run = visit_float(table.dtype, []<class T>(T) { return &add_scaled_as<T>; });
  run(table, scale, gradient, targets);
}

template <class G>
HWY_INLINE Widened<G> mean_square(const G* row, int64_t width) {
  const hn::ScalableTag<Widened<G>> d;
  auto sum = hn::Zero(d);
  for_each_vector(d, width, [&](int64_t i, auto count) HWY_ATTR {
    const auto value = load_widened(d, row + i, count);
    sum = hn::Add(sum, hn::Mul(value, value));
  });
  return hn::ReduceSum(d, sum) / static_cast<Widened<G>>(width);
}

template <class T, class S, class G>
void adagrad_as(AdagradStep step, Rows gradient, const int64_t* targets, int64_t known_targets) {
  using A = Widened<T>;
  const hn::ScalableTag<A> d;
  const auto lr = hn::Set(d, static_cast<A>(step.lr));
  const auto eps = hn::Set(d, static_cast<A>(step.eps));
  for (int64_t row = 0; row < gradient.count; ++row) {
    if (row + kRowsAhead < known_targets) {
      fetch_row<T>(step.table, targets[row + kRowsAhead]);
      fetch_row<S>(step.state, targets[row + kRowsAhead]);
    }
    T* to = row_at<T>(step.table, targets[row]);
    S* state = row_at<S>(step.state, targets[row]);
    const G* from = row_at<const G>(gradient, row);
    A row_squares = 0;
    if (step.rowwise) {
      row_squares = static_cast<A>(*state) + mean_square(from, gradient.width);
      *state = static_cast<S>(row_squares);
    }
    for_each_vector(d, gradient.width, [&](int64_t i, auto count) HWY_ATTR {
      const auto slope = load_widened(d, from + i, count);
      auto squares = hn::Set(d, row_squares);
      if (!step.rowwise) {
        squares = hn::Add(load_widened(d, state + i, count), hn::Mul(slope, slope));
        store_narrowed(d, squares, state + i, count);
      }
      const auto change = hn::Div(hn::Mul(lr, slope), hn::Add(hn::Sqrt(squares), eps));
      store_narrowed(d, hn::Sub(load_widened(d, to + i, count), change), to + i, count);
    });
  }
}

template <class T>
auto adagrad_for_half(DType state, DType gradient) {
  if (state == kDTypeOf<T>) {
    return gradient == kDTypeOf<T> ? adagrad_as<T, T, T> : adagrad_as<T, T, float>;
  }
  return gradient == kDTypeOf<T> ? adagrad_as<T, float, T> : adagrad_as<T, float, float>;
}

void adagrad(const AdagradStep& step, const Rows& gradient, const int64_t* targets,
             int64_t known_targets) {
  const DType dtype = step.table.dtype;
  const auto run =
      dtype == DType::kFloat16    ? adagrad_for_half<Float16>(step.state.dtype, gradient.dtype)
      : dtype == DType::kBFloat16 ? adagrad_for_half<BFloat16>(step.state.dtype, gradient.dtype)
      : dtype == DType::kFloat32  ? adagrad_as<float, float, float>
                                  : adagrad_as<double, double, double>;
  run(step, gradient, targets, known_targets);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(add_scaled);
HWY_EXPORT(adagrad);

constexpr int64_t kGrainElements = 16384;
constexpr int64_t kFirstRow[] = {0};

// Elements `part` of contiguous rows, as one row.
template <class Data>
RowsOf<Data> elements_of(const RowsOf<Data>& rows, Range part) {
  const int64_t count = part.end - part.begin;
  return {rows.at(0, part.begin), rows.dtype, 1, count, count};
}

// Threads get whole vectors: the loop for a partial one may keep the other of two NaNs.
void share_elements(const Context& context, const Rows& rows, FunctionRef<void(Range)> body) {
  constexpr int64_t kBlock = 64;
  const int64_t size = rows.count * rows.width;
  context.parallel_for(ceil_div(size, kBlock), kGrainElements / kBlock, [&](Range blocks) {
    body({blocks.begin * kBlock, std::min(blocks.end * kBlock, size), blocks.part});
  });
}

Rows some_of(const Rows& rows, Range part) {
  return {rows.at(part.begin), rows.dtype, part.end - part.begin, rows.width, rows.stride};
}

int64_t row_grain(const Rows& rows) { return kGrainElements / std::max<int64_t>(rows.width, 32); }

}  // namespace

void add_scaled_rows(const Context& context, const MutableRows& table, double scale,
                     const Rows& gradient, const int64_t* targets) {
  const auto run = HWY_DYNAMIC_POINTER(add_scaled);
  if (targets == nullptr) {
    share_elements(context, gradient, [&](Range part) {
      run(elements_of(table, part), scale, elements_of(gradient, part), kFirstRow);
    });
  } else {
    context.parallel_for(gradient.count, row_grain(gradient), [&](Range part) {
      run(table, scale, some_of(gradient, part), targets + part.begin);
    });
  }
}

void adagrad_batch(const AdagradStep& step, const Rows& gradient, const int64_t* targets,
                   int64_t known_targets) {
  HWY_DYNAMIC_DISPATCH(adagrad)(step, gradient, targets, known_targets);
}

void adagrad_rows(const Context& context, const AdagradStep& step, const Rows& gradient,
                  const int64_t* targets) {
  if (targets == nullptr) {
    share_elements(context, gradient, [&](Range part) {
      adagrad_batch(
          {elements_of(step.table, part), elements_of(step.state, part), step.lr, step.eps},
          elements_of(gradient, part), kFirstRow, 1);
    });
  } else {
    context.parallel_for(gradient.count, row_grain(gradient), [&](Range part) {
      adagrad_batch(step, some_of(gradient, part), targets + part.begin, part.end - part.begin);
    });
  }
}

}  // namespace oploom::kernels
#endif
