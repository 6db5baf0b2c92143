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
// no more, or they evict each other. Fetching only takes the loads' turns if the source stays in a
// near cache, or if its rows are so long that the hardware follows them.
int64_t entries_ahead(const Rows& source, int64_t bytes) {
  const int64_t size = source.count * source.row_bytes();
  // The second level is near enough, but for short rows that take several loads a line.
  const int64_t near = HWY_MAX_BYTES < kCacheLine && source.row_bytes() <= 512 ? 64 : 512;
  if (size <= (near << 10) || source.row_bytes() >= (8 << 10)) return 0;
  return std::clamp<int64_t>((size <= (16 << 20) ? 4096 : 8192) / bytes, 4, 32);
}

// Only the commonest loop comes in odd sizes, and in sizes that take most of the registers.
template <class T, Step kStep>
constexpr bool kIsCommonest = std::is_same_v<T, float> && kStep == Step::kAdd;

template <class T, Step kStep>
constexpr int kMostVectors = kIsCommonest<T, kStep> && HWY_MAX_BYTES >= 32 ? 16 : 8;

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

// Some neighbouring columns, and how many entries ahead they are fetched.
struct Block {
  int64_t column;
  int64_t columns;
  int64_t ahead;
};

// Folds a block in kVectors registers. About half of them start at the first column and half end at the
// last, overlapping if need be, so only a row that is narrower than one vector needs partial loads.
// With kSplitsPairs, each two vectors are neighbours.
template <class T, Step kStep, int kVectors, bool kSplitsPairs = false>
class BlockFold {
 public:
  // Folds segments [first, last) of the run. As a function of its own, it keeps its state in registers.
  HWY_NOINLINE static int64_t fold(const FoldInput& input, const FoldRun& run, Block block,
                                   int64_t first, int64_t last) {
    return BlockFold(input, block).segments(run, first, last);
  }

 private:
  using A = Widened<T>;
  using D = hn::ScalableTag<A>;
  using Sums = hn::Vec<D>[kVectors];
  static constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));
  static constexpr int kFront = kSplitsPairs ? (kVectors + 2) / 4 * 2 : (kVectors + 1) / 2;

  HWY_INLINE BlockFold(const FoldInput& input, Block block)
      : source_(static_cast<const T*>(input.source.data) + block.column),
        stride_(input.source.stride),
        width_(input.source.width),
        rows_(input.rows),
        entries_(input.entries),
        reduction_(input.reduction),
        ahead_(block.ahead),
        column_(block.column),
        overlap_(kVectors > 1 ? kVectors * kLanes - block.columns : 0) {
    if constexpr (kVectors == 1) {
      count_ = block.columns;
      if (stride_ == width_) roomy_rows_ = input.source.count - ceil_div(kLanes, width_) + 1;
    }
    const uint64_t bytes = block.columns * sizeof(T);
    const uint64_t edges = reinterpret_cast<uintptr_t>(source_) | stride_ * sizeof(T) | bytes;
    ragged_ = (edges & (std::min<uint64_t>(std::bit_ceil(bytes), kCacheLine) - 1)) != 0;
  }

  HWY_INLINE int64_t segments(const FoldRun run, int64_t first, int64_t last) const {
    const int64_t out_size = run.form == FoldOutput::kRounded ? sizeof(T) : sizeof(A);
    const bool divides = run.form != FoldOutput::kPartial && reduction_.op != SegmentOp::kSum;
    int64_t kept = 0;
    int64_t entry = run.segments.start(first);
    for (int64_t segment = first; segment < last; ++segment) {
      if (run.targets != nullptr) {
        const int64_t coming = run.targets[std::min(segment + kTargetsAhead, run.last - 1)];
        prefetch(run.out, coming * run.out_stride + column_ * out_size,
                 kFront * kLanes * sizeof(T));
      }
      const int64_t end = run.segments.start(segment + 1);
      Sums folded;
      kept = fold_entries(entry, end, folded);
      entry = end;
      if (divides) finish(kept, folded);
      store(folded, run.result(segment) + column_ * out_size, run.form);
    }
    return kept;
  }

  // The block's columns in one row. Two pointers reach all its vectors at fixed distances.
  template <class Element>
  struct Ends {
    Element* front;
    Element* back;

    HWY_INLINE Element* at(int v) const { return (v < kFront ? front : back) + v * kLanes; }
  };

  template <class Element>
  HWY_INLINE Ends<Element> ends(Element* front) const {
    Ends<Element> both = {front, front - overlap_};
    // Or the compiler would keep a register for each vector's place.
    asm("" : "+r"(both.front), "+r"(both.back));
    return both;
  }

  template <class Element>
  HWY_INLINE void fetch(const Element* front, bool ragged) const {
    constexpr int kLineVectors = std::max<int>(kCacheLine / (kLanes * sizeof(Element)), 1);
    const auto row = ends(front);
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; v += kLineVectors) prefetch_lines(row.at(v), 0, 1);
    if (!ragged) return;
    if constexpr (kVectors == 1) {
      prefetch_lines(front + count_, -1, 1);
    } else {
      prefetch_lines(row.at(kVectors), -1, 1);
    }
  }

  HWY_INLINE void step(int64_t entry, int64_t row, Sums& folded) const {
    const D d;
    const auto source = ends(source_ + row * stride_);
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      const auto value = kSplitsPairs ? load_dealt(d, source.at(v & ~1), v % 2)
                         : kVectors == 1 && row < roomy_rows_
                             ? load_widened(d, source.at(v))
                             : load_widened(d, source.at(v), count_);
      if constexpr (kStep == Step::kAdd) {
        folded[v] = hn::Add(folded[v], value);
      } else if constexpr (kStep == Step::kAddWeighted) {
        const auto weight = hn::Set(d, static_cast<const A*>(reduction_.weights)[entry]);
        folded[v] = hn::MulAdd(value, weight, folded[v]);
      } else if constexpr (kStep == Step::kAddWinners) {
        const int32_t* winners = ends(reduction_.winners + row * width_ + column_).at(v);
        const auto won = won_by(d, winners, reduction_.tags[entry], count_);
        folded[v] = hn::Add(folded[v], hn::IfThenElseZero(won, value));
      } else {
        folded[v] = max_or_nan(folded[v], value);
      }
    }
  }

  // Returns how many entries were not left out.
  HWY_INLINE int64_t fold_entries(int64_t first, int64_t last, Sums& folded) const {
    const D d;
#pragma GCC unroll 16
    for (auto& vector : folded) vector = kStep == Step::kMax ? hn::Neg(hn::Inf(d)) : hn::Zero(d);
    const int64_t* coming = rows_ + std::min(ahead_, entries_ - last);
    int64_t kept = last - first;
    for (int64_t entry = first; entry < last; ++entry) {
      if (ahead_ > 0) {
        fetch(source_ + coming[entry] * stride_, ragged_);
        if (kStep == Step::kAddWinners)
          fetch(reduction_.winners + coming[entry] * width_ + column_, true);
      }
      const int64_t row = rows_[entry];
      if (HWY_UNLIKELY(row < 0)) {
        --kept;
      } else {
        step(entry, row, folded);
      }
    }
    return kept;
  }

  HWY_INLINE static void finish(int64_t kept, Sums& folded) {
    const D d;
    const auto divisor = hn::Set(d, static_cast<A>(kept));
#pragma GCC unroll 16
    for (auto& vector : folded)
      vector = kept == 0 ? hn::Zero(d) : kStep == Step::kMax ? vector : hn::Div(vector, divisor);
  }

  HWY_INLINE void store(Sums& folded, void* out, FoldOutput form) const {
    const D d;
    if (kIsHalf<T> && form == FoldOutput::kRounded) {
      const auto row = ends(static_cast<T*>(out));
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; v += kSplitsPairs ? 2 : 1) {
        if constexpr (kSplitsPairs) {
          // With no weights, a NaN came from T or from inf - inf, and has no bits to lose.
          store_dealt<kStep != Step::kAdd>(d, folded[v], folded[v + 1], row.at(v));
        } else {
          store_narrowed(d, folded[v], row.at(v), count_);
        }
      }
      return;
    }
    if constexpr (kSplitsPairs) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; v += 2) undeal<T>(d, folded[v], folded[v + 1]);
    }
    const auto row = ends(static_cast<A*>(out));
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) store_narrowed(d, folded[v], row.at(v), count_);
  }

  const T* source_;
  int64_t stride_;
  int64_t width_;
  const int64_t* rows_;
  int64_t entries_;
  SegmentReduction reduction_;
  int64_t ahead_;
  int64_t column_;
  int64_t overlap_;
  // Narrow rows from which a whole vector, which is quicker, stays in the source.
  int64_t roomy_rows_ = 0;
  bool ragged_;  // Whether the block may reach into one more cache line than its size needs.
  std::conditional_t<kVectors == 1, size_t, Whole> count_;
};

// Folds a block of up to kMostVectors vectors' columns.
template <class T, Step kStep, int kVectors = 2>
HWY_INLINE int64_t fold_block(const FoldInput& input, const FoldRun& run, Block block,
                              int64_t first, int64_t last) {
  constexpr int64_t kColumns = kVectors * int64_t{HWY_LANES(Widened<T>)};
  if constexpr (kVectors < kMostVectors<T, kStep>) {
    constexpr int kNext = kVectors + (kIsCommonest<T, kStep> ? 1 : 2);
    if (block.columns > kColumns)
      return fold_block<T, kStep, kNext>(input, run, block, first, last);
  }
  // Two neighbouring vectors of bfloat16 are widened fastest as their even and their odd columns.
  constexpr bool kPairs = std::is_same_v<T, BFloat16> && kStep != Step::kAddWinners;
  if constexpr (kPairs && kVectors == 2) {
    if (block.columns < kColumns)
      return BlockFold<T, kStep, 2>::fold(input, run, block, first, last);
  }
  return BlockFold<T, kStep, kVectors, kPairs>::fold(input, run, block, first, last);
}

template <class T, Step kStep>
int64_t fold(const FoldInput& input, const FoldRun& run) {
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<Widened<T>>()));
  const int64_t width = input.source.width;
  constexpr int64_t kBlock = kMostVectors<T, kStep> * kLanes;
  const int64_t most_ahead = entries_ahead(input.source, std::min(width, kBlock) * sizeof(T));
  if (width < kLanes) {
    return BlockFold<T, kStep, 1>::fold(input, run, {0, width, most_ahead}, run.first, run.last);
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
      columns = left <= kBlock ? left : round_up(left / ceil_div(left, kBlock), 2 * kLanes);
      kept = fold_block<T, kStep>(input, run, {column, columns, ahead}, first, last);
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
    if (kIsHalf<T> && form == FoldOutput::kRounded) {
      store_narrowed(d, result, static_cast<T*>(out) + i, count);
    } else {
      store_narrowed(d, result, static_cast<A*>(out) + i, count);
    }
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
