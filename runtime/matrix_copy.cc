#include "oploom/runtime/matrix_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "oploom/runtime/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/matrix_copy.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oploom::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Transposes a square of one vector a side: each round of interleaving rotates an element's
// (vector, lane) number by one bit.
template <class D, class T>
HWY_INLINE void transpose_square(D d, const T* from, int64_t from_pitch, T* to, int64_t to_pitch) {
  constexpr int kSide = hn::MaxLanes(D());
  hn::Vec<D> square[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) square[i] = hn::LoadU(d, from + i * from_pitch);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<D> next[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(d, square[i], square[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(d, square[i], square[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) square[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) hn::StoreU(square[i], d, to + i * to_pitch);
}

// `from` has contiguous columns and `to` contiguous rows; both extents are at least 4. The last
// square on each side overlaps its neighbour instead of being masked.
template <int kMostLanes, class T>
void transpose(const T* from, int64_t from_pitch, T* to, int64_t to_pitch, int64_t rows,
               int64_t columns) {
  // Interleaving across 128-bit halves is slow before AVX-512.
  using D =
      hn::CappedTag<T, std::min<size_t>(kMostLanes, (HWY_MAX_BYTES < 64 ? 16 : 64) / sizeof(T))>;
  constexpr int kSide = hn::MaxLanes(D());
  if constexpr (kSide > 4) {
    if (std::min(rows, columns) < kSide) {
      return transpose<kSide / 2>(from, from_pitch, to, to_pitch, rows, columns);
    }
  }
  // The shorter side is the inner loop, so that cache lines are finished while they are near.
  const bool rows_inside = rows <= columns;
  const int64_t longer = std::max(rows, columns);
  const int64_t shorter = std::min(rows, columns);
  for (int64_t i = 0; i < longer; i += kSide) {
    for (int64_t j = 0; j < shorter; j += kSide) {
      const int64_t row = std::min(rows_inside ? j : i, rows - kSide);
      const int64_t column = std::min(rows_inside ? i : j, columns - kSide);
      transpose_square(D(), from + column * from_pitch + row, from_pitch,
                       to + row * to_pitch + column, to_pitch);
    }
  }
}

template <class T>
HWY_INLINE void copy_row(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  if (to_step == 1 && from_step == 1 && count >= 8) {
    std::memcpy(to, from, count * sizeof(T));
    return;
  }
  if (to_step == 1 && count >= kLanes) {
    if (from_step == -1) {
      for (; i + kLanes <= count; i += kLanes) {
        hn::StoreU(hn::Reverse(d, hn::LoadU(d, from - i - (kLanes - 1))), d, to + i);
      }
    } else if (from_step == 2) {
      // The loads read one element past the last that they use, so they stop short of the end.
      for (; i + kLanes < count; i += kLanes) {
        const auto lower = hn::LoadU(d, from + 2 * i);
        hn::StoreU(hn::ConcatEven(d, hn::LoadU(d, from + 2 * i + kLanes), lower), d, to + i);
      }
    } else if (from_step == 0) {
      const auto same = hn::Set(d, *from);
      for (; i + kLanes < count; i += kLanes) hn::StoreU(same, d, to + i);
      return hn::StoreU(same, d, to + count - kLanes);
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, sizeof(T));
}

template <class T>
void copy_items(const T* from, MatrixStrides source, T* to, MatrixStrides target, int64_t rows,
                int64_t columns) {
  const auto flip = [&] {
    std::swap(source.row, source.column);
    std::swap(target.row, target.column);
    std::swap(rows, columns);
  };
  if (std::abs(target.row) < std::abs(target.column)) flip();
  const bool fills_vectors = source.column == 0 && columns >= int64_t{HWY_LANES(T)};
  if (source.row == 1 && source.column != 1 && !fills_vectors && target.column == 1 &&
      std::min(rows, columns) >= 4) {
    return transpose<16>(from, source.column, to, target.row, rows, columns);
  }
  if (columns < (source.column == 1 || fills_vectors ? 4 : 16) && rows > columns) flip();
  // Where rows share cache lines, they take turns over a span that stays in cache.
  const bool interleaved = rows > 1 && (std::abs(source.row) < std::abs(source.column) ||
                                        std::abs(target.row) < std::abs(target.column));
  const int64_t span = interleaved ? std::max<int64_t>(2048 / rows, 16) : columns;
  for (int64_t first = 0; first < columns; first += span) {
    for (int64_t row = 0; row < rows; ++row) {
      copy_row(from + row * source.row + first * source.column, source.column,
               to + row * target.row + first * target.column, target.column,
               std::min(span, columns - first));
    }
  }
}

void copy_any_matrix(const void* from, MatrixStrides source, void* to, MatrixStrides target,
                     int64_t rows, int64_t columns, int64_t item_size) {
  visit_size(item_size, [&]<class T>(T) {
    copy_items(static_cast<const T*>(from), source, static_cast<T*>(to), target, rows, columns);
  });
}

}  // namespace
}  // namespace oploom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom {

HWY_EXPORT(copy_any_matrix);

void copy_matrix(const void* from, MatrixStrides from_strides, void* to, MatrixStrides to_strides,
                 int64_t rows, int64_t columns, int64_t item_size) {
  if (rows == 0 || columns == 0) return;
  HWY_DYNAMIC_DISPATCH(copy_any_matrix)(from, from_strides, to, to_strides, rows, columns,
                                        item_size);
}

}  // namespace oploom
#endif
