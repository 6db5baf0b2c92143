// A tile of a product, summed in registers straight from inputs that are not packed.
#if defined(OPLOOM_KERNELS_MATMUL_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_MATMUL_TILE_INL_H_
#undef OPLOOM_KERNELS_MATMUL_TILE_INL_H_
#else
#define OPLOOM_KERNELS_MATMUL_TILE_INL_H_
#endif

#include <type_traits>

#include "kernels/common/vectors-inl.h"
#include "oploom/runtime/matrix_copy.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::matmul::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

// Calls `visitor` with the smaller of `count` and kMost as a constant.
template <int kMost, class Visitor>
HWY_INLINE void visit_count(int64_t count, const Visitor& visitor) {
  if constexpr (kMost > 1) {
    if (count < kMost) return visit_count<kMost - 1>(count, visitor);
  }
  visitor(std::integral_constant<int, kMost>());
}

// Multiplies [kRows, depth] factors by `depth` lines of kAcross vectors, the last of which has
// `last_lanes`, and calls `finish(row, column, sums, lanes)` for each vector of the result.
// `on_line` sees each line first.
template <int kRows, int kAcross, class T, class Count, class OnLine, class Finish>
HWY_INLINE void multiply_tile(const Widened<T>* factors, MatrixStrides strides, const T* lines,
                              int64_t pitch, int64_t depth, Count last_lanes, const OnLine& on_line,
                              const Finish& finish) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int kLast = kAcross - 1;
  hn::Vec<decltype(d)> sums[kRows][kAcross];
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kAcross; ++i) sums[i / kAcross][i % kAcross] = hn::Zero(d);
  for (; depth > 0; --depth, lines += pitch, factors += strides.column) {
    on_line(lines);
    hn::Vec<decltype(d)> items[kAcross];
#pragma GCC unroll 4
    for (int c = 0; c < kLast; ++c) items[c] = simd::load_widened(d, lines + c * kLanes);
    items[kLast] = simd::load_widened(d, lines + kLast * kLanes, last_lanes);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const auto factor = hn::Set(d, factors[r * strides.row]);
#pragma GCC unroll 4
      for (int c = 0; c < kAcross; ++c) sums[r][c] = hn::MulAdd(items[c], factor, sums[r][c]);
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int c = 0; c < kLast; ++c) finish(r, c * kLanes, sums[r][c], simd::Whole{});
    finish(r, kLast * kLanes, sums[r][kLast], last_lanes);
  }
}

}  // namespace oploom::kernels::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
