#include "oploom/runtime/matrix_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "oploom/runtime/dims.h"
#include "oploom/runtime/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/matrix_copy.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "oploom/runtime/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::HWY_NAMESPACE {
namespace {

// Interleaving across 128-bit blocks is slow before AVX-512, so there each block has a square of its own.
constexpr size_t kSquareBytes = HWY_MAX_BYTES < 64 ? 16 : 64;
template <class D, class T = hn::TFromD<D>>
using SquareTag = hn::CappedTag<T, std::min<size_t>(hn::MaxLanes(D()), kSquareBytes / sizeof(T))>;

// Transposes the squares that fill a vector's width.
template <class D, class Column, class Row>
HWY_INLINE void copy_squares(D d, const Column& column_at, const Row& row_at) {
  const SquareTag<D> side;
  constexpr int kSide = hn::MaxLanes(side);
  hn::Vec<D> square[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    if constexpr (kSide < hn::MaxLanes(d)) {
      square[i] =
          hn::Combine(d, hn::LoadU(side, column_at(i + kSide)), hn::LoadU(side, column_at(i)));
    } else {
      square[i] = hn::LoadU(d, column_at(i));
    }
  }
  transpose_squares(d, square);
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) hn::StoreU(square[i], d, row_at(i));
}

// Gives the start of line `first + i`, for lines that are a pitch apart or have a table of offsets.
template <class T>
HWY_INLINE auto lines_from(T* data, int64_t pitch, int64_t first) {
  return [start = data + first * pitch, pitch](int i) { return start + i * pitch; };
}
template <class T>
HWY_INLINE auto lines_from(T* data, const int64_t* offsets, int64_t first) {
  return [data, own = offsets + first](int i) { return data + own[i]; };
}

// Whether `count` lines are parts of an array that is too large to be in cache, as far as they tell.
template <class T, class Lines>
HWY_INLINE bool is_beyond_cache(Lines lines, int64_t count) {
  if constexpr (std::is_integral_v<Lines>) return std::abs(lines) * count * sizeof(T) >= 8 << 20;
  return false;
}

// Lines that collide in the cache are taken in blocks of whole cache lines, and diagonally, so that
// consecutive blocks fall into different sets. A block of several squares goes through a buffer,
// while the next one is fetched.
template <int kBlock, class D, class T>
HWY_NOINLINE HWY_FLATTEN void transpose_diagonally(const T* from, int64_t from_pitch, T* to,
                                                   int64_t to_pitch, int64_t rows,
                                                   int64_t columns) {
  constexpr int kWidth = hn::MaxLanes(D());
  constexpr int kHeight = hn::MaxLanes(SquareTag<D>());
  const auto block = [&](const T* source, T* target) HWY_ATTR {
    if constexpr (kBlock == kHeight) {
      copy_squares(D(), lines_from(source, from_pitch, 0), lines_from(target, to_pitch, 0));
    } else {
      HWY_ALIGN T buffer[kBlock * kBlock];
      for (int column = 0; column < kBlock; column += kWidth) {
#pragma GCC unroll 4
        for (int row = 0; row < kBlock; row += kHeight) {
          copy_squares(D(), lines_from(source + row, from_pitch, column),
                       lines_from(buffer + column, kBlock, row));
        }
      }
#pragma GCC unroll 4
      for (int row = 0; row < kBlock; ++row) {
#pragma GCC unroll 4
        for (int i = 0; i < kBlock; i += kWidth)
          hn::StoreU(hn::Load(D(), buffer + row * kBlock + i), D(), target + row * to_pitch + i);
      }
    }
  };
  const bool rows_inside = rows <= columns;
  const int64_t longer = std::max(rows, columns);
  const T* source = nullptr;
  T* target = nullptr;
  for (int64_t first = 0; first < longer; first += kBlock) {
    for (int64_t i = first, j = 0; j < std::min(rows, columns);
         j += kBlock, i = i + kBlock < longer ? i + kBlock : 0) {
      const int64_t row = std::min(rows_inside ? j : i, rows - kBlock);
      const int64_t column = std::min(rows_inside ? i : j, columns - kBlock);
      const T* next_source = from + column * from_pitch + row;
      T* next_target = to + row * to_pitch + column;
      for (int line = 0; kBlock > kHeight && line < kBlock; ++line) {
        __builtin_prefetch(next_source + line * from_pitch, 0, 2);
        __builtin_prefetch(next_target + line * to_pitch, 0, 2);
      }
      if (source != nullptr) block(source, target);
      source = next_source;
      target = next_target;
    }
  }
  block(source, target);
}

// `from` has contiguous columns and `to` contiguous rows; both extents are at least 4. The last
// square on each side overlaps its neighbour instead of being masked.
template <int kMostLanes, class T, class Lines>
HWY_NOINLINE HWY_FLATTEN void transpose(const T* from, Lines from_columns, T* to, Lines to_rows,
                                        int64_t rows, int64_t columns, bool collide) {
  using D = hn::CappedTag<T, kMostLanes>;
  constexpr int kWidth = hn::MaxLanes(D());
  constexpr int kHeight = hn::MaxLanes(SquareTag<D>());
  constexpr int64_t kLineItems = 64 / sizeof(T);
  if constexpr (kWidth > 4) {
    if (rows < kHeight || columns < kWidth) {
      return transpose<kWidth / 2>(from, from_columns, to, to_rows, rows, columns, collide);
    }
  }
  if constexpr (std::is_integral_v<Lines> && sizeof(T) > 1) {
    constexpr int kBlock = kHeight * sizeof(T) >= 32 ? kHeight : kLineItems;
    if (collide && std::min(rows, columns) > kBlock)
      return transpose_diagonally<kBlock, D>(from, from_columns, to, to_rows, rows, columns);
  }
  const auto square = [=](int64_t row, int64_t column) HWY_ATTR {
    copy_squares(D(), lines_from(from + row, from_columns, column),
                 lines_from(to + column, to_rows, row));
  };
  const int64_t last_row = rows - kHeight;
  const int64_t last_column = columns - kWidth;
  // The hardware follows only a few columns. Those of a large matrix come from memory, and the next
  // call usually asks for what lies below these rows.
  const bool from_memory = !collide && is_beyond_cache<T>(from_columns, columns);
  const auto fetch = [=](int64_t column, int64_t row) {
    __builtin_prefetch(lines_from(from + row, from_columns, column)(0), 0, 2);
  };
  // The shorter side is the inner loop, so that cache lines are finished while they are near.
  if (rows <= columns) {
    // The hardware does not follow a long run of short columns.
    constexpr int64_t kColumnsAhead = 16;
    const bool fetches = !collide && rows <= 4 * kLineItems && columns >= 512;
    const bool fetches_below = from_memory && !fetches && rows <= 8 * kLineItems;
    for (int64_t first = 0; first < columns; first += kWidth) {
      for (int i = 0; fetches && i < kWidth && first + kColumnsAhead + i < columns; ++i) {
        const T* column = lines_from(from, from_columns, first + kColumnsAhead)(i);
        for (int64_t row = 0; row < rows; row += kLineItems) __builtin_prefetch(column + row);
        __builtin_prefetch(column + rows - 1);
      }
      const int64_t column = std::min(first, last_column);
      for (int i = 0; fetches_below && i < kWidth; ++i) {
        for (int64_t row = 2 * rows - 1; row >= rows; row -= kLineItems) fetch(column + i, row);
      }
      for (int64_t row = 0; row < last_row; row += kHeight) square(row, column);
      square(last_row, column);
    }
  } else {
    for (int64_t first = 0; first < rows; first += kHeight) {
      const int64_t row = std::min(first, last_row);
      for (int64_t i = 0; from_memory && first % kLineItems == 0 && i < columns; ++i)
        fetch(i, row + 3 * kLineItems);
      for (int64_t column = 0; column < last_column; column += kWidth) square(row, column);
      square(row, last_column);
    }
  }
}

// Two-vector shuffles regroup up to eight interleaved lines, but are quick only in AVX-512. Highway
// has its own ways for up to four.
template <class T>
constexpr bool kShuffles = HWY_MAX_BYTES == 64 && sizeof(T) > 1;
template <class T>
constexpr int kMostWays = std::min<int>(HWY_LANES(T) - 1, kShuffles<T> ? 8 : 4);

// For each lane of each regrouped vector, which of the `kWays` vectors' elements it takes.
template <class T, int kWays, bool kInterleave>
constexpr auto kSources = [] {
  constexpr int kLanes = HWY_LANES(T);
  std::array<T, size_t{kWays} * kLanes> sources{};
  for (int i = 0; i < kWays * kLanes; ++i) {
    sources[i] = kInterleave ? i % kWays * kLanes + i / kWays : i % kLanes * kWays + i / kLanes;
  }
  return sources;
}();

// Interleaves `kWays` lines of `length` that are `pitch` apart, or takes the first `lines` out of as
// many interleaved ones. `length` is at least a vector.
template <int kWays, bool kInterleave, class T>
HWY_NOINLINE void regroup_ways(const T* from, T* to, int64_t pitch, int64_t lines, int64_t length) {
  const hn::ScalableTag<T> d;
  constexpr int kLanes = HWY_LANES(T);
  for (int64_t first = 0; first < length; first += kLanes) {
    const int64_t at = std::min(first, length - kLanes);
    hn::Vec<decltype(d)> given[kWays];
#pragma GCC unroll 8
    for (int i = 0; i < kWays; ++i) {
      given[i] = hn::LoadU(d, from + (kInterleave ? i * pitch + at : at * kWays + i * kLanes));
    }
#pragma GCC unroll 8
    for (int line = 0; line < kWays; ++line) {
      if (!kInterleave && line == lines) break;
      const auto source = hn::LoadU(d, kSources<T, kWays, kInterleave>.data() + line * kLanes);
      const auto lanes = hn::IndicesFromVec(d, hn::And(source, hn::Set(d, 2 * kLanes - 1)));
      auto taken = hn::TwoTablesLookupLanes(d, given[0], given[1], lanes);
#pragma GCC unroll 4
      for (int i = 2; i < kWays; i += 2) {
        taken = hn::IfThenElse(
            hn::Lt(source, hn::Set(d, i * kLanes)), taken,
            hn::TwoTablesLookupLanes(d, given[i], given[std::min(i + 1, kWays - 1)], lanes));
      }
      hn::StoreU(taken, d, to + (kInterleave ? at * kWays + line * kLanes : line * pitch + at));
    }
  }
}

template <int kWays, bool kInterleave, class T>
  requires(!kShuffles<T>)
HWY_NOINLINE void regroup_ways(const T* from, T* to, int64_t pitch, int64_t lines, int64_t length) {
  const hn::ScalableTag<T> d;
  constexpr int kLanes = HWY_LANES(T);
  for (int64_t first = 0; first < length; first += kLanes) {
    const int64_t at = std::min(first, length - kLanes);
    hn::Vec<decltype(d)> v[kWays];
    if constexpr (kInterleave) {
#pragma GCC unroll 4
      for (int i = 0; i < kWays; ++i) v[i] = hn::LoadU(d, from + i * pitch + at);
      if constexpr (kWays == 2) hn::StoreInterleaved2(v[0], v[1], d, to + at * kWays);
      if constexpr (kWays == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, to + at * kWays);
      if constexpr (kWays == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, to + at * kWays);
    } else {
      if constexpr (kWays == 2) hn::LoadInterleaved2(d, from + at * kWays, v[0], v[1]);
      if constexpr (kWays == 3) hn::LoadInterleaved3(d, from + at * kWays, v[0], v[1], v[2]);
      if constexpr (kWays == 4) hn::LoadInterleaved4(d, from + at * kWays, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
      for (int i = 0; i < kWays; ++i) {
        if (i < lines) hn::StoreU(v[i], d, to + i * pitch + at);
      }
    }
  }
}

// Returns false if there are too few or too many `ways`.
template <bool kInterleave, int kWays = 2, class T>
bool regroup(int64_t ways, const T* from, T* to, int64_t pitch, int64_t lines, int64_t length) {
  if constexpr (kWays > kMostWays<T>) {
    return false;
  } else {
    if (ways != kWays) return regroup<kInterleave, kWays + 1>(ways, from, to, pitch, lines, length);
    regroup_ways<kWays, kInterleave>(from, to, pitch, lines, length);
    return true;
  }
}

// Repeats an element along each contiguous row, in the widest vectors that fit one.
template <int kMostLanes, class T>
HWY_NOINLINE void fill_rows(const T* from, int64_t from_pitch, T* to, int64_t to_pitch,
                            int64_t rows, int64_t columns) {
  const hn::CappedTag<T, kMostLanes> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  if constexpr (kLanes > 1) {
    if (columns < kLanes)
      return fill_rows<kLanes / 2>(from, from_pitch, to, to_pitch, rows, columns);
  }
  for (; rows > 0; --rows, from += from_pitch, to += to_pitch) {
    T item;
    std::memcpy(&item, from, sizeof(T));
    const auto same = hn::Set(d, item);
    hn::StoreU(same, d, to);
    for (int64_t i = kLanes; i + kLanes < columns; i += kLanes) hn::StoreU(same, d, to + i);
    hn::StoreU(same, d, to + columns - kLanes);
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
    } else if (count > kLanes && regroup<false>(from_step, from, to, 0, 1, count - 1)) {
      i = count - 1;
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, sizeof(T));
}

template <class T>
void copy_items(const T* from, MatrixStrides source, T* to, MatrixStrides target, int64_t rows,
                int64_t columns);

// For columns that take every few elements: pieces of them are closed up, and then transposed.
template <class T>
HWY_NOINLINE void transpose_stepped(const T* from, MatrixStrides source, T* to, int64_t to_pitch,
                                    int64_t rows, int64_t columns) {
  constexpr int64_t kItems = 8192 / sizeof(T);
  HWY_ALIGN T closed[kItems];
  const int64_t most_rows = kItems / std::min<int64_t>(columns, 16);
  const int64_t height = ceil_div(rows, ceil_div(rows, most_rows));
  const int64_t width = columns <= 16 ? columns : kItems / height / 16 * 16;
  for (int64_t column = 0; column < columns; column += width) {
    for (int64_t row = 0; row < rows; row += height) {
      const int64_t high = std::min(height, rows - row);
      const int64_t wide = std::min(width, columns - column);
      copy_items(from + row * source.row + column * source.column, source, closed, {1, high}, high,
                 wide);
      copy_items<T>(closed, {1, high}, to + row * to_pitch + column, {to_pitch, 1}, high, wide);
    }
  }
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
  if (source.row == columns * source.column && target.row == columns * target.column)
    columns *= std::exchange(rows, 1);
  if (source.column == 0 && target.column == 1 && (columns > 4 || source.row != 1))
    return fill_rows<64>(from, source.row, to, target.row, rows, columns);
  if (rows == 1) return copy_row(from, source.column, to, target.column, columns);
  // Closing up pays for narrow elements, in runs that are long or that follow one another.
  if (sizeof(T) < 8 && source.row >= 2 && source.row <= kMostWays<T> &&
      std::abs(source.column) > kMostWays<T> && target.column == 1 &&
      std::min(rows, columns) >= kLeastTransposed &&
      (rows >= 256 || source.column == rows * source.row)) {
    return transpose_stepped(from, source, to, target.row, rows, columns);
  }
  // Rows that run backwards are transposed from the last.
  if (source.row == -1) {
    from -= rows - 1;
    to += (rows - 1) * target.row;
    source.row = 1;
    target.row = -target.row;
  }
  if (source.row == 1 && source.column != 1 && target.column == 1) {
    constexpr int64_t kLanes = HWY_LANES(T);
    if (target.row == columns && rows >= kLanes &&
        regroup<true>(columns, from, to, source.column, columns, rows)) {
      return;
    }
    if (source.column == rows && columns >= kLanes &&
        regroup<false>(rows, from, to, target.row, rows, columns)) {
      return;
    }
    if (std::min(rows, columns) >= kLeastTransposed) {
      const bool collide =
          lines_collide(source.column, sizeof(T)) || lines_collide(target.row, sizeof(T));
      return transpose<16>(from, source.column, to, target.row, rows, columns, collide);
    }
  }
  if (columns < (source.column == 1 ? 4 : 16) && rows > columns) flip();
  // Rows that took turns at columns which evict each other would fetch them again and again.
  if (rows >= 16 && std::abs(source.row) < std::abs(source.column) &&
      lines_collide(source.column, sizeof(T)) && !lines_collide(target.row, sizeof(T))) {
    flip();
  }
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

void transpose_any_lines(const void* from, const int64_t* columns_at, void* to,
                         const int64_t* rows_at, int64_t rows, int64_t columns, int64_t item_size) {
  visit_size(item_size, [&]<class T>(T) {
    transpose<16>(static_cast<const T*>(from), columns_at, static_cast<T*>(to), rows_at, rows,
                  columns, false);
  });
}

}  // namespace
}  // namespace oploom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom {

HWY_EXPORT(copy_any_matrix);
HWY_EXPORT(transpose_any_lines);

void copy_matrix(const void* from, MatrixStrides from_strides, void* to, MatrixStrides to_strides,
                 int64_t rows, int64_t columns, int64_t item_size) {
  if (rows == 0 || columns == 0) return;
  HWY_DYNAMIC_DISPATCH(copy_any_matrix)(from, from_strides, to, to_strides, rows, columns,
                                        item_size);
}

void transpose_lines(const void* from, std::span<const int64_t> columns_at, void* to,
                     std::span<const int64_t> rows_at, int64_t item_size) {
  HWY_DYNAMIC_DISPATCH(transpose_any_lines)(from, columns_at.data(), to, rows_at.data(),
                                            std::ssize(rows_at), std::ssize(columns_at), item_size);
}

}  // namespace oploom
#endif
