#include "kernels/matmul/small.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/small.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::matmul::HWY_NAMESPACE {
namespace {

// A tile of these rows and two vectors fills 16 registers.
constexpr int kTileRows = 6;

// Threads share whole bands of rows, so the same instructions make a sum however they do.
constexpr int64_t kBandRows = 4 * kTileRows;

// Longer sums are taken in pieces, which keeps them accurate and the lines in cache.
constexpr int64_t kPieceDepth = 128;

constexpr int64_t kShortSide = 64;
constexpr int64_t kMostColumns = 1024;
constexpr int64_t kWorkPerThread = 1 << 18;

template <class T>
struct Small {
  MatrixStrides x_strides;
  int64_t y_pitch;
  int64_t depth;
  int64_t columns;

  // Writes kRows rows of `z` from a piece of the depth, or adds to them.
  template <int kRows>
  HWY_INLINE void multiply_rows(const T* x, const T* y, int64_t piece, bool adds, T* z) const {
    const hn::ScalableTag<T> d;
    constexpr int64_t kLanes = hn::MaxLanes(d);
    int64_t column = 0;
    const auto tile = [&]<int kAcross>(auto last_lanes) HWY_ATTR {
      multiply_tile<kRows, kAcross>(
          x, x_strides, y + column, y_pitch, piece, last_lanes, [](const T* /*line*/) {},
          [&](int row, int64_t at, auto sums, auto lanes) HWY_ATTR {
            T* to = z + row * columns + column + at;
            if (adds) sums = hn::Add(simd::load_widened(d, to, lanes), sums);
            simd::store_narrowed(d, sums, to, lanes);
          });
    };
    for (; column + 2 * kLanes <= columns; column += 2 * kLanes)
      tile.template operator()<2>(simd::Whole{});
    if (const int64_t left = columns - column; left > kLanes) {
      tile.template operator()<2>(static_cast<size_t>(left - kLanes));
    } else if (left > 0) {
      tile.template operator()<1>(static_cast<size_t>(left));
    }
  }
};

// `rows` rows of each of `count` products, whose inputs are so much further on.
template <class T>
HWY_NOINLINE HWY_FLATTEN void multiply_run(const Small<T> small, const T* x, int64_t x_step,
                                           const T* y, int64_t y_step, int64_t rows, int64_t count,
                                           T* z) {
  for (; count > 0; --count, x += x_step, y += y_step, z += rows * small.columns) {
    for (int64_t at = 0; at < small.depth; at += kPieceDepth) {
      for (int64_t row = 0; row < rows; row += kTileRows) {
        visit_count<kTileRows>(rows - row, [&](auto height) HWY_ATTR {
          small.template multiply_rows<height>(
              x + row * small.x_strides.row + at * small.x_strides.column, y + at * small.y_pitch,
              std::min(kPieceDepth, small.depth - at), at > 0, z + row * small.columns);
        });
      }
    }
  }
}

template <class T>
void multiply_as(const Context& context, const Product& product, T* z) {
  const Dims& batch = product.batch;
  const int last = batch.size() - 1;
  const Matrices& x = product.x;
  const Matrices y = !product.y.transposed
                         ? product.y
                         : repeated_matrices(context.contiguous(distinct_matrices(
                               product.y, batch, product.depth, product.columns, kDTypeOf<T>)));
  const Small<T> small = {
      {x.offset(1, 0), x.offset(0, 1)}, y.leading, product.depth, product.columns};
  const int64_t rows = product.rows;
  const int64_t bands = ceil_div(rows, kBandRows);
  const int64_t band_work =
      std::min(rows, kBandRows) * (product.depth + 4) * (product.columns + 16);
  context.parallel_for(batch.product() * bands, kWorkPerThread / band_work, [&](Range share) {
    for (int64_t task = share.begin; task < share.end;) {
      // Several whole products, or some bands of one.
      const int64_t place = task / bands;
      const int64_t band = task % bands;
      const int64_t taken = std::min(bands - band, share.end - task);
      const int64_t count =
          taken < bands ? 1
                        : std::min((share.end - task) / bands, batch[last] - place % batch[last]);
      const int64_t row = band * kBandRows;
      multiply_run(small,
                   static_cast<const T*>(x.data) + offset_of(place, batch, x.batch_strides) +
                       x.offset(row, 0),
                   x.batch_strides[last],
                   static_cast<const T*>(y.data) + offset_of(place, batch, y.batch_strides),
                   y.batch_strides[last], std::min(taken * kBandRows, rows - row), count,
                   z + (place * rows + row) * product.columns);
      task += taken * count;
    }
  });
}

bool is_small(const Product& product) {
  const int64_t rows = product.rows;
  const int64_t depth = product.depth;
  const int64_t columns = product.columns;
  if (product.batch.product() >= 8 && std::max({rows, depth, columns}) <= 16) return true;
  // For AVX-512 OpenBLAS has kernels of this kind, and for a vector it packs nothing anyway.
  if (HWY_MAX_BYTES >= 64 || std::min(rows, columns) == 1) return false;
  if (depth > kShortSide) return std::max(rows, columns) <= kShortSide && !product.y.transposed;
  return columns <= kMostColumns && (rows >= 16 || !product.y.transposed);
}

bool small_product(const Context& context, const Product& product, DType dtype, void* z) {
  if (!is_small(product)) return false;
  dtype == DType::kFloat32 ? multiply_as(context, product, static_cast<float*>(z))
                           : multiply_as(context, product, static_cast<double*>(z));
  return true;
}

}  // namespace
}  // namespace oploom::kernels::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::matmul {

HWY_EXPORT(small_product);

bool multiply_small(const Context& context, const Product& product, DType dtype, void* z) {
  return HWY_DYNAMIC_DISPATCH(small_product)(context, product, dtype, z);
}

}  // namespace oploom::kernels::matmul
#endif
