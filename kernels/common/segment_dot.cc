// dot_segments, of segment_reduce.h.
#include <algorithm>

#include "kernels/common/convert.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/segment_reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/segment_dot.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kEntriesAhead = 8;
constexpr int64_t kPrefetchedBytes = 512;

// The dot products of `kRows` rows with one partner. Meanwhile it fetches the rows `next`, whose
// starts alone would leave most of a wide row to wait for.
template <int kRows, class T>
HWY_INLINE void dot(const T* const (&rows)[kRows], const T* partner, const T* const (&next)[kRows],
                    int64_t width, Widened<T>* out) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  hn::Vec<decltype(d)> sums[kRows][4];
#pragma GCC unroll 8
  for (int i = 0; i < 4 * kRows; ++i) sums[i / 4][i % 4] = hn::Zero(d);
  int64_t at = 0;
  for (; at + 4 * kLanes <= width; at += 4 * kLanes) {
#pragma GCC unroll 2
    for (const T* row : next) {
      prefetch_lines(row, at * sizeof(T), 4 * kLanes * sizeof(T));
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const auto shared = load_dealt(d, partner + at, i);
#pragma GCC unroll 2
      for (int r = 0; r < kRows; ++r)
        sums[r][i] = hn::MulAdd(load_dealt(d, rows[r] + at, i), shared, sums[r][i]);
    }
  }
#pragma GCC unroll 2
  for (int r = 0; r < kRows; ++r) {
    auto sum = hn::Add(hn::Add(sums[r][0], sums[r][1]), hn::Add(sums[r][2], sums[r][3]));
    for_each_vector(d, width - at, [&](int64_t i, auto count) HWY_ATTR {
      sum = hn::MulAdd(load_widened(d, rows[r] + at + i, count),
                       load_widened(d, partner + at + i, count), sum);
    });
    out[r] = hn::ReduceSum(d, sum);
  }
}

template <class T>
void dot_entries(const Rows& source, const Segments& segments, const Rows& other, void* out,
                 Range part) {
  const int64_t last = segments.entries() - 1;
  const auto row_of = [&](int64_t entry) {
    const int64_t row = segments.rows[std::min(entry, last)];
    return static_cast<const T*>(source.data) + std::max<int64_t>(row, 0) * source.stride;
  };
  const int64_t fetched = std::min(source.row_bytes(), kPrefetchedBytes);
  auto* dots = static_cast<Widened<T>*>(out);
  int64_t segment = segment_at(segments, part.begin, 0);
  for (int64_t j = part.begin; j < part.end; ++j) {
    while (segments.start(segment + 1) <= j) ++segment;
    const T* partner = static_cast<const T*>(other.data) + segment * other.stride;
    prefetch(row_of(j + kEntriesAhead), 0, fetched);
    // Pairs go by their places, not by the threads' shares: the two loops may keep different NaNs.
    const bool leads = (j - segments.start(segment)) % 2 == 0;
    if (segments.rows[j] < 0) {
      dots[j] = 0;
    } else if (leads && j + 1 < segments.start(segment + 1) && segments.rows[j + 1] >= 0) {
      dot({row_of(j), row_of(j + 1)}, partner, {row_of(j + 2), row_of(j + 3)}, source.width,
          dots + j);
    } else if (leads || segments.rows[j - 1] < 0) {
      dot({row_of(j)}, partner, {row_of(j + 1)}, source.width, dots + j);
    }
  }
}

void dot_part(const Rows& source, const Segments& segments, const Rows& other, void* out,
              Range part) {
  const auto run = visit_float(source.dtype, []<class T>(T) { return &dot_entries<T>; });
  run(source, segments, other, out, part);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(dot_part);

void dot_segments(const Context& context, const Rows& source, const Segments& segments,
                  const Rows& other, void* out, DType out_dtype) {
  const int64_t entries = segments.entries();
  const DType dtype = widened_dtype(source.dtype);
  void* dots = dtype == out_dtype ? out : context.scratch<char>(entries * size_of(dtype));
  context.parallel_for(entries, segment_grain(source), [&](Range part) {
    HWY_DYNAMIC_DISPATCH(dot_part)(source, segments, other, dots, part);
  });
  if (dots == out) return;
  convert_on_cpu(context, {dots, dtype, {entries}, {1}}, {out, out_dtype, {entries}, {1}});
}

}  // namespace oploom::kernels
#endif
