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

// Meanwhile it fetches the row `next`, whose start alone would leave most of a wide row to wait for.
template <class T>
HWY_INLINE Widened<T> dot(const T* a, const T* b, const T* next, int64_t width) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  hn::Vec<decltype(d)> sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  int64_t at = 0;
  while (at + 4 * kLanes <= width) {
    prefetch_lines(next, at * sizeof(T), 4 * kLanes * sizeof(T));
#pragma GCC unroll 4
    for (auto& sum : sums) {
      sum = hn::MulAdd(load_widened(d, a + at), load_widened(d, b + at), sum);
      at += kLanes;
    }
  }
  auto sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  for_each_vector(d, width - at, [&](int64_t i, auto count) HWY_ATTR {
    sum = hn::MulAdd(load_widened(d, a + at + i, count), load_widened(d, b + at + i, count), sum);
  });
  return hn::ReduceSum(d, sum);
}

template <class T>
void dot_entries(const Rows& source, const Segments& segments, const Rows& other, void* out,
                 Range part) {
  const auto* table = static_cast<const T*>(source.data);
  const int64_t fetched = std::min(source.row_bytes(), kPrefetchedBytes);
  int64_t segment = segment_at(segments, part.begin, 0);
  for (int64_t j = part.begin; j < part.end; ++j) {
    while (segments.start(segment + 1) <= j) ++segment;
    const int64_t coming = segments.rows[std::min(j + kEntriesAhead, part.end - 1)];
    if (coming >= 0) prefetch(table + coming * source.stride, 0, fetched);
    const int64_t row = segments.rows[j];
    const T* partner = static_cast<const T*>(other.data) + segment * other.stride;
    const int64_t next = std::max<int64_t>(segments.rows[std::min(j + 1, part.end - 1)], 0);
    static_cast<Widened<T>*>(out)[j] = row < 0 ? 0
                                               : dot(table + row * source.stride, partner,
                                                     table + next * source.stride, source.width);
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
