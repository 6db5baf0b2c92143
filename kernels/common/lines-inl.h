// Running one piece of vector code along every line of an axis, whichever axis it is.
//
//   for_each_line(context, out, axis, std::array{x}, [](auto line, T* y, auto inputs) HWY_ATTR {
//     const auto total = line.sum([&](int64_t at, auto count) HWY_ATTR { return ...; });
//     line.each([&](int64_t at, auto count) HWY_ATTR { ... });
//   });
//
// `at` is an offset in a contiguous array, and `count` is for load_widened and store_narrowed.
// Along the last axis a vector holds neighbours in one line; along another, a place in several
// lines. Either way, each lane of a `sum` or `max` holds the result for that lane's line. The steps
// of a long row may run on several threads at once.
#if defined(OPLOOM_KERNELS_COMMON_LINES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_LINES_INL_H_
#undef OPLOOM_KERNELS_COMMON_LINES_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_LINES_INL_H_
#endif

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "kernels/common/column_panel-inl.h"
#include "kernels/common/vectors-inl.h"
#include "oploom/runtime/context.h"
#include "oploom/runtime/matrix_copy.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// Sums are taken in blocks of this many vectors, so that a long line loses little accuracy.
inline constexpr int64_t kVectorsPerSum = 128;
inline constexpr int64_t kVectorsPerThread = 512;
inline constexpr int64_t kMostNarrowColumns = 3;
inline constexpr int64_t kLongestShortRow = 24;
inline constexpr int64_t kShortestLongRow = 32768;

template <class D>
struct RowLine {
  int64_t first;
  int64_t length;
  hn::TFromD<D>* spare = nullptr;  // For 16-bit floats, room for the line as floats.

  // Asks for the same place in the next line, so that a slow pass hides that line's loads.
  template <class T>
  HWY_INLINE void prefetch_next(const T* place) const {
    hwy::Prefetch(place + length);
  }

  template <class Step>
  HWY_INLINE void each(const Step& step) const {
    for_each_vector<2>(D(), length,
                       [&](int64_t i, auto count) HWY_ATTR { step(first + i, count); });
  }

  template <class Term>
  HWY_INLINE hn::Vec<D> max(const Term& term) const {
    const auto greater = [](auto a, auto b) HWY_ATTR { return hn::Max(a, b); };
    return hn::MaxOfLanes(D(), fold(first, first + length, hn::Neg(hn::Inf(D())), term, greater));
  }

  template <class Term>
  HWY_INLINE hn::Vec<D> sum(const Term& term) const {
    const auto plus = [](auto a, auto b) HWY_ATTR { return hn::Add(a, b); };
    const int64_t end = first + length;
    auto total = hn::Zero(D());
    int64_t at = first;
    do {
      const int64_t next = std::min(at + kVectorsPerSum * kLanes, end);
      total += fold(at, next, hn::Zero(D()), term, plus);
      at = next;
    } while (at < end);
    return hn::SumOfLanes(D(), total);
  }

 private:
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // Terms are combined in pairs first, so that they need not all wait for each other.
  template <class Term, class Combine>
  static HWY_INLINE hn::Vec<D> fold(int64_t at, int64_t end, hn::Vec<D> neutral, const Term& term,
                                    const Combine& combine) {
    auto result = neutral;
    for (; at + 2 * kLanes <= end; at += 2 * kLanes) {
      const auto earlier = term(at, Whole{});
      result = combine(result, combine(earlier, term(at + kLanes, Whole{})));
    }
    if (at == end) return result;
    if (at + kLanes <= end) {
      result = combine(result, term(at, Whole{}));
      at += kLanes;
    }
    if (at == end) return result;
    const auto count = static_cast<size_t>(end - at);
    return combine(result, hn::IfThenElse(hn::FirstN(D(), count), term(at, count), neutral));
  }
};

// A row in pieces that threads can share, or that one takes in turn with the same bits.
template <class D>
struct LongRowLine {
  static constexpr int64_t kPiece = 8192;

  int64_t first;
  int64_t length;
  hn::TFromD<D>* spare;
  hn::TFromD<D>* results;  // One a piece.
  const Context* sharers;  // Or null.

  template <class T>
  HWY_INLINE void prefetch_next(const T* /*place*/) const {}

  template <class Step>
  HWY_INLINE void each(const Step& step) const {
    for_each_piece([&](RowLine<D> piece, int64_t /*number*/) HWY_ATTR { piece.each(step); });
  }

  template <class Term>
  HWY_INLINE hn::Vec<D> max(const Term& term) const {
    for_each_piece([&](RowLine<D> piece, int64_t number)
                       HWY_ATTR { results[number] = hn::GetLane(piece.max(term)); });
    return pieces().max(result());
  }

  template <class Term>
  HWY_INLINE hn::Vec<D> sum(const Term& term) const {
    for_each_piece([&](RowLine<D> piece, int64_t number)
                       HWY_ATTR { results[number] = hn::GetLane(piece.sum(term)); });
    return pieces().sum(result());
  }

 private:
  RowLine<D> pieces() const { return {0, ceil_div(length, kPiece)}; }

  HWY_INLINE auto result() const {
    return [this](int64_t at, auto count)
               HWY_ATTR { return load_widened(D(), results + at, count); };
  }

  template <class OnPiece>
  HWY_INLINE void for_each_piece(const OnPiece& on_piece) const {
    run([&](Range share) HWY_ATTR HWY_FLATTEN {
      for (int64_t i = share.begin; i < share.end; ++i)
        on_piece({first + i * kPiece, std::min(kPiece, length - i * kPiece)}, i);
    });
  }

  HWY_NOINLINE void run(FunctionRef<void(Range)> body) const {
    const int64_t count = pieces().length;
    sharers != nullptr ? sharers->parallel_for(count, 2, body) : body({0, count, 0});
  }
};

template <class D, class Count>
struct ColumnLines {
  int64_t first;
  int64_t length;
  int64_t stride;
  Count columns;

  template <class T>
  HWY_INLINE void prefetch_next(const T* /*place*/) const {}

  template <class Step>
  HWY_INLINE void each(const Step& step) const {
    for (int64_t i = 0; i < length; ++i) step(first + i * stride, columns);
  }

  template <class Term>
  HWY_INLINE hn::Vec<D> max(const Term& term) const {
    auto greatest = hn::Neg(hn::Inf(D()));
    each([&](int64_t at, Count count) HWY_ATTR { greatest = hn::Max(greatest, term(at, count)); });
    return greatest;
  }

  template <class Term>
  HWY_INLINE hn::Vec<D> sum(const Term& term) const {
    auto total = hn::Zero(D());
    for (int64_t i = 0; i < length; i += kVectorsPerSum) {
      auto block = hn::Zero(D());
      ColumnLines{first + i * stride, std::min(kVectorsPerSum, length - i), stride, columns}.each(
          [&](int64_t at, Count count) HWY_ATTR { block += term(at, count); });
      total += block;
    }
    return total;
  }
};

// Calls `visit(first, columns)` for each task, a piece of up to `width` columns from offset `first` on.
template <class Visit>
HWY_INLINE void for_each_piece(AxisSplit split, int64_t width, Range tasks, const Visit& visit) {
  const int64_t pieces = ceil_div(split.inner, width);
  int64_t slab = tasks.begin / pieces;
  int64_t column = tasks.begin % pieces * width;
  for (int64_t task = tasks.begin; task < tasks.end; ++task, column += width) {
    if (column >= split.inner) {
      column = 0;
      ++slab;
    }
    visit(slab * split.length * split.inner + column, std::min(width, split.inner - column));
  }
}

template <class T, size_t kInputs, class Body>
void for_each_strip(const Context& context, AxisSplit split, T* y,
                    std::array<const T*, kInputs> inputs, const Body& body) {
  using D = hn::ScalableTag<Widened<T>>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const int64_t strips = split.outer * ceil_div(split.inner, kLanes);
  context.parallel_for(strips, kVectorsPerThread / split.length, [&](Range tasks) HWY_ATTR {
    for_each_piece(split, kLanes, tasks, [&](int64_t first, int64_t columns) HWY_ATTR {
      const auto run = [&]<class Count>(Count count) HWY_ATTR {
        body(ColumnLines<D, Count>{first, split.length, split.inner, count}, y, inputs);
      };
      columns == kLanes ? run(Whole{}) : run(static_cast<size_t>(columns));
    });
  });
}

// Whether the rows of a strip would leave the cache between passes, by their spacing or their number.
inline bool strips_leave_cache(AxisSplit split, int64_t item_size) {
  const int64_t row_bytes = split.inner * item_size;
  if (split.length <= 8 || row_bytes < 256) return false;
  return lines_collide(split.inner, item_size) || split.length >= (row_bytes >= 2048 ? 512 : 4096);
}

// The same as `for_each_strip`, on copies of several strips at a time.
template <class T, size_t kInputs, class Body>
void for_each_staged_strip(const Context& context, AxisSplit split, T* y,
                           std::array<const T*, kInputs> inputs, const Body& body) {
  using D = hn::ScalableTag<Widened<T>>;
  using Panel = ColumnPanel<T>;
  constexpr int64_t kArrays = kInputs + 1;
  constexpr int64_t kStagedBytes = 128 << 10;
  const int64_t length = split.length;
  const int64_t row_bytes = std::clamp<int64_t>(kStagedBytes / kArrays / length, 128, 1024);
  const int64_t across = round_up(ceil_div(split.inner * int64_t{sizeof(T)}, row_bytes),
                                  split.outer == 1 ? context.threads() : 1);
  const int64_t width = round_up(ceil_div(split.inner, across), Panel::kLineItems);
  const int64_t pitch = Panel::strip_pitch(length);
  const int64_t room = width / Panel::kLanes * pitch;
  const int64_t panels = split.outer * ceil_div(split.inner, width);
  const int64_t grain = kVectorsPerThread * Panel::kLanes / (length * width);
  T* rooms = context.scratch<T>(context.parts(panels, grain) * kArrays * room);
  context.parallel_for(panels, grain, [&](Range tasks) HWY_ATTR {
    T* own = rooms + tasks.part * kArrays * room;
    T* out = own + kInputs * room;
    for_each_piece(split, width, tasks, [&](int64_t first, int64_t columns) HWY_ATTR {
      const Panel panel = {length, columns, split.inner};
      std::array<const T*, kInputs> in;
      for (size_t i = 0; i < kInputs; ++i) {
        panel.stage(inputs[i] + first, own + i * room);
        in[i] = own + i * room;
      }
      for (int64_t strip = 0; strip * Panel::kLanes < columns; ++strip)
        body(ColumnLines<D, Whole>{strip * pitch, length, Panel::kLanes, {}}, out, in);
      panel.unstage(out, y + first);
    });
  });
}

// Rows so short that they would leave lanes idle and wait on their sums are transposed, a row a lane.
template <class T, size_t kInputs, class Body>
void for_each_short_row(const Context& context, AxisSplit split, T* y,
                        std::array<const T*, kInputs> inputs, const Body& body) {
  using D = hn::ScalableTag<Widened<T>>;
  constexpr int64_t kRows = 64;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const int64_t length = split.length;
  const MatrixStrides in_rows = {length, 1};
  const MatrixStrides in_lanes = {1, kRows};
  const int64_t grain = kVectorsPerThread * kLanes / (length + 1);
  context.parallel_for(split.outer, grain, [&](Range share) HWY_ATTR {
    HWY_ALIGN T stages[kInputs + 1][kLongestShortRow * kRows];
    std::array<const T*, kInputs> in;
    for (int64_t first = share.begin; first < share.end; first += kRows) {
      const int64_t rows = std::min(kRows, share.end - first);
      for (size_t i = 0; i < kInputs; ++i) {
        // Spare lanes are zeros, so that every row runs the same instructions and makes the same NaNs.
        for (int64_t j = 0; rows % kLanes != 0 && j < length; ++j) {
          store_narrowed(D(), hn::Zero(D()), stages[i] + j * kRows + rows / kLanes * kLanes);
        }
        copy_matrix(inputs[i] + first * length, in_rows, stages[i], in_lanes, rows, length,
                    sizeof(T));
        in[i] = stages[i];
      }
      for (int64_t row = 0; row < rows; row += kLanes) {
        body(ColumnLines<D, Whole>{row, length, kRows, {}}, +stages[kInputs], in);
      }
      copy_matrix(stages[kInputs], in_lanes, y + first * length, in_rows, rows, length, sizeof(T));
    }
  });
}

template <class T, size_t kInputs, class Body>
void for_each_long_row(const Context& context, AxisSplit split, T* y,
                       std::array<const T*, kInputs> inputs, const Body& body) {
  using Line = LongRowLine<hn::ScalableTag<Widened<T>>>;
  const int64_t length = split.length;
  const bool shared = split.outer % context.threads() != 0 && split.outer < 4 * context.threads() &&
                      split.outer * 2 * Line::kPiece < length;
  const int64_t grain = shared ? split.outer : 1;
  const int64_t spare = kIsHalf<T> ? round_up(length, 64) : 0;
  const int64_t room = spare + round_up(ceil_div(length, Line::kPiece), 64);
  auto* rooms = context.scratch<Widened<T>>(context.parts(split.outer, grain) * room);
  const auto run = [&](Range rows) HWY_ATTR {
    auto* own = rooms + rows.part * room;
    for (int64_t row = rows.begin; row < rows.end; ++row)
      body(Line{row * length, length, own, own + spare, shared ? &context : nullptr}, y, inputs);
  };
  const FunctionRef<void(Range)> one_loop = run;
  shared ? one_loop({0, split.outer, 0}) : context.parallel_for(split.outer, 1, one_loop);
}

template <class T, size_t kInputs, class Body>
void for_each_row(const Context& context, AxisSplit split, T* y,
                  std::array<const T*, kInputs> inputs, const Body& body) {
  using D = hn::ScalableTag<Widened<T>>;
  const int64_t length = split.length;
  if (length <= kLongestShortRow) return for_each_short_row(context, split, y, inputs, body);
  if (length >= kShortestLongRow) return for_each_long_row(context, split, y, inputs, body);
  const int64_t grain = kVectorsPerThread / (length / static_cast<int64_t>(hn::Lanes(D())) + 4);
  const int64_t room = round_up(length, 1024);
  auto* rooms =
      kIsHalf<T> ? context.scratch<Widened<T>>(context.parts(split.outer, grain) * room) : nullptr;
  context.parallel_for(split.outer, grain, [&](Range rows) HWY_ATTR {
    for (int64_t row = rows.begin; row < rows.end; ++row)
      body(RowLine<D>{row * length, length, kIsHalf<T> ? rooms + rows.part * room : nullptr}, y,
           inputs);
  });
}

// Columns too few to fill a vector are transposed to rows.
template <class T, size_t kInputs, class Body>
void for_each_narrow_column(const Context& context, AxisSplit split, T* y,
                            std::array<const T*, kInputs> inputs, const Body& body) {
  const Dims shape = {split.outer, split.inner, split.length};
  const Dims strides = {split.length * split.inner, 1, split.inner};
  for (const T*& input : inputs)
    input = context.contiguous(View<const T>{input, kDTypeOf<T>, shape, strides}).data;
  T* rows = context.scratch<T>(shape.product());
  for_each_row(context, {split.outer * split.inner, split.length, 1}, rows, inputs, body);
  context.copy({rows, kDTypeOf<T>, shape, contiguous_strides(shape)},
               {y, kDTypeOf<T>, shape, strides});
}

// Calls `body(line, y, inputs)` on all threads, with lines of vectors of Widened<T>. The inputs are
// contiguous, with the shape of `y`. `body` must use the pointers that it is given.
template <class T, size_t kInputs, class Body>
void for_each_line(const Context& context, const View<T>& y, int axis,
                   std::array<const T*, kInputs> inputs, const Body& body) {
  if (y.size() == 0) return;
  const AxisSplit split = split_at(y.shape, axis);
  if (split.inner == 1) return for_each_row(context, split, y.data, inputs, body);
  if (split.inner <= kMostNarrowColumns && split.length >= 16)
    return for_each_narrow_column(context, split, y.data, inputs, body);
  if (strips_leave_cache(split, sizeof(T)))
    return for_each_staged_strip(context, split, y.data, inputs, body);
  for_each_strip(context, split, y.data, inputs, body);
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
