#include "kernels/common/row_spread.h"

#include <algorithm>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/common/row_gather.h"
#include "kernels/common/streaming.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/row_spread.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

// Writes one row to `kRows` others, reading it once. T is uint8_t for rows that are only copied.
template <int kRows, class T>
HWY_INLINE void spread_row(const T* from, T* const (&rows)[kRows], const Widened<T>* weights,
                           int64_t width, bool stream) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  hn::Vec<decltype(d)> factors[kRows];
  for (int r = 0; r < kRows; ++r) factors[r] = hn::Set(d, kIsFloat<T> ? weights[r] : 1);
  const auto weighted = [&](auto values, int r) HWY_ATTR {
    if constexpr (kIsFloat<T>) return hn::Mul(values, factors[r]);
    return values;
  };
  int64_t at = 0;
  const auto write = [&](auto tag, auto result, auto* to) HWY_ATTR {
    stream ? hn::Stream(result, tag, to) : hn::StoreU(result, tag, to);
  };
  for (; at + 2 * kLanes <= width; at += 2 * kLanes) {
    const auto first = load_dealt(d, from + at, 0);
    const auto second = load_dealt(d, from + at, 1);
#pragma GCC unroll 2
    for (int r = 0; r < kRows; ++r) {
      if constexpr (kIsHalf<T>) {
        write(hn::ScalableTag<uint16_t>(),
              narrow_dealt<T>(d, weighted(first, r), weighted(second, r)), &rows[r][at].bits);
      } else {
        write(d, weighted(first, r), rows[r] + at);
        write(d, weighted(second, r), rows[r] + at + kLanes);
      }
    }
  }
  for_each_vector(d, width - at, [&](int64_t i, auto count) HWY_ATTR {
    const auto values = load_widened(d, from + at + i, count);
#pragma GCC unroll 2
    for (int r = 0; r < kRows; ++r) store_narrowed(d, weighted(values, r), rows[r] + at + i, count);
  });
}

template <class T>
HWY_FLATTEN void spread_as(const Rows& source, const int64_t* slots, int64_t fan_out,
                           const void* weights, const MutableRows& out, Range part) {
  const int64_t bytes = out.row_bytes();
  const int64_t width = bytes / static_cast<int64_t>(sizeof(T));
  const int64_t stride = source.stride * size_of(source.dtype);
  const bool stream = out.count * bytes >= kStreamedBytes &&
                      (reinterpret_cast<uintptr_t>(out.data) | bytes) % kCacheLine == 0;
  const auto row_of = [&](int64_t entry) {
    return static_cast<T*>(out.data) + slots[entry] * width;
  };
  for (int64_t entry = part.begin; entry < part.end; ++entry) {
    if (slots[entry] < 0) continue;
    const int64_t row = entry / fan_out;
    const auto* from =
        reinterpret_cast<const T*>(static_cast<const char*>(source.data) + row * stride);
    const auto* own_weights =
        kIsFloat<T> ? static_cast<const Widened<T>*>(weights) + entry : nullptr;
    // Pairs go by their places, not by the threads' shares: the two loops may keep different NaNs.
    const int64_t place = entry - row * fan_out;
    if (place % 2 == 0 && place + 1 < fan_out && slots[entry + 1] >= 0) {
      spread_row(from, {row_of(entry), row_of(entry + 1)}, own_weights, width, stream);
    } else if (place % 2 == 0 || slots[entry - 1] < 0) {
      spread_row(from, {row_of(entry)}, own_weights, width, stream);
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
