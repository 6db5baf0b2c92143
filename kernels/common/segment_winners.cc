// find_winners, of segment_reduce.h.
#include <algorithm>

#include "kernels/common/prefetch.h"
#include "kernels/common/segment_reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/segment_winners.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kEntriesAhead = 32;
constexpr int kBlockVectors = 4;

// The winners among entries [first, last), of which the first is not left out, in kVectors
// vectors of columns. Those that would pass the row's end move back, and repeat some columns.
template <class T, int kVectors, class Count>
HWY_INLINE void find_in_block(const Rows& source, const Segments& segments, int64_t first,
                              int64_t last, int64_t column, Count count, int32_t* winners) {
  const hn::ScalableTag<Widened<T>> d;
  const hn::RebindToSigned<decltype(d)> di;
  const hn::Rebind<int32_t, decltype(d)> d32;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  const auto* table = static_cast<const T*>(source.data);
  const int64_t final_entry = segments.entries() - 1;

  int64_t columns[kVectors];
  hn::Vec<decltype(d)> best[kVectors];
  hn::Vec<decltype(di)> winner[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    columns[v] = kVectors == 1 ? 0 : std::min(column + v * kLanes, source.width - kLanes);
    best[v] = hn::Neg(hn::Inf(d));
    winner[v] = hn::Set(di, static_cast<int32_t>(first));
  }
  for (int64_t j = first; j < last; ++j) {
    const int64_t coming = segments.rows[std::min(j + kEntriesAhead, final_entry)];
    if (coming >= 0) {
      prefetch(table + coming * source.stride + column, 0, kVectors * kLanes * sizeof(T));
    }
    const int64_t row = segments.rows[j];
    if (row < 0) continue;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const auto value = load_widened(d, table + row * source.stride + columns[v], count);
      const auto wins = hn::AndNot(hn::Le(value, best[v]), hn::Eq(best[v], best[v]));
      best[v] = hn::IfThenElse(wins, value, best[v]);
      winner[v] =
          hn::IfThenElse(hn::RebindMask(di, wins), hn::Set(di, static_cast<int32_t>(j)), winner[v]);
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (std::is_same_v<T, double>) {
      store_narrowed(d32, hn::DemoteTo(d32, winner[v]), winners + columns[v], count);
    } else {
      store_narrowed(d32, winner[v], winners + columns[v], count);
    }
  }
}

template <class T>
void find_as(Rows source, Segments segments, int32_t* winners, Range part) {
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<Widened<T>>()));
  const int64_t width = source.width;
  int64_t segment = segment_at(segments, part.begin, 1);
  if (segments.start(segment) + segment < part.begin) ++segment;
  for (; segments.start(segment) + segment < part.end; ++segment) {
    int32_t* out = winners + segment * width;
    const int64_t last = segments.start(segment + 1);
    int64_t first = segments.start(segment);
    while (first < last && segments.rows[first] < 0) ++first;
    if (first == last) {
      std::fill_n(out, width, -1);
    } else if (width < kLanes) {
      find_in_block<T, 1>(source, segments, first, last, 0, static_cast<size_t>(width), out);
    } else {
      for (int64_t column = 0; column < width; column += kBlockVectors * kLanes) {
        find_in_block<T, kBlockVectors>(source, segments, first, last, column, Whole{}, out);
      }
    }
  }
}

void find_in_part(const Rows& source, const Segments& segments, int32_t* winners, Range part) {
  const auto run = visit_float(source.dtype, []<class T>(T) { return &find_as<T>; });
  run(source, segments, winners, part);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(find_in_part);

void find_winners(const Context& context, const Rows& source, const Segments& segments,
                  int32_t* winners) {
  if (source.width == 0) return;
  context.parallel_for(segments.entries() + segments.count, segment_grain(source), [&](Range part) {
    HWY_DYNAMIC_DISPATCH(find_in_part)(source, segments, winners, part);
  });
}

}  // namespace oploom::kernels
#endif
