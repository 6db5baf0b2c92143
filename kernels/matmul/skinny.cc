// Each element of the large input is used only a few times, so it is read where it lies. A BLAS would
// take longer to pack it, and cannot read 16-bit floats.
#include "kernels/matmul/skinny.h"

#include <algorithm>

#include "kernels/common/convert.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/rows.h"
#include "oploom/runtime/matrix_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/skinny.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::matmul::HWY_NAMESPACE {
namespace {

constexpr int64_t kThickest = 16;
constexpr int64_t kThickestAgainstBlas = 8;
constexpr int64_t kShortestLine = 16;
constexpr int64_t kFewestItems = 4096;
constexpr int64_t kWorkPerThread = 1 << 17;

// The vectors are taken in groups whose sums fill the registers.
constexpr int kGroup = 4;

// Threads share the breadth in whole units, so the same instructions make a sum however they do.
constexpr int64_t kDotUnit = 12;
constexpr int64_t kSumUnit = 64;

// The product of `vectors`, which are contiguous, and a [depth, breadth] matrix of contiguous lines.
template <class T>
struct Skinny {
  const Widened<T>* vectors;
  int64_t thickness;
  int64_t depth;
  const T* lines;
  int64_t pitch;
  Widened<T>* z;
  MatrixStrides z_strides;  // Of [thickness, breadth].

  Widened<T>& result(int64_t vector, int64_t place) const {
    return z[vector * z_strides.row + place * z_strides.column];
  }
};

// Adds the dot products, from `at` on, of kVectors vectors with each line of a unit.
template <int kVectors, class T>
HWY_NOINLINE HWY_FLATTEN void add_dots(const Skinny<T>& product, int64_t vector, int64_t first,
                                       int64_t last, int64_t at, int64_t length) {
  constexpr int kLines = kVectors > 2 ? 3 : 4;
  const hn::ScalableTag<Widened<T>> d;
  const auto* vectors = product.vectors + vector * product.depth + at;
  const int64_t depth = product.depth;
  // The first group fetches each line's next piece, or else the next unit's line.
  const int64_t next = at + length < depth ? length : kDotUnit * product.pitch - at;
  const int64_t ahead = vector == 0 ? next * int64_t{sizeof(T)} : 0;
  for (; first < last; first += kLines) {
    const T* lines[kLines];
    hn::Vec<decltype(d)> sums[kLines][kVectors];
#pragma GCC unroll 4
    for (int r = 0; r < kLines; ++r) {
      lines[r] = product.lines + std::min(first + r, last - 1) * product.pitch + at;
#pragma GCC unroll 4
      for (auto& sum : sums[r]) sum = hn::Zero(d);
    }
    const auto step = [&](int64_t i, auto count) HWY_ATTR {
      hn::Vec<decltype(d)> items[kLines];
#pragma GCC unroll 4
      for (int r = 0; r < kLines; ++r) items[r] = simd::load_widened(d, lines[r] + i, count);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const auto factors = simd::load_widened(d, vectors + v * depth + i, count);
#pragma GCC unroll 4
        for (int r = 0; r < kLines; ++r) sums[r][v] = hn::MulAdd(items[r], factors, sums[r][v]);
      }
    };
    constexpr int64_t kLineItems = kCacheLine / sizeof(T);
    int64_t i = 0;
    for (; i + kLineItems <= length; i += kLineItems) {
#pragma GCC unroll 4
      for (const T* line : lines) prefetch_lines<2>(line + i, ahead, 1);
#pragma GCC unroll 4
      for (size_t j = 0; j < kLineItems; j += hn::MaxLanes(d)) step(i + j, simd::Whole{});
    }
    simd::for_each_vector(d, length - i,
                          [&](int64_t j, auto count) HWY_ATTR { step(i + j, count); });
#pragma GCC unroll 4
    for (int r = 0; r < kLines; ++r) {
      if (first + r >= last) break;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        auto& total = product.result(vector + v, first + r);
        total = (at > 0 ? total : 0) + hn::ReduceSum(d, sums[r][v]);
      }
    }
  }
}

// For lines that run along the depth. Its pieces keep a group of vectors in the first-level cache.
template <class T>
void dot_lines(const Skinny<T>& product, int64_t first, int64_t last) {
  constexpr int64_t kPiece = 4096 / sizeof(Widened<T>);
  for (; first < last; first += kDotUnit) {
    for (int64_t at = 0; at < product.depth; at += kPiece) {
      for (int64_t vector = 0; vector < product.thickness; vector += kGroup) {
        visit_count<kGroup>(product.thickness - vector, [&](auto count) HWY_ATTR {
          add_dots<count>(product, vector, first, std::min(first + kDotUnit, last), at,
                          std::min(kPiece, product.depth - at));
        });
      }
    }
  }
}

// Adds `count` lines, scaled by each of kVectors vectors, to that vector's row of `totals`.
template <int kVectors, class T, size_t kPitch>
HWY_NOINLINE HWY_FLATTEN void add_lines(const T* lines, int64_t pitch, int64_t count, int64_t width,
                                        const Widened<T>* vectors, int64_t depth, bool fetches,
                                        Widened<T> (*totals)[kPitch]) {
  const hn::ScalableTag<Widened<T>> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t ahead = fetches ? count * pitch * sizeof(T) : 0;
  const auto add_columns = [&]<int kAcross>(int64_t column, auto lanes) HWY_ATTR {
    multiply_tile<kVectors, kAcross>(
        vectors, {depth, 1}, lines + column, pitch, count, lanes,
        [&](const T* line) { prefetch_lines<2>(line, ahead, kAcross * kLanes * sizeof(T)); },
        [&](int vector, int64_t at, auto sums, auto /*lanes*/) HWY_ATTR {
          auto* total = totals[vector] + column + at;
          hn::Store(hn::Add(hn::Load(d, total), sums), d, total);
        });
  };
  constexpr int kAcross = kVectors > 2 ? 2 : 4;
  int64_t column = 0;
  for (; column + kAcross * kLanes <= width; column += kAcross * kLanes)
    add_columns.template operator()<kAcross>(column, simd::Whole{});
  for (; column < width; column += kLanes)
    add_columns.template operator()<1>(column,
                                       static_cast<size_t>(std::min(kLanes, width - column)));
}

template <class T>
constexpr int64_t kWidest = 4096 / sizeof(Widened<T>);

// Sets `width` columns of the result from `first` on to the sum of lines [begin, end), or adds later
// lines to them.
template <class T>
void sum_piece(const Skinny<T>& product, int64_t first, int64_t width, int64_t begin, int64_t end) {
  constexpr int64_t kPitch = kWidest<T> + 16;  // So that the rows do not evict each other.
  constexpr int64_t kTogether = 8;
  HWY_ALIGN Widened<T> totals[kThickest][kPitch];
  for (int64_t v = 0; v < product.thickness; ++v)
    std::fill_n(totals[v], round_up(width, kSumUnit), 0);
  for (int64_t k = begin; k < end; k += kTogether) {
    for (int64_t vector = 0; vector < product.thickness; vector += kGroup) {
      visit_count<kGroup>(product.thickness - vector, [&](auto count) HWY_ATTR {
        add_lines<count>(product.lines + k * product.pitch + first, product.pitch,
                         std::min(kTogether, end - k), width,
                         product.vectors + vector * product.depth + k, product.depth, vector == 0,
                         totals + vector);
      });
    }
  }
  if (begin == 0) {
    return copy_matrix(totals, {kPitch, 1}, &product.result(0, first), product.z_strides,
                       product.thickness, width, sizeof(Widened<T>));
  }
  for (int64_t v = 0; v < product.thickness; ++v) {
    for (int64_t i = 0; i < width; ++i) product.result(v, first + i) += totals[v][i];
  }
}

// For lines that run along the breadth. Pieces of the depth keep a long sum accurate.
template <class T>
void sum_lines(const Skinny<T>& product, int64_t first, int64_t last) {
  constexpr int64_t kPiece = 1024;
  for (; first < last; first += kWidest<T>) {
    for (int64_t k = 0; k < product.depth; k += kPiece) {
      sum_piece(product, first, std::min(kWidest<T>, last - first), k,
                std::min(k + kPiece, product.depth));
    }
  }
}

// The thin input, widened, with a contiguous [thickness, depth] for each place in the batch.
Matrices vectors_of(const Context& context, const Product& product, bool tall, DType dtype) {
  Matrices thin = tall ? product.y : product.x;
  thin.transposed ^= tall;
  const View<const void> view = distinct_matrices(
      thin, product.batch, tall ? product.columns : product.rows, product.depth, dtype);
  const DType widened = widened_dtype(dtype);
  if (dtype == widened) return repeated_matrices(context.contiguous(view));
  const View<void> floats = {context.scratch<float>(view.size()), widened, view.shape,
                             contiguous_strides(view.shape)};
  convert_on_cpu(context, view, floats);
  return repeated_matrices(floats.as<const void>());
}

bool skinny_product(const Context& context, const Product& product, DType dtype, void* z) {
  const bool tall = product.rows > product.columns;
  const int64_t thickness = std::min(product.rows, product.columns);
  const int64_t breadth = std::max(product.rows, product.columns);
  const int64_t depth = product.depth;
  const Matrices& large = tall ? product.x : product.y;
  const bool along_depth = tall != large.transposed;
  // A BLAS reads its own dtypes in place for one vector, and its packing pays for many.
  const bool suits = dtype == widened_dtype(dtype)
                         ? thickness > 1 && thickness <= kThickestAgainstBlas
                         : thickness <= kThickest;
  if (!suits || breadth * depth < kFewestItems || (along_depth ? depth : breadth) < kShortestLine)
    return false;

  const Matrices vectors = vectors_of(context, product, tall, dtype);
  const int64_t unit = along_depth ? kDotUnit : kSumUnit;
  const int64_t units = ceil_div(breadth, unit);
  const int64_t grain = kWorkPerThread / (unit * depth * (thickness + 1));
  visit_float(dtype, [&]<class T>(T) {
    context.parallel_for(product.batch.product() * units, grain, [&](Range share) {
      for (int64_t place = share.begin / units; place * units < share.end; ++place) {
        const Skinny<T> own = {static_cast<const Widened<T>*>(vectors.data) +
                                   offset_of(place, product.batch, vectors.batch_strides),
                               thickness,
                               depth,
                               static_cast<const T*>(large.data) +
                                   offset_of(place, product.batch, large.batch_strides),
                               large.leading,
                               static_cast<Widened<T>*>(z) + place * thickness * breadth,
                               tall ? MatrixStrides{1, thickness} : MatrixStrides{breadth, 1}};
        const int64_t first = std::max<int64_t>(share.begin - place * units, 0) * unit;
        const int64_t last = std::min((share.end - place * units) * unit, breadth);
        along_depth ? dot_lines(own, first, last) : sum_lines(own, first, last);
      }
    });
  });
  return true;
}

}  // namespace
}  // namespace oploom::kernels::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::matmul {

HWY_EXPORT(skinny_product);

bool multiply_skinny(const Context& context, const Product& product, DType dtype, void* z) {
  return HWY_DYNAMIC_DISPATCH(skinny_product)(context, product, dtype, z);
}

}  // namespace oploom::kernels::matmul
#endif
