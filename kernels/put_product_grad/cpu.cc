// Three passes over the places: start their cells, multiply the values in, and take each out again.
#include <algorithm>

#include "kernels/common/place_walk.h"
#include "kernels/put_product_grad/product.h"
#include "oploom/kernels/put_product_grad.h"

namespace oploom::kernels::put_product_grad {
namespace {

// The products of a band of the first axis stay in cache for all three passes.
constexpr int64_t kBandCells = 2048;

// `products` holds the cells from `origin` on, and `for_tiles(visit)` gives all of their places. If
// most are hit, `dense_cells` is their number, and they are started in the order of memory.
template <class T, class ForTiles>
void run_passes(const Args<T>& args, const T* values, Product* products, int64_t origin,
                int64_t dense_cells, const ForTiles& for_tiles) {
  const T* upstream = args.upstream.data;
  const T* arr = args.arr.present ? args.arr.data : nullptr;
  T* y = args.y.data;
  const auto pass = [&](const auto& body) {
    for_tiles([&](const PlaceTile& shared) {
      const PlaceTile tile = shared;
      for (int64_t i = 0; i < tile.size; ++i) {
        const int64_t cell = tile.cell_origin + tile.cells[i];
        body(products[cell - origin], cell, tile.value_origin + i);
      }
    });
  };
  for (int64_t i = 0; i < dense_cells; ++i) products[i] = start_of(upstream, arr, origin + i);
  if (dense_cells == 0) {
    pass([=](Product& product, int64_t cell, int64_t) { product = start_of(upstream, arr, cell); });
  }
  pass([=](Product& product, int64_t, int64_t place) {
    product = product.times(convert<double>(values[place]));
  });
  pass([=](const Product& product, int64_t, int64_t place) {
    y[place] = convert<T>(product.without(convert<double>(values[place])));
  });
}

}  // namespace

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  if (args.y.size() == 0) return;
  const auto y = args.y.template as<const void>();
  const T* values = args.values.data;
  if (args.values.size() < y.size() || !args.values.contiguous()) {
    context.copy(args.values.template as<const void>().broadcast_to(y.shape),
                 args.y.template as<void>());
    values = args.y.data;
  }
  const View<const void> indices = untransposed(context, args.indices);
  const AlongAxis places =
      along_axis(args.upstream.template as<const void>(), indices, y, args.axis, args.broadcast);
  if (places.length == 0) throw_bad_index(indices, 0, 0);

  const int64_t rows = places.shape[0];
  if (places.axis == 0 || rows < context.threads()) {
    const PlaceWalk walk(places, indices, y, strip_width(context, places));
    return run_passes(args, values, context.scratch<Product>(args.upstream.size()), 0, 0,
                      [&](const auto& visit) { walk.run_strips(context, {}, visit); });
  }
  const int64_t row_cells = places.arr_strides[0];
  const int64_t row_places = places.shape.product(1);
  const PlaceWalk walk(places, indices, y,
                       row_places * std::max<int64_t>(kBandCells / row_cells, 1));
  const int64_t bands = ceil_div(rows, walk.band_extent());
  const int64_t band_tiles = walk.tiles() / bands;
  const int64_t band_cells = walk.band_extent() * row_cells;
  const int64_t grain = kPlacesPerThread / 2 / (walk.band_extent() * row_places);
  // Threads' products lie apart, or their prefetchers would take each other's lines.
  const int64_t room = band_cells + 256;
  Product* products = context.scratch<Product>(context.parts(bands, grain) * room);
  context.parallel_for(bands, grain, [&](Range range) {
    for (int64_t band = range.begin; band < range.end; ++band) {
      const int64_t first = band * band_cells;
      const int64_t dense_cells =
          2 * row_places >= row_cells ? std::min(band_cells, rows * row_cells - first) : 0;
      run_passes(args, values, products + range.part * room, first, dense_cells,
                 [&](const auto& visit) {
                   walk.run(band * band_tiles, (band + 1) * band_tiles, {}, visit);
                 });
    }
  });
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::put_product_grad
