#include "kernels/common/axis_sum.h"

#include <algorithm>
#include <utility>

#include "kernels/common/axis_sum_passes.h"
#include "kernels/common/convert.h"
#include "kernels/common/wrapping.h"
#include "oploom/runtime/matrix_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/axis_sum.cc"
#include <hwy/foreach_target.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

// The columns that are summed together, and the totals that are kept before they are written.
constexpr int64_t kBlockWidth = 1024;
constexpr int64_t kItemsPerThread = 16384;
constexpr int64_t kPackedItems = 4 * kBlockWidth;
constexpr int64_t kNarrowWidth = 32;
constexpr int64_t kFoldedRows = 16;

template <class T>
using Total = std::conditional_t<kIsFloat<T>, double, int64_t>;

template <class T, class D>
using Terms = hn::Rebind<Widened<T>, D>;

template <class D, class V>
HWY_INLINE hn::Vec<D> as_totals(D d, V terms) {
  if constexpr (sizeof(hn::TFromV<V>) == 8) {
    return terms;
  } else {
    return hn::PromoteTo(d, terms);
  }
}

template <class D, class T, class Count>
HWY_INLINE hn::Vec<D> one_term(D d, const T* from, Count count) {
  return as_totals(d, load_widened(Terms<T, D>(), from, count));
}

// AMD's adders also do the conversions, so its idle multipliers are given the sums.
template <class V>
HWY_INLINE V add_on_multipliers(V a, V b) {
  return hn::MulAdd(a, hn::Set(hn::DFromV<V>(), 1), b);
}

// The sum of four vectors, `stride` apart. Floats are wide enough for four 16-bit ones.
template <class D, class T, class Count>
HWY_INLINE hn::Vec<D> four_terms(D d, const T* from, int64_t stride, Count count) {
  const auto term = [&](int64_t i) HWY_ATTR {
    if constexpr (kIsHalf<T>) {
      return load_widened(Terms<T, D>(), from + i * stride, count);
    } else {
      return one_term(d, from + i * stride, count);
    }
  };
  if constexpr (std::is_same_v<T, float>) {
    return add_on_multipliers(add_on_multipliers(term(0), term(1)),
                              add_on_multipliers(term(2), term(3)));
  }
  return as_totals(d, (term(0) + term(1)) + (term(2) + term(3)));
}

// The sum of a row's first `blocks` blocks, each of which would fill 8 vectors of totals.
template <class D, class T>
HWY_INLINE hn::Vec<D> sum_blocks(D d, const T* row, int64_t blocks) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  hn::Vec<D> totals[8];
#pragma GCC unroll 8
  for (auto& total : totals) total = hn::Zero(d);
  const auto add = [&](int j, auto terms)
                       HWY_ATTR { totals[j] = add_on_multipliers(as_totals(d, terms), totals[j]); };
  for (; blocks > 0; --blocks, row += 8 * kLanes) {
    if constexpr (kIsHalf<T>) {
      const hn::Repartition<float, D> df;
      const auto term = [&](int j) HWY_ATTR { return load_dealt(df, row, j); };
      const auto four = (term(0) + term(1)) + (term(2) + term(3));
      add(0, hn::LowerHalf(Terms<T, D>(), four));
      add(1, hn::UpperHalf(Terms<T, D>(), four));
    } else {
#pragma GCC unroll 8
      for (int j = 0; j < 8; ++j) add(j, hn::LoadU(Terms<T, D>(), row + j * kLanes));
    }
  }
  return ((totals[0] + totals[1]) + (totals[2] + totals[3])) +
         ((totals[4] + totals[5]) + (totals[6] + totals[7]));
}

template <class T>
HWY_INLINE Total<T> sum_row(const T* row, int64_t length) {
  const hn::ScalableTag<Total<T>> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto total = hn::Zero(d);
  int64_t i = 0;
  if constexpr (kIsFloat<T> && sizeof(T) < 8) {
    if (const int64_t blocks = length / (8 * lanes); blocks >= 4) {
      total = sum_blocks(d, row, blocks);
      i = blocks * 8 * lanes;
    }
  }
  for (; i + 4 * lanes <= length; i += 4 * lanes) total += four_terms(d, row + i, lanes, Whole{});
  for_each_vector(d, length - i, [&](int64_t j, auto count) HWY_ATTR {
    total += one_term(d, row + i + j, count);
  });
  return hn::ReduceSum(d, total);
}

// Sets `width` totals, or adds to them unless `fresh`. It writes up to a vector beyond them.
template <class T>
HWY_NOINLINE void sum_columns(const T* first, int64_t length, int64_t stride, int64_t width,
                              bool fresh, Total<T>* totals) {
  const hn::ScalableTag<Total<T>> d;
  const auto add_to = [&](int64_t column, auto terms) HWY_ATTR {
    hn::StoreU(fresh ? terms : hn::LoadU(d, totals + column) + terms, d, totals + column);
  };
  int64_t row = 0;
  if constexpr (kIsHalf<T>) {
    // Eight rows in whole vectors of floats share the cost of widening those.
    const hn::ScalableTag<float> df;
    const int64_t whole = width / hn::MaxLanes(df) * hn::MaxLanes(df);
    for (; whole > 0 && row + 8 <= length; row += 8, fresh = false) {
      const T* rows = first + row * stride;
      for (int64_t at = 0; at < whole; at += hn::MaxLanes(df)) {
        const auto term = [&](int i) HWY_ATTR { return load_widened(df, rows + i * stride + at); };
        const auto four = [&](int i) HWY_ATTR {
          return add_on_multipliers(term(i) + term(i + 1), term(i + 2) + term(i + 3));
        };
        const auto eight = add_on_multipliers(four(0), four(4));
        add_to(at, hn::PromoteLowerTo(d, eight));
        add_to(at + hn::MaxLanes(d), hn::PromoteUpperTo(d, eight));
      }
      for_each_vector(d, width - whole, [&](int64_t i, auto count) HWY_ATTR {
        const T* own = rows + whole + i;
        add_to(whole + i,
               four_terms(d, own, stride, count) + four_terms(d, own + 4 * stride, stride, count));
      });
    }
  }
  for (; row + 4 <= length; row += 4, fresh = false) {
    for_each_vector(d, width, [&](int64_t column, auto count) HWY_ATTR {
      add_to(column, four_terms(d, first + row * stride + column, stride, count));
    });
  }
  for (; row < length; ++row, fresh = false) {
    for_each_vector(d, width, [&](int64_t column, auto count) HWY_ATTR {
      add_to(column, one_term(d, first + row * stride + column, count));
    });
  }
}

// Narrow rows that follow each other are read as fewer, wider ones, which fill the vectors.
template <class T>
HWY_NOINLINE void sum_narrow_columns(const T* first, int64_t length, int64_t width,
                                     Total<T>* totals) {
  HWY_ALIGN Total<T> wide[kFoldedRows * kNarrowWidth + HWY_LANES(Total<T>)];
  const int64_t rest = length % kFoldedRows;
  sum_columns(first, length / kFoldedRows, kFoldedRows * width, kFoldedRows * width, true, wide);
  sum_columns(wide, kFoldedRows, width, width, true, totals);
  sum_columns(first + (length - rest) * width, rest, width, width, false, totals);
}

// Sets a total for each of `count` rows.
template <class T>
HWY_NOINLINE void sum_rows(const T* first, int64_t count, int64_t pitch, int64_t length,
                           Total<T>* totals) {
  for (int64_t i = 0; i < count; ++i) totals[i] = sum_row(first + i * pitch, length);
}

// The same for rows with gaps, which are packed several at a time, or a part of one.
template <class T>
HWY_NOINLINE void sum_rows_with_gaps(const T* first, int64_t count, MatrixStrides strides,
                                     int64_t length, Total<T>* totals) {
  HWY_ALIGN T buffer[kPackedItems];
  const int64_t most = std::max<int64_t>(kPackedItems / length, 1);
  for (int64_t row = 0; row < count; row += most) {
    const int64_t rows = std::min(most, count - row);
    for (int64_t at = 0; at < length; at += kPackedItems) {
      const int64_t part = std::min(kPackedItems, length - at);
      copy_matrix(first + row * strides.row + at * strides.column, strides, buffer, {part, 1}, rows,
                  part, sizeof(T));
      const Wrapping<Total<T>> earlier = at > 0 ? totals[row] : 0;
      sum_rows(buffer, rows, part, part, totals + row);
      if (at > 0) totals[row] = static_cast<Total<T>>(earlier + Wrapping<Total<T>>(totals[row]));
    }
  }
}

// Columns with gaps between them are packed too, and short ones whole, a strip of them at a time.
template <class T>
HWY_NOINLINE void sum_columns_with_gaps(const SumPass& pass, const T* first, int64_t length,
                                        int64_t width, Total<T>* totals) {
  constexpr int64_t kStrip = 128;
  HWY_ALIGN T buffer[kPackedItems];
  const int64_t step = pass.stride < pass.inner_stride && length > 4 ? kStrip : width;
  for (int64_t column = 0; column < width; column += step) {
    const int64_t wide = std::min(step, width - column);
    const int64_t capacity = kPackedItems / wide;
    for (int64_t row = 0; row < length; row += capacity) {
      const int64_t rows = std::min(capacity, length - row);
      copy_matrix(first + row * pass.stride + column * pass.inner_stride,
                  {pass.stride, pass.inner_stride}, buffer, {wide, 1}, rows, wide, sizeof(T));
      sum_columns(buffer, rows, wide, wide, row == 0, totals + column);
    }
  }
}

// Divides `count` totals, and writes them as the pass's results from `first` on.
template <class Sum>
HWY_NOINLINE void write_totals(const SumPass& pass, Sum* totals, int64_t first, int64_t count) {
  if constexpr (kIsFloat<Sum>) {
    const hn::ScalableTag<double> d;
    for_each_vector(d, pass.divisor == 1 ? 0 : count, [&](int64_t i, auto lanes) HWY_ATTR {
      store_narrowed(d, load_widened(d, totals + i, lanes) / hn::Set(d, pass.divisor), totals + i,
                     lanes);
    });
  }
  convert_run(totals, kDTypeOf<Sum>, static_cast<char*>(pass.to) + first * size_of(pass.to_dtype),
              pass.to_dtype, count);
}

// A task is a piece of a row. Evenly spaced ones of one length are taken together.
template <class T>
HWY_NOINLINE void run_row_tasks(const SumPass& pass, Range tasks) {
  HWY_ALIGN Total<T> totals[kBlockWidth];
  const bool whole_rows = pass.pieces == 1 && !pass.outer_shape.empty();
  const int64_t pitch = whole_rows ? pass.outer_strides.back() : pass.piece_length * pass.stride;
  for (int64_t begin = tasks.begin; begin < tasks.end; begin += kBlockWidth) {
    const int64_t end = std::min(begin + kBlockWidth, tasks.end);
    for (int64_t task = begin, count = 0; task < end; task += count) {
      const int64_t outer = task / pass.pieces;
      const int64_t at = task % pass.pieces * pass.piece_length;
      const int64_t length = std::min(pass.piece_length, pass.length - at);
      const int64_t alike = whole_rows ? pass.outer_shape.back() - outer % pass.outer_shape.back()
                                       : (pass.length - at) / pass.piece_length;
      count = std::clamp<int64_t>(alike, 1, end - task);
      const T* first = static_cast<const T*>(pass.from) + at * pass.stride +
                       offset_of(outer, pass.outer_shape, pass.outer_strides);
      if (pass.stride == 1) {
        sum_rows(first, count, pitch, length, totals + (task - begin));
      } else {
        sum_rows_with_gaps(first, count, {pitch, pass.stride}, length, totals + (task - begin));
      }
    }
    write_totals(pass, totals, begin, end - begin);
  }
}

// A task is a block of the columns of one piece. Tasks are numbered as their results lie.
template <class T>
HWY_NOINLINE void run_column_tasks(const SumPass& pass, int64_t blocks, Range tasks) {
  HWY_ALIGN Total<T> totals[kBlockWidth + HWY_LANES(Total<T>)];
  int64_t filled = 0;
  int64_t column = tasks.begin % blocks * kBlockWidth;
  int64_t written = tasks.begin / blocks * pass.inner + column;
  int64_t row = tasks.begin / blocks % pass.pieces * pass.piece_length;
  int64_t outer = tasks.begin / blocks / pass.pieces;
  for (int64_t task = tasks.begin; task < tasks.end; ++task) {
    const int64_t width = std::min(kBlockWidth, pass.inner - column);
    if (filled + width > kBlockWidth) {
      write_totals(pass, totals, written, filled);
      written += std::exchange(filled, 0);
    }
    const int64_t length = std::min(pass.piece_length, pass.length - row);
    const T* first = static_cast<const T*>(pass.from) + row * pass.stride +
                     column * pass.inner_stride +
                     offset_of(outer, pass.outer_shape, pass.outer_strides);
    if (pass.inner_stride != 1) {
      sum_columns_with_gaps(pass, first, length, width, totals + filled);
    } else if (width <= kNarrowWidth && pass.stride == width && length >= 8 * kFoldedRows) {
      sum_narrow_columns(first, length, width, totals + filled);
    } else {
      sum_columns(first, length, pass.stride, width, true, totals + filled);
    }
    filled += width;

    if (column += width; column < pass.inner) continue;
    column = 0;
    if (row += length; row < pass.length) continue;
    row = 0;
    ++outer;
  }
  write_totals(pass, totals, written, filled);
}

// Many short rows are summed as the columns of their transpose, a row a lane.
SumPass with_short_rows_turned(SumPass pass) {
  constexpr int64_t kManyRows = 16;
  const int last = pass.outer_shape.size() - 1;
  const int64_t longest = std::min<int64_t>(32, 63 / size_of(pass.from_dtype));
  if (pass.inner != 1 || pass.length == 0 || pass.length > longest || last < 0 ||
      pass.outer_shape[last] < kManyRows) {
    return pass;
  }
  pass.inner = std::exchange(pass.outer_shape[last], 1);
  pass.inner_stride = pass.outer_strides[last];
  return pass;
}

void run_sum_pass(const Context& context, const SumPass& given) {
  const SumPass pass = with_short_rows_turned(given);
  const int64_t blocks = ceil_div(pass.inner, kBlockWidth);
  // However few its elements, a task costs about as much as this many.
  constexpr int64_t kOverhead = 32;
  const int64_t task_items =
      kOverhead + std::min(pass.length, pass.piece_length) * std::min(pass.inner, kBlockWidth);
  context.parallel_for(pass.outer_shape.product() * pass.pieces * blocks,
                       kItemsPerThread / task_items + 1, [&](Range tasks) {
                         visit_dtype(pass.from_dtype, [&]<class T>(T /*zero*/) {
                           using Term = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
                           pass.inner == 1 ? run_row_tasks<Term>(pass, tasks)
                                           : run_column_tasks<Term>(pass, blocks, tasks);
                         });
                       });
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(run_sum_pass);

void sum_on_cpu(const Context& context, const AxisSum& sum) {
  sum_in_passes(context, sum, {convert_on_cpu, HWY_DYNAMIC_POINTER(run_sum_pass)});
}

}  // namespace oploom::kernels
#endif
