// Transposes squares of elements in vector registers.
#if defined(OPLOOM_RUNTIME_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_RUNTIME_TRANSPOSE_INL_H_
#undef OPLOOM_RUNTIME_TRANSPOSE_INL_H_
#else
#define OPLOOM_RUNTIME_TRANSPOSE_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace oploom::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A square is as wide as the vectors, or else there is one in each 128-bit block. Each round of
// interleaving rotates an element's (vector, lane) number by one bit.
template <class D, int kSide>
HWY_INLINE void transpose_squares(D d, hn::Vec<D> (&lines)[kSide]) {
  constexpr bool kWhole = kSide == hn::MaxLanes(d);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<D> next[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      const auto a = lines[i];
      const auto b = lines[i + kSide / 2];
      next[2 * i] = kWhole ? hn::InterleaveWholeLower(d, a, b) : hn::InterleaveLower(d, a, b);
      next[2 * i + 1] = kWhole ? hn::InterleaveWholeUpper(d, a, b) : hn::InterleaveUpper(d, a, b);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) lines[i] = next[i];
  }
}

// Fills each 128-bit block from a row of its own. The rows are `pitch` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const hn::TFromD<D>* from, int64_t pitch) {
  if constexpr (d.MaxBlocks() == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + half.MaxBlocks() * pitch, pitch),
                       load_blocks(half, from, pitch));
  }
}

// Lane i of `columns[j]` gets element j of row i, for as many columns as fill 128 bits.
template <class D, int kSide>
HWY_INLINE void load_columns(D d, const hn::TFromD<D>* rows, int64_t pitch,
                             hn::Vec<D> (&columns)[kSide]) {
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) columns[i] = load_blocks(d, rows + i * pitch, kSide * pitch);
  transpose_squares(d, columns);
}

}  // namespace oploom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
