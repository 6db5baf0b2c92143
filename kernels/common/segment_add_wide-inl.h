// Sums and means of segments of wide rows. A few rows at a time are read side by side from start to end,
// which the hardware follows better than blocks of columns.
#if defined(OPLOOM_KERNELS_COMMON_SEGMENT_ADD_WIDE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_SEGMENT_ADD_WIDE_INL_H_
#undef OPLOOM_KERNELS_COMMON_SEGMENT_ADD_WIDE_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_SEGMENT_ADD_WIDE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/common/segment_fold.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

inline constexpr int kFewRows = 8;

template <class T>
struct FewRows {
  const T* rows[kFewRows];
  Widened<T> weights[kFewRows];
  int64_t width;
  const Widened<T>* earlier = nullptr;  // The carried sum of the rows before, if there were any.
  Widened<T> divisor = 1;
  T* rounded = nullptr;  // Where a 16-bit sum goes, if not to `widened`.
  Widened<T>* widened;
  bool carries = true;  // Whether more rows will follow, so that the columns may stay dealt.
};

// Adds `kRows` rows in one plain loop that keeps many loads under way. With kAlone they are all that
// there is to a sum, which is stored as T.
template <int kRows, bool kAlone, class T>
HWY_NOINLINE HWY_FLATTEN void add_few(const FewRows<T>& given) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const FewRows<T> few = given;
  const bool rounds = kIsHalf<T> && (kAlone || few.rounded != nullptr);
  const bool divides = !kAlone && few.divisor != 1;
  const auto sum_at = [&](int64_t at, auto count, const auto& load) HWY_ATTR {
    auto sum =
        kAlone || few.earlier == nullptr ? hn::Zero(d) : load_widened(d, few.earlier + at, count);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r)
      sum = hn::MulAdd(load(few.rows[r]), hn::Set(d, few.weights[r]), sum);
    return divides ? hn::Div(sum, hn::Set(d, few.divisor)) : sum;
  };
  int64_t at = 0;
  for (; at + 2 * kLanes <= few.width; at += 2 * kLanes) {
    auto first =
        sum_at(at, Whole{}, [&](const T* row) HWY_ATTR { return load_dealt(d, row + at, 0); });
    auto second = sum_at(at + kLanes, Whole{},
                         [&](const T* row) HWY_ATTR { return load_dealt(d, row + at, 1); });
    if (rounds) {
      store_dealt(d, first, second, few.rounded + at);
      continue;
    }
    if (!few.carries) undeal<T>(d, first, second);
    hn::StoreU(first, d, few.widened + at);
    hn::StoreU(second, d, few.widened + at + kLanes);
  }
  for (; at < few.width; at += kLanes) {
    const auto count = static_cast<size_t>(std::min(kLanes, few.width - at));
    const auto sum =
        sum_at(at, count, [&](const T* row) HWY_ATTR { return load_widened(d, row + at, count); });
    rounds ? store_narrowed(d, sum, few.rounded + at, count)
           : store_narrowed(d, sum, few.widened + at, count);
  }
}

template <bool kAlone, class T>
void add_few(const FewRows<T>& few, int count) {
  static constexpr auto kLoops = []<int... kCounts>(std::integer_sequence<int, kCounts...>) {
    return std::array{&add_few<kCounts, kAlone, T>...};
  }(std::make_integer_sequence<int, kFewRows + 1>());
  kLoops[count](few);
}

// Adds `width` columns from `column` on of entries [first, last), and returns how many it has kept.
template <class T>
int64_t add_columns(const FoldInput& input, int64_t first, int64_t last, int64_t column,
                    int64_t width, Widened<T>* carry, char* out, FoldOutput form) {
  using A = Widened<T>;
  const auto* weights = static_cast<const A*>(input.reduction.weights);
  const T* source = static_cast<const T*>(input.source.data) + column;
  FewRows<T> few{};
  few.width = width;
  few.widened = carry;
  int count = 0;
  int64_t kept = 0;
  for (int64_t entry = first; entry < last; ++entry) {
    if (input.rows[entry] < 0) continue;
    if (count == kFewRows) {
      add_few<kFewRows, false>(few);
      count = 0;
      few.earlier = carry;
    }
    few.rows[count] = source + input.rows[entry] * input.source.stride;
    few.weights[count++] = weights != nullptr ? weights[entry] : 1;
    ++kept;
  }
  few.carries = false;
  if (form != FoldOutput::kPartial && input.reduction.op == SegmentOp::kMean)
    few.divisor = static_cast<A>(std::max<int64_t>(kept, 1));
  if (kIsHalf<T> && form == FoldOutput::kRounded) {
    few.rounded = reinterpret_cast<T*>(out) + column;
  } else {
    few.widened = reinterpret_cast<A*>(out) + column;
  }
  const bool alone = kept <= kFewRows && few.divisor == 1 && form == FoldOutput::kRounded;
  alone ? add_few<true>(few, count) : add_few<false>(few, count);
  return kept;
}

// Folds one segment of the run, and returns how many of its entries it has kept.
template <class T>
HWY_NOINLINE int64_t add_wide_rows(const FoldInput& input, const FoldRun& run, int64_t segment) {
  constexpr int64_t kCarried = 16384 / sizeof(Widened<T>);
  HWY_ALIGN Widened<T> carry[kCarried];
  const int64_t width = input.source.width;
  const int64_t first = run.segments.start(segment);
  const int64_t last = run.segments.start(segment + 1);
  const int64_t most = last - first <= kFewRows ? width : kCarried;
  int64_t kept = 0;
  for (int64_t column = 0; column < width; column += most) {
    kept = add_columns<T>(input, first, last, column, std::min(most, width - column), carry,
                          run.result(segment), run.form);
  }
  return kept;
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
