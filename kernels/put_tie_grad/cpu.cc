// Counts each cell's ties, turns the counts into shares, and hands those to the values that tied.
#include <algorithm>

#include "kernels/common/cell_passes.h"
#include "oploom/kernels/put_tie_grad.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/put_tie_grad/cpu.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::put_tie_grad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

// Counts are doubles, since floats would stall at 2^24.
using D = hn::ScalableTag<double>;

template <class T, class Count>
HWY_INLINE hn::Vec<D> load(const T* from, Count count) {
  const auto values = simd::load_widened(hn::Rebind<Widened<T>, D>(), from, count);
  if constexpr (std::is_same_v<T, double>) {
    return values;
  } else {
    return hn::PromoteTo(D(), values);
  }
}

template <class T, class Count>
HWY_INLINE void store(hn::Vec<D> values, T* to, Count count) {
  const hn::Rebind<Widened<T>, D> d;
  if constexpr (std::is_same_v<T, double>) {
    simd::store_narrowed(d, values, to, count);
  } else {
    simd::store_narrowed(d, hn::DemoteTo(d, values), to, count);
  }
}

template <class T, class Count>
HWY_INLINE hn::Mask<D> ties(const T* a, const T* b, Count count) {
  const auto x = load(a, count);
  const auto y = load(b, count);
  return hn::Or(hn::Eq(x, y), hn::And(hn::IsNaN(x), hn::IsNaN(y)));
}

// Adds the tile's ties to `counts`, and marks them with ones in `marks`.
template <class T>
HWY_FLATTEN void count_ties(const PlaceTile tile, const T* result, const T* values, T* marks,
                            double* counts) {
  T results[kPlacesPerTile];
  double tied[kPlacesPerTile];
  gather_elements(result, tile.cells, tile.size, sizeof(T), results);
  simd::for_each_vector(D(), tile.size, [&](int64_t i, auto count) HWY_ATTR {
    const auto ones = hn::IfThenElseZero(ties(values + i, results + i, count), hn::Set(D(), 1));
    store(ones, tied + i, count);
    store(ones, marks + i, count);
  });
  for_each_place<sizeof(T)>(tile, [&](int64_t i, int64_t cell) { counts[cell] += tied[i]; });
}

// Replaces the counts of `size` cells from `first` on with their shares.
template <class T>
HWY_FLATTEN void share_out(const Args<T>& args, int64_t first, int64_t size, double* counts) {
  const T* upstream = args.upstream.data + first;
  const T* result = args.result.data + first;
  const T* arr = args.arr.present ? args.arr.data + first : nullptr;
  T* for_arr = args.for_arr.data + first;
  simd::for_each_vector(D(), size, [&](int64_t i, auto count) HWY_ATTR {
    const auto old = arr != nullptr ? ties(arr + i, result + i, count) : hn::MaskFalse(D());
    const auto all = hn::Add(load(counts + i, count), hn::IfThenElseZero(old, hn::Set(D(), 1)));
    const auto shares = hn::Div(load(upstream + i, count), all);
    store(shares, counts + i, count);
    store(hn::IfThenElseZero(old, shares), for_arr + i, count);
  });
}

template <class T>
HWY_FLATTEN void replace_marks(const PlaceTile tile, const double* shares, T* marks) {
  double own[kPlacesPerTile];
  gather_elements(shares, tile.cells, tile.size, sizeof(double), own);
  simd::for_each_vector(D(), tile.size, [&](int64_t i, auto count) HWY_ATTR {
    const auto marked = hn::Gt(load(marks + i, count), hn::Zero(D()));
    store(hn::IfThenElseZero(marked, load(own + i, count)), marks + i, count);
  });
}

template <class T>
void run(const Context& context, const Args<T>& args) {
  const T* values = laid_out(context, args.values, args.for_values);
  T* marks = args.for_values.data;
  const View<const void> indices = untransposed(context, args.indices);
  const auto written = args.for_values.template as<const void>();
  const AlongAxis places = along_axis(args.upstream.template as<const void>(), indices, written,
                                      args.axis, args.broadcast);
  CellPasses<double>::run(
      context, places, indices, written, args.upstream.size(), [&](const auto& passes) HWY_ATTR {
        passes.for_cells([](int64_t first, int64_t last, double* counts) {
          std::fill_n(counts, last - first, 0);
        });
        passes.for_tiles([&](const PlaceTile& tile, double* counts) HWY_ATTR {
          count_ties(tile, args.result.data + tile.cell_origin, values + tile.value_origin,
                     marks + tile.value_origin, counts);
        });
        passes.for_cells([&](int64_t first, int64_t last, double* counts)
                             HWY_ATTR { share_out(args, first, last - first, counts); });
        passes.for_tiles([&](const PlaceTile& tile, const double* shares)
                             HWY_ATTR { replace_marks(tile, shares, marks + tile.value_origin); });
      });
}

}  // namespace oploom::kernels::put_tie_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::put_tie_grad {

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run<T>)(context, args);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::put_tie_grad
#endif
