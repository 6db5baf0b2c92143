// Sorts the places by cell and multiplies each cell's values in a fixed order. The result holds the
// values until each is replaced by the product of the others.
#include "kernels/common/along_axis.cuh"
#include "kernels/common/group_by_key.cuh"
#include "kernels/put_product_grad/product.h"
#include "oploom/kernels/put_product_grad.h"

namespace oploom::kernels::put_product_grad {
namespace {

template <class T>
struct Multiplier {
  using Value = Product;

  cu::Groups groups;
  const T* upstream;
  const T* arr;
  const T* values;
  Product* products;
  int64_t width;

  __device__ int64_t cell(int64_t group, int64_t column) const {
    return groups.key(group) * width + column;
  }
  __device__ Value start(int64_t group, int64_t column) const {
    return start_of(upstream, arr, cell(group, column));
  }
  __device__ Value load(int64_t entry, int64_t column) const {
    return Product().times(convert<double>(values[groups.positions[entry] * width + column]));
  }
  __device__ Value combine(Value earlier, Value later) const { return earlier.times(later); }
  __device__ void finish(int64_t group, int64_t column, Value total, int64_t /*length*/) const {
    products[cell(group, column)] = total;
  }
};

cu::Groups group_by_target(const Context& context, const cu::RowPlaces& rows) {
  return cu::group_by_key(context, rows.count, rows.targets,
                          [=] __device__(int64_t row) { return rows[row].target; });
}

template <class T>
void take_out(const Context& context, const cu::RowPlaces& rows, cu::Verdict verdict,
              const Product* products, T* y) {
  const cu::Divider width(rows.width);
  cu::for_each(context, rows.count * rows.width, [=] __device__(int64_t i) {
    if (verdict.failed()) return;
    const auto [row, column] = width(i);
    const Product product = products[rows[row].target * rows.width + column];
    y[i] = convert<T>(product.without(convert<double>(y[i])));
  });
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  if (args.y.size() == 0) return;
  const View<void> y = args.y.template as<void>();
  context.copy(args.values.template as<const void>().broadcast_to(y.shape), y);
  const auto [packed, stretched] = cu::pack_indices(context, args.indices);
  const AlongAxis places = along_axis(args.upstream.template as<const void>(), stretched,
                                      y.as<const void>(), args.axis, args.broadcast);
  const cu::Verdict verdict(context);
  cu::check_indices(context, packed, -places.length, places.length,
                    cu::index_fault(context, "put_product_grad", "indices", packed.shape), verdict);

  const cu::RowPlaces rows(places, packed, args.upstream.size());
  cu::Groups groups = group_by_target(context, rows);
  groups.segments.verdict = verdict;
  Product* products = context.scratch<Product>(args.upstream.size());
  cu::reduce_segments<2>(
      context, groups.segments, rows.width,
      Multiplier<T>{groups, args.upstream.data, args.arr.present ? args.arr.data : nullptr,
                    args.y.data, products, rows.width});
  take_out(context, rows, verdict, products, args.y.data);
  cu::poison_if_failed(context, verdict, y);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::put_product_grad
