// Contiguous lines of integers, whose sums are the same in any order. Each lane adds up the windows of a
// vector's length that end in it, which takes one shuffle where a prefix and its carry take several.
#if defined(OPLOOM_KERNELS_CUMSUM_WINDOWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_WINDOWS_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_WINDOWS_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_WINDOWS_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/cumsum/block-inl.h"
#include "kernels/cumsum/shuffles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

template <class In>
class Windows {
 public:
  using D = hn::ScalableTag<int64_t>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // Longer vectors would take too many loads, and long lines that are streamed gain nothing.
  static bool suits(const Problem& p, const int64_t* y, int64_t length) {
    return kLanes <= 4 && p.inner == 1 && length >= 16 &&
           !(length >= 256 && streams_at(p, y, length));
  }

  // As PackedRows::run, with a `y`.
  static void run(const Problem& p, const Shuffles<int64_t>& shuffles, Block<const In> x,
                  Block<int64_t> y, int64_t lines, int64_t length, const int64_t* base,
                  int64_t* totals) {
    (p.reverse ? scan<-1> : scan<1>)(p, shuffles, x, y, lines, length, base, totals);
  }

 private:
  // The sums of half a vector's length that end at each element from `at` on.
  template <int kWay>
  HWY_INLINE static V half_windows(const In* at) {
    V sums = load(D(), at, simd::Whole{});
    for (int64_t back = 1; back < kLanes / 2; ++back)
      sums = hn::Add(sums, load(D(), at - kWay * back, simd::Whole{}));
    return sums;
  }

  template <int kWay>
  HWY_NOINLINE HWY_FLATTEN static void scan(const Problem& p,
                                            const Shuffles<int64_t>& shared_shuffles,
                                            Block<const In> x, Block<int64_t> y, int64_t lines,
                                            int64_t length, const int64_t* base, int64_t* totals) {
    const D d;
    const simd::Whole whole;
    const Shuffles<int64_t> shuffles = shared_shuffles;
    const V start = base != nullptr ? hn::LoadU(d, base) : hn::Zero(d);
    const bool exclusive = p.exclusive;
    const int64_t first = kWay > 0 ? 0 : length - kLanes;
    for (int64_t line = 0; line < lines; ++line) {
      const In* from = x.data + line * x.slab_pitch;
      int64_t* to = y.data + line * y.slab_pitch;
      V sums[] = {load(d, from + first, whole)};
      shuffles.prefix(sums);
      V sum = hn::Add(start, sums[0]);
      const auto write = [&](int64_t i) HWY_ATTR {
        hn::StoreU(exclusive ? hn::Sub(sum, load(d, from + i, whole)) : sum, d, to + i);
      };
      write(first);
      V before = half_windows<kWay>(from + first + kWay * kLanes / 2);
      before = hn::ConcatLowerUpper(d, before, before);
#pragma GCC unroll 2
      for (int64_t done = kLanes; done + kLanes <= length; done += kLanes) {
        const V now = half_windows<kWay>(from + first + kWay * done);
        const V between =
            kWay > 0 ? hn::ConcatLowerUpper(d, now, before) : hn::ConcatLowerUpper(d, before, now);
        sum = hn::Add(sum, hn::Add(now, between));
        before = now;
        write(first + kWay * done);
      }

      auto total = static_cast<uint64_t>(hn::ExtractLane(sum, kWay > 0 ? kLanes - 1 : 0));
      for (int64_t left = length % kLanes; left > 0; --left) {
        const int64_t i = kWay > 0 ? length - left : left - 1;
        const uint64_t next = total + static_cast<uint64_t>(int64_t{from[i]});
        to[i] = static_cast<int64_t>(exclusive ? total : next);
        total = next;
      }
      if (totals != nullptr)
        hn::StoreU(hn::Sub(hn::Set(d, static_cast<int64_t>(total)), start), d, totals);
    }
  }
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
