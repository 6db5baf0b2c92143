// Loops that read each index once, and check it on the way. Their loads are scalar because they then
// take about a cycle an element, which vector gathers do not reach.
#include <algorithm>
#include <cstring>

#include "kernels/common/prefetch.h"
#include "kernels/take_along_axis/take.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/take_along_axis/runs.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::take_along_axis::HWY_NAMESPACE {
namespace {

constexpr int64_t kRunsAhead = 4;

// Takes kSize elements. In a line they all start from `cells`; in columns each from the next. They
// are stored 16 bytes at a time, which leaves more of the CPU's turns at memory for loads.
template <int kSize, bool kColumns, class T, class I>
HWY_INLINE bool take_some(const T* cells, uint64_t length, int64_t step, const I* indices, T* y) {
  constexpr int kJoined = std::min<int>(kSize, 16 / sizeof(T));
  T joined __attribute__((vector_size(kJoined * sizeof(T)))) = {};
#pragma GCC unroll 8
  for (int i = 0; i < kSize; ++i) {
    const auto index = static_cast<uint64_t>(int64_t{indices[i]});
    if (index >= length) [[unlikely]] {
      return false;
    }
    joined[i % kJoined] = kColumns ? cells[static_cast<int64_t>(index) * step + i] : cells[index];
    if ((i + 1) % kJoined == 0) memcpy(y + i + 1 - kJoined, &joined, sizeof(joined));
  }
  return true;
}

// Eight elements at a time, and then the rest in ever smaller pieces.
template <bool kColumns, int kSize = 8, class T, class I>
HWY_INLINE bool take_run(const T* cells, uint64_t length, int64_t step, const I* indices,
                         int64_t count, T* y) {
  // The pointers move, so that each element's offsets from them are constants.
  while (count >= kSize) {
    if (!take_some<kSize, kColumns>(cells, length, step, indices, y)) return false;
    cells += kColumns ? kSize : 0;
    indices += kSize;
    y += kSize;
    count -= kSize;
    if (kSize < 8) break;
  }
  if constexpr (kSize > 1) {
    return count == 0 || take_run<kColumns, kSize / 2>(cells, length, step, indices, count, y);
  }
  return true;
}

template <bool kColumns, class T, class I>
bool take_runs(const void* cells, int64_t length, int64_t step, const void* indices, void* y,
               const Runs& given) {
  const Runs runs = given;  // A store could seem to change those.
  // The hardware does not follow the indices of a narrow strip.
  const bool fetches = kColumns && runs.count < runs.index_pitch && runs.count <= kNarrowStrip;
  for (int64_t run = 0; run < runs.runs; ++run) {
    if (fetches)
      prefetch(indices, (run + kRunsAhead) * runs.index_pitch * sizeof(I), runs.count * sizeof(I));
    if (!take_run<kColumns>(static_cast<const T*>(cells) + run * runs.cell_pitch, length, step,
                            static_cast<const I*>(indices) + run * runs.index_pitch, runs.count,
                            static_cast<T*>(y) + run * runs.y_pitch)) {
      return false;
    }
  }
  return true;
}

RunTaker choose_taker(const Take& take, bool columns) {
  return visit_size(size_of(take.y.dtype), [&]<class T>(T) -> RunTaker {
    if (take.indices.dtype == DType::kInt32)
      return columns ? take_runs<true, T, int32_t> : take_runs<false, T, int32_t>;
    return columns ? take_runs<true, T, int64_t> : take_runs<false, T, int64_t>;
  });
}

}  // namespace
}  // namespace oploom::kernels::take_along_axis::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::take_along_axis {

HWY_EXPORT(choose_taker);

RunTaker line_taker(const Take& take) { return HWY_DYNAMIC_DISPATCH(choose_taker)(take, false); }
RunTaker column_taker(const Take& take) { return HWY_DYNAMIC_DISPATCH(choose_taker)(take, true); }

}  // namespace oploom::kernels::take_along_axis
#endif
