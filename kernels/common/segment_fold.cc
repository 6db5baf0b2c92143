#include "kernels/common/segment_fold.h"

#include <algorithm>
#include <bit>

#include "kernels/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/segment_fold.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/segment_add_wide-inl.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

enum class Step : uint8_t { kAdd, kAddWeighted, kAddWinners, kMax };

constexpr int64_t kTargetsAhead = 8;
constexpr int64_t kWideRowBytes = 1024;

// How many entries ahead `bytes` of each row are fetched: enough to cover the source's latency, and
// no more, or they evict each other. Fetching only takes the loads' turns if the source stays in the
// second-level cache, or if its rows are so long that the hardware follows them.
int64_t entries_ahead(const Rows& source, int64_t bytes) {
  const int64_t size = source.count * source.row_bytes();
  if (size <= (512 << 10) || source.row_bytes() >= (8 << 10)) return 0;
  return std::clamp<int64_t>((size <= (16 << 20) ? 4096 : 8192) / bytes, 4, 32);
}

// Only the commonest loop comes in odd sizes, and in sizes that need 32 registers.
template <class T, Step kStep>
constexpr bool kIsCommonest = std::is_same_v<T, float> && kStep == Step::kAdd;

template <class T, Step kStep>
constexpr int kMostVectors = kIsCommonest<T, kStep> && HWY_MAX_BYTES == 64 ? 16 : 8;

template <class V>
HWY_INLINE V max_or_nan(V best, V value) {
  return hn::IfThenElse(hn::Or(hn::Gt(value, best), hn::IsNaN(value)), value, best);
}

template <class D, class Count>
HWY_INLINE hn::Mask<D> won_by(D d, const int32_t* winners, int32_t tag, Count count) {
  const hn::RebindToSigned<D> di;
  const auto held = load_widened(hn::Rebind<int32_t, D>(), winners, count);
  if constexpr (sizeof(hn::TFromD<D>) == sizeof(int32_t)) {
    return hn::RebindMask(d, hn::Eq(held, hn::Set(di, tag)));
  } else {
    return hn::RebindMask(d, hn::Eq(hn::PromoteTo(di, held), hn::Set(di, tag)));
  }
}

template <class T, class D, class Count>
HWY_INLINE void store_as(FoldOutput form, D d, hn::Vec<D> values, void* row, int64_t column,
                         Count count) {
  if (!kIsHalf<T> || form != FoldOutput::kRounded) {
    store_narrowed(d, values, static_cast<Widened<T>*>(row) + column, count);
  } else {
    store_narrowed(d, values, static_cast<T*>(row) + column, count);
  }
}

// Folds `columns` columns from `column` on in kVectors registers. About half of them start at the first
// column and half end at the last, overlapping if need be, so only a row that is narrower than one
// vector needs partial loads. With kSplitsPairs, each two vectors are neighbours.
template <class T, Step kStep, int kVectors, class Count, bool kSplitsPairs = false>
class BlockFold {
 public:
  HWY_INLINE BlockFold(const FoldInput& input, int64_t ahead, int64_t column, int64_t columns,
                       Count count)
      : source_(static_cast<const T*>(input.source.data) + column),
        stride_(input.source.stride),
        width_(input.source.width),
        rows_(input.rows),
        final_entry_(input.entries - 1),
        reduction_(input.reduction),
        ahead_(ahead),
        column_(column),
        overlap_(kVectors > 1 ? kVectors * kLanes - columns : 0),
        last_column_(columns - 1),
        count_(count) {
    const uint64_t bytes = columns * sizeof(T);
    const uint64_t edges = reinterpret_cast<uintptr_t>(source_) | stride_ * sizeof(T) | bytes;
    ragged_ = (edges & (std::min<uint64_t>(std::bit_ceil(bytes), kCacheLine) - 1)) != 0;
  }

  // Folds segments [first, last) of the run.
  HWY_INLINE int64_t operator()(const FoldRun run, int64_t first, int64_t last) const {
    const int64_t out_size = run.form == FoldOutput::kRounded ? sizeof(T) : sizeof(A);
    int64_t kept = 0;
    for (int64_t segment = first; segment < last; ++segment) {
      int64_t row = segment - run.first;
      if (run.targets != nullptr) {
        row = run.targets[segment];
        const int64_t coming = run.targets[std::min(segment + kTargetsAhead, run.last - 1)];
        prefetch(run.out, coming * run.out_stride + column_ * out_size,
                 kFront * kLanes * sizeof(T));
      }
      kept = fold_one(run.segments.start(segment), run.segments.start(segment + 1),
                      run.out + row * run.out_stride, run.form);
    }
    return kept;
  }

 private:
  using A = Widened<T>;
  using D = hn::ScalableTag<A>;
  static constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));
  static constexpr int kFront = kSplitsPairs ? (kVectors + 2) / 4 * 2 : (kVectors + 1) / 2;

  HWY_INLINE int64_t offset(int v) const { return v * kLanes - (v >= kFront ? overlap_ : 0); }

  template <class Element>
  HWY_INLINE void fetch(const Element* matrix, int64_t at, bool ragged) const {
    constexpr int64_t kSize = sizeof(Element);
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; v += std::max<int>(kCacheLine / (kLanes * kSize), 1))
      prefetch_lines(matrix, (at + offset(v)) * kSize, 1);
    if (ragged) prefetch_lines(matrix, (at + last_column_) * kSize, 1);
  }

  HWY_INLINE hn::Vec<D> load(int64_t row, int v) const {
    const T* start = source_ + row * stride_;
    if constexpr (kSplitsPairs) {
      return load_dealt(D(), start + offset(v & ~1), v % 2);
    } else {
      return load_widened(D(), start + offset(v), count_);
    }
  }

  HWY_INLINE hn::Vec<D> step(hn::Vec<D> folded, int64_t entry, int64_t row, int v) const {
    const D d;
    const auto value = load(row, v);
    if constexpr (kStep == Step::kAdd) {
      return hn::Add(folded, value);
    } else if constexpr (kStep == Step::kAddWeighted) {
      return hn::MulAdd(value, hn::Set(d, static_cast<const A*>(reduction_.weights)[entry]),
                        folded);
    } else if constexpr (kStep == Step::kAddWinners) {
      const int32_t* winners = reduction_.winners + row * width_ + column_ + offset(v);
      const auto won = won_by(d, winners, reduction_.tags[entry], count_);
      return hn::Add(folded, hn::IfThenElseZero(won, value));
    } else {
      return max_or_nan(folded, value);
    }
  }

  HWY_INLINE int64_t fold_one(int64_t first, int64_t last, void* out, FoldOutput form) const {
    const D d;
    hn::Vec<D> folded[kVectors];
#pragma GCC unroll 16
    for (auto& vector : folded) vector = kStep == Step::kMax ? hn::Neg(hn::Inf(d)) : hn::Zero(d);
    int64_t kept = last - first;
    for (int64_t entry = first; entry < last; ++entry) {
      if (ahead_ > 0) {
        const int64_t coming = rows_[std::min(entry + ahead_, final_entry_)];
        fetch(source_, coming * stride_, ragged_);
        if (kStep == Step::kAddWinners) fetch(reduction_.winners, coming * width_ + column_, true);
      }
      const int64_t row = rows_[entry];
      if (HWY_UNLIKELY(row < 0)) {
        --kept;
        continue;
      }
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) folded[v] = step(folded[v], entry, row, v);
    }

    if (form != FoldOutput::kPartial && reduction_.op != SegmentOp::kSum) {
      const auto divisor = hn::Set(d, static_cast<A>(kept));
#pragma GCC unroll 16
      for (auto& vector : folded) {
        vector = kept == 0 ? hn::Zero(d) : kStep == Step::kMax ? vector : hn::Div(vector, divisor);
      }
    }
    if constexpr (kSplitsPairs) {
      if (form == FoldOutput::kRounded) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; v += 2)
          store_dealt(d, folded[v], folded[v + 1], static_cast<T*>(out) + column_ + offset(v));
        return kept;
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; v += 2) {
        const auto even = folded[v];
        folded[v] = hn::InterleaveWholeLower(d, even, folded[v + 1]);
        folded[v + 1] = hn::InterleaveWholeUpper(d, even, folded[v + 1]);
      }
    }
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      store_as<T>(form, d, folded[v], out, column_ + offset(v), count_);
    }
    return kept;
  }

  const T* source_;
  int64_t stride_;
  int64_t width_;
  const int64_t* rows_;
  int64_t final_entry_;
  SegmentReduction reduction_;
  int64_t ahead_;
  int64_t column_;
  int64_t overlap_;
  int64_t last_column_;
  bool ragged_;  // Whether the block may reach into one more cache line than its size needs.
  Count count_;
};

// Folds a block of up to kMostVectors vectors' columns.
template <class T, Step kStep, int kVectors = 2>
HWY_INLINE int64_t fold_block(const FoldInput& input, int64_t ahead, int64_t column,
                              int64_t columns, const FoldRun& run, int64_t first, int64_t last) {
  constexpr int64_t kColumns = kVectors * int64_t{HWY_LANES(Widened<T>)};
  if constexpr (kVectors < kMostVectors<T, kStep>) {
    constexpr int kNext = kVectors + (kIsCommonest<T, kStep> ? 1 : 2);
    if (columns > kColumns)
      return fold_block<T, kStep, kNext>(input, ahead, column, columns, run, first, last);
  }
  // Two neighbouring vectors of bfloat16 are widened fastest as their even and their odd columns.
  constexpr bool kPairs = std::is_same_v<T, BFloat16> && kStep != Step::kAddWinners;
  if constexpr (kPairs && kVectors == 2) {
    if (columns < kColumns)
      return BlockFold<T, kStep, 2, Whole>(input, ahead, column, columns, {})(run, first, last);
  }
  return BlockFold<T, kStep, kVectors, Whole, kPairs>(input, ahead, column, columns, {})(run, first,
                                                                                         last);
}

template <class T, Step kStep>
int64_t fold(const FoldInput& input, const FoldRun& run) {
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<Widened<T>>()));
  const int64_t width = input.source.width;
  constexpr int64_t kBlock = kMostVectors<T, kStep> * kLanes;
  const int64_t most_ahead = entries_ahead(input.source, std::min(width, kBlock) * sizeof(T));
  if (width < kLanes) {
    return BlockFold<T, kStep, 1, size_t>(input, most_ahead, 0, width, width)(run, run.first,
                                                                              run.last);
  }
  // Rows of several blocks are finished a few at a time, and wide ones singly, to read and write
  // each from start to end.
  const int64_t row_bytes = input.source.row_bytes();
  const bool wide = row_bytes > kWideRowBytes;
  const int64_t together = wide ? 1 : width <= kBlock ? run.last - run.first : 8;
  int64_t kept = 0;
  for (int64_t first = run.first; first < run.last; first += together) {
    const int64_t last = std::min(first + together, run.last);
    const int64_t length = run.segments.start(last) - run.segments.start(first);
    if constexpr (kStep == Step::kAdd || kStep == Step::kAddWeighted) {
      if (wide && (row_bytes >= 2 * kWideRowBytes || length <= kFewRows)) {
        kept = add_wide_rows<T>(input, run, first);
        continue;
      }
    }
    // In wide rows the same columns of the next segment are far enough ahead.
    const int64_t ahead = wide ? std::min(std::max<int64_t>(length, 2), most_ahead) : most_ahead;
    for (int64_t column = 0, columns = 0; column < width; column += columns) {
      const int64_t left = width - column;
      columns = left <= kBlock ? left : left < kBlock + kLanes ? kBlock - 2 * kLanes : kBlock;
      kept = fold_block<T, kStep>(input, ahead, column, columns, run, first, last);
    }
  }
  return kept;
}

template <class A>
void merge(const FoldInput& input, const void* from, void* into) {
  const hn::ScalableTag<A> d;
  const bool max = input.reduction.op == SegmentOp::kMax;
  for_each_vector(d, input.source.width, [&](int64_t i, auto count) HWY_ATTR {
    const auto earlier = load_widened(d, static_cast<const A*>(into) + i, count);
    const auto later = load_widened(d, static_cast<const A*>(from) + i, count);
    store_narrowed(d, max ? max_or_nan(earlier, later) : hn::Add(earlier, later),
                   static_cast<A*>(into) + i, count);
  });
}

template <class T>
void finish(const FoldInput& input, const void* partial, int64_t kept, void* out, FoldOutput form) {
  using A = Widened<T>;
  const hn::ScalableTag<A> d;
  const bool mean = input.reduction.op == SegmentOp::kMean;
  const auto divisor = static_cast<A>(mean ? kept : 1);
  for_each_vector(d, input.source.width, [&](int64_t i, auto count) HWY_ATTR {
    const auto folded = load_widened(d, static_cast<const A*>(partial) + i, count);
    const auto result = kept == 0 ? hn::Zero(d) : hn::Div(folded, hn::Set(d, divisor));
    store_as<T>(form, d, result, out, i, count);
  });
}

template <class T>
SegmentFold loops_for(const SegmentReduction& reduction) {
  return {reduction.op == SegmentOp::kMax ? fold<T, Step::kMax>
          : reduction.winners != nullptr  ? fold<T, Step::kAddWinners>
          : reduction.weights != nullptr  ? fold<T, Step::kAddWeighted>
                                          : fold<T, Step::kAdd>,
          merge<Widened<T>>, finish<T>};
}

SegmentFold choose_loops(DType dtype, const SegmentReduction& reduction) {
  return visit_float(dtype, [&]<class T>(T) { return loops_for<T>(reduction); });
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(choose_loops);

SegmentFold segment_fold(DType dtype, const SegmentReduction& reduction) {
  return HWY_DYNAMIC_DISPATCH(choose_loops)(dtype, reduction);
}

}  // namespace oploom::kernels
#endif
