// Starts each cell's product, multiplies the values in, and takes each out again.
#include "kernels/common/cell_passes.h"
#include "kernels/put_product_grad/product.h"
#include "oploom/kernels/put_product_grad.h"

namespace oploom::kernels::put_product_grad {

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  if (args.y.size() == 0) return;
  const T* upstream = args.upstream.data;
  const T* arr = args.arr.present ? args.arr.data : nullptr;
  const T* values = laid_out(context, args.values, args.y);
  T* y = args.y.data;
  const View<const void> indices = untransposed(context, args.indices);
  const auto written = args.y.template as<const void>();
  const AlongAxis places = along_axis(args.upstream.template as<const void>(), indices, written,
                                      args.axis, args.broadcast);
  const int64_t cells = args.upstream.size();

  CellPasses<Product>::run(context, places, indices, written, cells, [&](const auto& passes) {
    const auto for_places = [&](const auto& body) {
      passes.for_tiles([&](const PlaceTile tile, Product* products) {
        for (int64_t i = 0; i < tile.size; ++i) {
          body(products[tile.cells[i]], tile.cell_origin + tile.cells[i], tile.value_origin + i);
        }
      });
    };
    // If most cells are hit, they are started in the order of memory.
    if (2 * places.size() >= cells) {
      passes.for_cells([=](int64_t first, int64_t last, Product* products) {
        for (int64_t cell = first; cell < last; ++cell)
          products[cell - first] = start_of(upstream, arr, cell);
      });
    } else {
      for_places([=](Product& product, int64_t cell, int64_t) {
        product = start_of(upstream, arr, cell);
      });
    }
    for_places([=](Product& product, int64_t, int64_t place) {
      product = product.times(convert<double>(values[place]));
    });
    for_places([=](const Product& product, int64_t, int64_t place) {
      y[place] = convert<T>(product.without(convert<double>(values[place])));
    });
  });
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::put_product_grad
