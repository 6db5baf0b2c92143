#include "kernels/common/row_spread.h"

#include <algorithm>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/common/row_gather.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/row_spread.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

// T is uint8_t for rows that are only copied.
template <class T>
void spread_as(const Rows& source, const int64_t* slots, int64_t fan_out, const void* weights,
               const MutableRows& out, Range part) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  const int64_t bytes = out.row_bytes();
  const int64_t width = bytes / static_cast<int64_t>(sizeof(T));
  const int64_t stride = source.stride * size_of(source.dtype);
  const bool stream = out.count * bytes >= kStreamedBytes &&
                      (reinterpret_cast<uintptr_t>(out.data) | bytes) % kCacheLine == 0;
  for (int64_t entry = part.begin; entry < part.end; ++entry) {
    if (slots[entry] < 0) continue;
    const auto* from = reinterpret_cast<const T*>(static_cast<const char*>(source.data) +
                                                  entry / fan_out * stride);
    T* to = static_cast<T*>(out.data) + slots[entry] * width;
    const Widened<T> weight = kIsFloat<T> ? static_cast<const Widened<T>*>(weights)[entry] : 1;
    const auto load = [&](int64_t i, auto count) HWY_ATTR {
      const auto values = load_widened(d, from + i, count);
      if constexpr (kIsFloat<T>) return hn::Mul(values, hn::Set(d, weight));
      return values;
    };
    if (!stream) {
      for_each_vector(d, width, [&](int64_t i, auto count) HWY_ATTR {
        store_narrowed(d, load(i, count), to + i, count);
      });
      continue;
    }
    for (int64_t i = 0; i < width; i += kLanes) {
      if constexpr (!kIsHalf<T>) {
        hn::Stream(load(i, Whole{}), d, to + i);
      } else {
        const hn::Repartition<uint16_t, decltype(d)> d16;
        const auto low = narrow<T>(d, load(i, Whole{}));
        const auto high = narrow<T>(d, load(i + kLanes, Whole{}));
        hn::Stream(hn::Combine(d16, high, low), d16, &to[i].bits);
        i += kLanes;
      }
    }
  }
  if (stream) hwy::FlushStream();
}

void spread_part(const Rows& source, const int64_t* slots, int64_t fan_out, const void* weights,
                 const MutableRows& out, Range part) {
  const auto spread = weights == nullptr
                          ? spread_as<uint8_t>
                          : visit_float(source.dtype, []<class T>(T) { return &spread_as<T>; });
  spread(source, slots, fan_out, weights, out, part);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(spread_part);

}  // namespace

bool spread_rows(const Context& context, const Rows& source, const int64_t* slots, int64_t fan_out,
                 const void* weights, const MutableRows& out) {
  if (out.width == 0) return true;
  const int64_t entries = source.count * fan_out;
  auto* named = context.scratch<int64_t>(out.count);
  std::fill_n(named, out.count, 0);
  for (int64_t entry = 0; entry < entries; ++entry) {
    if (slots[entry] >= 0 && std::exchange(named[slots[entry]], 1) != 0) return false;
  }
  // The flags become the list of the rows that have one.
  int64_t count = 0;
  for (int64_t row = 0; row < out.count; ++row) {
    const int64_t flag = named[row];
    named[count] = row;
    count += flag;
  }
  zero_other_rows(context, named, count, out);
  context.parallel_for(
      entries, kRowGrainBytes / std::max(out.row_bytes(), kCacheLine), [&](Range part) {
        HWY_DYNAMIC_DISPATCH(spread_part)(source, slots, fan_out, weights, out, part);
      });
  return true;
}

}  // namespace oploom::kernels
#endif
