#include <algorithm>

#include "kernels/common/convert.h"
#include "kernels/matmul/blas.h"
#include "kernels/matmul/skinny.h"
#include "kernels/matmul/small.h"
#include "oploom/kernels/matmul.h"

namespace oploom::kernels::matmul {

namespace {

// Threads share out tiles of the result, each of which is one single-threaded call. The tiles
// follow from the shapes alone, so the bits do not depend on the number of threads.
struct Tiling {
  int64_t height;
  int64_t width;
};

// Multiplications that are worth waking a thread for. Loading a number counts as several.
constexpr double kWorkPerThread = 1 << 19;
constexpr double kWorkPerLoad = 8;

double work_of(Tiling tile, int depth) {
  const auto height = static_cast<double>(tile.height);
  const auto width = static_cast<double>(tile.width);
  return depth * (height * width + kWorkPerLoad * (height + width));
}

// Each tile packs its own inputs, so small ones are slower: there are a few if the work is worth
// sharing, and many only if they stay large.
Tiling choose_tiling(const Product& product) {
  constexpr int64_t kFewTiles = 4;
  constexpr int64_t kManyTiles = 64;
  constexpr int64_t kSmallSide = 32;
  constexpr int64_t kLargeSide = 384;
  constexpr int64_t kSideMultiple = 16;
  Tiling tile = {product.rows, product.columns};
  for (int64_t tiles = product.batch.product(); tiles < kManyTiles; tiles *= 2) {
    int64_t& side = tile.height >= tile.width ? tile.height : tile.width;
    if (side < 2 * (tiles < kFewTiles ? kSmallSide : kLargeSide)) break;
    if (work_of(tile, product.depth) < 2 * kWorkPerThread) break;
    side = ceil_div(side, 2 * kSideMultiple) * kSideMultiple;
  }
  return tile;
}

template <class Real>
void multiply_in_blas(const Product& product, int64_t batch, int64_t row, int64_t column,
                      Tiling tile, Real* z) {
  multiply_block({static_cast<int>(std::min(tile.height, product.rows - row)), product.depth,
                  static_cast<int>(std::min(tile.width, product.columns - column)),
                  corner_of(product.x, product.batch, batch, row, 0, sizeof(Real)),
                  corner_of(product.y, product.batch, batch, 0, column, sizeof(Real))},
                 z + (batch * product.rows + row) * product.columns + column, product.columns);
}

template <class Real>
void multiply(const Context& context, const Product& product, Real* z) {
  if (multiply_small(context, product, kDTypeOf<Real>, z)) return;
  const Tiling tile = choose_tiling(product);
  const int64_t down = ceil_div(product.rows, tile.height);
  const int64_t across = ceil_div(product.columns, tile.width);
  constexpr double kWorkPerCall = 4096;
  const auto grain =
      static_cast<int64_t>(kWorkPerThread / (kWorkPerCall + work_of(tile, product.depth)));
  context.parallel_for(product.batch.product() * down * across, grain, [&](Range tiles) {
    for (int64_t i = tiles.begin; i < tiles.end; ++i) {
      multiply_in_blas(product, i / across / down, i / across % down * tile.height,
                       i % across * tile.width, tile, z);
    }
  });
}

View<void> float_scratch(const Context& context, const Dims& shape) {
  return {context.scratch<float>(shape.product()), DType::kFloat32, shape,
          contiguous_strides(shape)};
}

View<const void> swap_last_axes(View<const void> view) {
  const int last = view.rank() - 1;
  std::swap(view.shape[last - 1], view.shape[last]);
  std::swap(view.strides[last - 1], view.strides[last]);
  return view;
}

// A float32 copy, stored by columns if `view` is.
View<const void> widened(const Context& context, const View<const void>& view) {
  if (view.rank() > 1 && view.strides.back() != 1 && view.strides[view.rank() - 2] == 1) {
    return swap_last_axes(widened(context, swap_last_axes(view)));
  }
  const View<void> copy = float_scratch(context, view.shape);
  convert_on_cpu(context, view, copy);
  return copy.as<const void>();
}

}  // namespace

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  const auto x = args.x.template as<const void>();
  const auto y = args.y.template as<const void>();
  if (args.z.size() == 0 || x.shape.back() == 0) {
    std::fill_n(args.z.data, args.z.size(), T{});
    return;
  }
  const Product product = plan_product(context, x, y);
  if constexpr (kIsHalf<T>) {
    const View<void> z = float_scratch(context, args.z.shape);
    auto* floats = static_cast<float*>(z.data);
    if (!multiply_skinny(context, product, x.dtype, floats))
      multiply(context, plan_product(context, widened(context, x), widened(context, y)), floats);
    convert_on_cpu(context, z.as<const void>(), args.z.template as<void>());
  } else if (!multiply_skinny(context, product, x.dtype, args.z.data)) {
    multiply(context, product, args.z.data);
  }
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::matmul
