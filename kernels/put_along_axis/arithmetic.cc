#include "kernels/put_along_axis/arithmetic.h"

#include <algorithm>

#include "kernels/common/prefetch.h"
#include "kernels/put_along_axis/reductions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/put_along_axis/arithmetic.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::put_along_axis::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

// What `assign` keeps of two values.
struct Later {
  template <class A>
  A operator()(A /*earlier*/, A later) const {
    return later;
  }
};

// Loops of one vector's length, which the compiler turns into that vector's instructions. That way
// the reductions are written once, for vectors, scalars and GPUs.
template <class A>
constexpr int64_t kLanes = HWY_MAX_BYTES / sizeof(A);

template <int64_t kSize, class Op, class A>
HWY_INLINE void combine_few(A* HWY_RESTRICT to, const A* HWY_RESTRICT from) {
  if constexpr (std::is_same_v<Op, Later>) {
    memcpy(to, from, kSize * sizeof(A));  // A loop would become a call of memmove.
  } else {
#pragma GCC unroll 1
    for (int64_t lane = 0; lane < kSize; ++lane) to[lane] = Op{}(to[lane], from[lane]);
  }
}

template <class A, class Op>
void combine(void* HWY_RESTRICT sums, const void* HWY_RESTRICT values, int64_t count) {
  auto* to = static_cast<A*>(sums);
  const auto* from = static_cast<const A*>(values);
  int64_t i = 0;
  for (; i + kLanes<A> <= count; i += kLanes<A>) combine_few<kLanes<A>, Op>(to + i, from + i);
  for (; i < count; ++i) to[i] = Op{}(to[i], from[i]);
}

template <class A, class Op>
HWY_FLATTEN void combine_rows(void* sums, const void* values, const int64_t* starts, int64_t stride,
                              int64_t rows, int64_t known, int64_t count) {
  const auto* from = static_cast<const A*>(values);
  const int64_t fetched = std::min<int64_t>(count * sizeof(A), kPrefetchedBytes);
  for (int64_t j = 0; j < rows; ++j) {
    if (j + kRowsAhead < known) prefetch(from + starts[j + kRowsAhead] * stride, 0, fetched);
    combine<A, Op>(sums, from + starts[j] * stride, count);
  }
}

// Divides the leading sums for as long as doubles round them down exactly. Returns how many.
int64_t divide_as_doubles(int64_t* sums, const int64_t* hits, int64_t count) {
  const hn::ScalableTag<int64_t> d;
  const hn::RebindToFloat<decltype(d)> df;
  int64_t i = 0;
  for (; i + kLanes<int64_t> <= count; i += kLanes<int64_t>) {
    const auto sum = hn::ConvertTo(df, hn::LoadU(d, sums + i));
    if (!hn::AllTrue(df, hn::Lt(hn::Abs(sum), hn::Set(df, 0x1p52)))) break;
    const auto mean = hn::Div(sum, hn::ConvertTo(df, hn::LoadU(d, hits + i)));
    hn::StoreU(hn::ConvertTo(d, hn::Floor(mean)), d, sums + i);
  }
  return i;
}

// For counts below 2^52. Before AVX-512, no vector instruction converts 64-bit integers.
HWY_INLINE double as_double(int64_t count) {
  return bit_cast<double>(count | bit_cast<int64_t>(0x1p52)) - 0x1p52;
}

template <class A>
void divide(void* HWY_RESTRICT sums, const int64_t* HWY_RESTRICT hits, int64_t count) {
  auto* to = static_cast<A*>(sums);
  int64_t i = 0;
  if constexpr (kIsFloat<A>) {
    for (; i + kLanes<A> <= count; i += kLanes<A>) {
#pragma GCC unroll 1
      for (int64_t lane = 0; lane < kLanes<A>; ++lane) {
        to[i + lane] /= static_cast<A>(as_double(hits[i + lane]));
      }
    }
  } else {
    i = divide_as_doubles(to, hits, count);
  }
  for (; i < count; ++i) to[i] = mean_of(to[i], hits[i]);
}

// How many of the leading cells are the same.
HWY_INLINE int64_t run_length(const int64_t* cells, int64_t count) {
  const hn::ScalableTag<int64_t> d;
  int64_t i = 0;
  for (; i + kLanes<int64_t> <= count; i += kLanes<int64_t>) {
    const auto others = hn::Ne(hn::LoadU(d, cells + i), hn::Set(d, cells[0]));
    if (!hn::AllFalse(d, others))
      return i + static_cast<int64_t>(hn::FindKnownFirstTrue(d, others));
  }
  while (i < count && cells[i] == cells[0]) ++i;
  return i;
}

bool one_cell(const PlaceTile& tile) { return run_length(tile.cells, tile.size) == tile.size; }

template <class Op>
constexpr bool kIsExtreme = std::is_same_v<Op, Min> || std::is_same_v<Op, Max>;

template <class Op, class V>
HWY_INLINE V combine_vectors(V x, V y) {
  if constexpr (!kIsExtreme<Op>) {
    return std::is_same_v<Op, Add> ? hn::Add(x, y) : hn::Mul(x, y);
  } else if constexpr (kIsFloat<hn::TFromV<V>>) {
    const auto nan = hn::VecFromMask(hn::DFromV<V>(), hn::IsEitherNaN(x, y));
    return std::is_same_v<Op, Min> ? hn::Or3(hn::Min(x, y), hn::Min(y, x), nan)
                                   : hn::OrAnd(nan, hn::Max(x, y), hn::Max(y, x));
  } else {
    return std::is_same_v<Op, Min> ? hn::Min(x, y) : hn::Max(x, y);
  }
}

// `Op` on one pair. For the extremes of floats, compilers take a detour through integer registers
// that vector instructions avoid.
template <class Op, class A>
HWY_INLINE A combine_one(A a, A b) {
  if constexpr (kIsFloat<A> && kIsExtreme<Op>) {
    const hn::Full128<A> d;
    return hn::GetLane(combine_vectors<Op>(hn::Set(d, a), hn::Set(d, b)));
  } else {
    return Op{}(a, b);
  }
}

template <class T, class Op>
HWY_FLATTEN void fold_runs(void* result, std::span<const void* const> runs, int64_t count,
                           int64_t divisor) {
  using A = Widened<T>;
  const hn::ScalableTag<A> d;
  T* to = static_cast<T*>(result);
  // Four chains hide the latency of `Op`.
  const auto fold = [&]<size_t kVectors>(hn::Vec<decltype(d)>(&folded)[kVectors],
                                         const auto& load) HWY_ATTR {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) folded[v] = load(static_cast<const T*>(runs[0]), v);
    for (const void* run : runs.subspan(1)) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v)
        folded[v] = combine_vectors<Op>(folded[v], load(static_cast<const T*>(run), v));
    }
    if constexpr (kIsFloat<A> && std::is_same_v<Op, Add>) {
      if (divisor == 1) return;
#pragma GCC unroll 4
      for (auto& vector : folded) vector = hn::Div(vector, hn::Set(d, static_cast<A>(divisor)));
    }
  };
  int64_t at = 0;
  for (; at + 4 * kLanes<A> <= count; at += 4 * kLanes<A>) {
    hn::Vec<decltype(d)> folded[4];
    fold(folded, [&](const T* run, int v) HWY_ATTR { return simd::load_dealt(d, run + at, v); });
    simd::store_dealt(d, folded[0], folded[1], to + at);
    simd::store_dealt(d, folded[2], folded[3], to + at + 2 * kLanes<A>);
  }
  simd::for_each_vector(d, count - at, [&](int64_t i, auto lanes) HWY_ATTR {
    hn::Vec<decltype(d)> folded[1];
    fold(folded, [&](const T* run, int /*v*/)
                     HWY_ATTR { return simd::load_widened(d, run + at + i, lanes); });
    simd::store_narrowed(d, folded[0], to + at + i, lanes);
  });
}

// A hot cell stays in a register instead of waiting for its own store each time, or in the lanes of
// a vector where the order does not matter.
template <class A, class Op>
HWY_INLINE A combine_run(A sum, const A* values, int64_t count) {
  int64_t i = 0;
  if (count >= 4 * kLanes<A> && (!kIsFloat<A> || kIsExtreme<Op>)) {
    A lanes[kLanes<A>];
    memcpy(lanes, values, sizeof(lanes));
    for (i = kLanes<A>; i + kLanes<A> <= count; i += kLanes<A>) {
      combine<A, Op>(lanes, values + i, kLanes<A>);
    }
    for (const A lane : lanes) sum = combine_one<Op>(sum, lane);
  }
  // Pairs first, where that shortens the wait and changes nothing.
  for (; kIsExtreme<Op> && i + 4 <= count; i += 4) {
    sum = combine_one<Op>(sum, combine_one<Op>(combine_one<Op>(values[i], values[i + 1]),
                                               combine_one<Op>(values[i + 2], values[i + 3])));
  }
#pragma GCC unroll 4
  for (; i < count; ++i) sum = combine_one<Op>(sum, values[i]);
  return sum;
}

// Whether places seem to come in long runs that name one cell.
bool has_runs(const PlaceTile& tile) {
  constexpr int64_t kLongRun = 12;
  const int64_t* cells = tile.cells;
  const int64_t last = tile.size - 1;
  return last >= kLongRun && cells[0] == cells[1] && run_length(cells, kLongRun) == kLongRun &&
         cells[last] == cells[last - 1] && cells[last] == cells[last + 1 - kLongRun];
}

template <class A, class Op>
void scatter(void* sums, const PlaceTile& tile, const void* values) {
  const int64_t* cells = tile.cells;
  auto* to = static_cast<A*>(sums);
  const auto* from = static_cast<const A*>(values);
  if (!has_runs(tile)) {
    for_each_place<sizeof(A)>(tile, [=](int64_t i, int64_t cell) HWY_ATTR {
      to[cell] = combine_one<Op>(to[cell], from[i]);
    });
    return;
  }
  for (int64_t i = 0, count = 0; i < tile.size; i += count) {
    count = run_length(cells + i, tile.size - i);
    to[cells[i]] = combine_run<A, Op>(to[cells[i]], from + i, count);
  }
}

template <class A, class Op>
HWY_FLATTEN void scatter_abreast(void* sums, const int64_t* cells, const void* values,
                                 int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    combine<A, Op>(element_at(sums, cells[i], kAbreastBytes), element_at(values, i, kAbreastBytes),
                   kAbreastBytes / sizeof(A));
  }
}

// A row goes in pieces whose sizes are the bits of its width. A masked store would make the next
// load of a crowded row wait. The narrowest rows have loops of their own.
template <class A, class Op, int kWidth = 2>
HWY_FLATTEN void scatter_rows(void* sums, const int64_t* cells, const void* values,
                              std::span<const int16_t> rows, int64_t width) {
  if constexpr (kWidth <= 4) {
    if (width != kWidth) return scatter_rows<A, Op, kWidth + 1>(sums, cells, values, rows, width);
    width = kWidth;
  }
  for (const int64_t row : rows) {
    A* to = static_cast<A*>(sums) + cells[row];
    const A* from = static_cast<const A*>(values) + row * width;
    const auto piece = [&]<int64_t kSize>() HWY_ATTR {
      combine_few<kSize, Op>(to, from);
      to += kSize;
      from += kSize;
    };
    for (int64_t left = width; left >= 8; left -= 8) piece.template operator()<8>();
    if ((width & 4) != 0) piece.template operator()<4>();
    if ((width & 2) != 0) piece.template operator()<2>();
    if ((width & 1) != 0) piece.template operator()<1>();
  }
}

void fill(void* target, const void* value, int64_t count, int64_t bytes) {
  visit_size(bytes, [=]<class T>(T bits) HWY_ATTR {
    memcpy(&bits, value, sizeof(T));
    const hn::ScalableTag<T> d;
    simd::for_each_vector(d, count, [=](int64_t i, auto lanes) HWY_ATTR {
      simd::store_narrowed(d, hn::Set(d, bits), static_cast<T*>(target) + i, lanes);
    });
  });
}

template <class T, class Op>
Arithmetic arithmetic_of() {
  using A = Widened<T>;
  return {kDTypeOf<A>,
          sizeof(A),
          &Op::template kIdentity<A>,
          scatter<A, Op>,
          scatter_abreast<A, Op>,
          scatter_rows<A, Op>,
          combine<A, Op>,
          combine_rows<A, Op>,
          fold_runs<T, Op>,
          nullptr};
}

template <class T>
Arithmetic arithmetic_on(Reduce reduce) {
  if (reduce == Reduce::kMul) return arithmetic_of<T, Mul>();
  if (reduce == Reduce::kAmin) return arithmetic_of<T, Min>();
  if (reduce == Reduce::kAmax) return arithmetic_of<T, Max>();
  if (reduce == Reduce::kAdd) return arithmetic_of<T, Add>();
  Arithmetic mean = arithmetic_of<std::conditional_t<kIsFloat<T>, T, MeanSum<T>>, Add>();
  if (!kIsFloat<T>) mean.fold_runs = nullptr;
  mean.divide = divide<MeanSum<T>>;
  return mean;
}

void choose_arithmetic(DType dtype, Reduce reduce, Arithmetic& arithmetic) {
  if (reduce == Reduce::kAssign) {
    arithmetic.scatter_abreast = scatter_abreast<uint64_t, Later>;
    arithmetic.scatter_rows =
        visit_size(size_of(dtype), []<class T>(T) HWY_ATTR { return &scatter_rows<T, Later>; });
    return;
  }
  visit_dtype(dtype, [&]<class T>(T) HWY_ATTR {
    if constexpr (!std::is_same_v<T, bool>) arithmetic = arithmetic_on<T>(reduce);
  });
}

}  // namespace
}  // namespace oploom::kernels::put_along_axis::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::put_along_axis {
namespace {

HWY_EXPORT(choose_arithmetic);
HWY_EXPORT(fill);
HWY_EXPORT(one_cell);

using ScatterLoop = decltype(Arithmetic::scatter);

template <class T>
void assign(void* target, const PlaceTile& tile, const void* values) {
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const T*>(values);
  for_each_place<sizeof(T)>(tile, [=](int64_t i, int64_t cell) { to[cell] = from[i]; });
}

ScatterLoop assign_for(int64_t bytes) {
  return visit_size(bytes, []<class T>(T) -> ScatterLoop { return assign<T>; });
}

}  // namespace

Arithmetic arithmetic_for(DType dtype, Reduce reduce) {
  Arithmetic arithmetic = {};
  arithmetic.dtype = dtype;
  arithmetic.bytes = size_of(dtype);
  arithmetic.scatter = assign_for(arithmetic.bytes);
  HWY_DYNAMIC_DISPATCH(choose_arithmetic)(dtype, reduce, arithmetic);
  return arithmetic;
}

bool is_one_cell(const PlaceTile& tile) { return HWY_DYNAMIC_DISPATCH(one_cell)(tile); }

void scatter_elements(void* target, const PlaceTile& tile, const void* values, int64_t bytes) {
  assign_for(bytes)(target, tile, values);
}

void fill_elements(void* target, const int64_t* cells, const void* value, int64_t count,
                   int64_t bytes) {
  visit_size(bytes, [=]<class T>(T bits) {
    memcpy(&bits, value, sizeof(T));
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) static_cast<T*>(target)[cells[i]] = bits;
  });
}

void fill_run(void* target, const void* value, int64_t count, int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(fill)(target, value, count, bytes);
}

}  // namespace oploom::kernels::put_along_axis
#endif
