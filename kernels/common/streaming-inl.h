// Copies and zeros of at least a cache line that go past the caches, but for the parts of lines at
// their ends: a line that gets both kinds of store is many times slower. hwy::FlushStream() must
// follow before another thread reads them.
#if defined(OPLOOM_KERNELS_COMMON_STREAMING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_STREAMING_INL_H_
#undef OPLOOM_KERNELS_COMMON_STREAMING_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_STREAMING_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstring>
#include <utility>

#include "kernels/common/streaming.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns where the whole lines begin and end.
template <class Load>
HWY_INLINE std::pair<int64_t, int64_t> stream_lines(uint8_t* to, int64_t bytes, const Load& load) {
  const hn::ScalableTag<uint8_t> d;
  const auto begin = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kCacheLine);
  const int64_t end = begin + (bytes - begin) / kCacheLine * kCacheLine;
#pragma GCC unroll 4
  for (int64_t at = begin; at < end; at += hn::MaxLanes(d)) hn::Stream(load(d, at), d, to + at);
  return {begin, end};
}

HWY_INLINE void stream_copy(const uint8_t* from, uint8_t* to, int64_t bytes) {
  const auto [begin, end] = stream_lines(
      to, bytes, [from](auto d, int64_t at) HWY_ATTR { return hn::LoadU(d, from + at); });
  if (begin > 0) std::memcpy(to, from, begin);
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

HWY_INLINE void stream_zeros(uint8_t* to, int64_t bytes) {
  const auto [begin, end] =
      stream_lines(to, bytes, [](auto d, int64_t /*at*/) HWY_ATTR { return hn::Zero(d); });
  if (begin > 0) std::memset(to, 0, begin);
  if (end < bytes) std::memset(to + end, 0, bytes - end);
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
