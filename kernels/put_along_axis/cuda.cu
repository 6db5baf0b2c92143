// `assign` finds each cell's last value with integer atomics, and crowded sums are made with them.
// Other reductions sort the places by cell and fold each cell's values in a fixed order.
#include "kernels/common/along_axis.cuh"
#include "kernels/common/float_packs.cuh"
#include "kernels/common/group_by_key.cuh"
#include "kernels/put_along_axis/exact_sums.cuh"
#include "kernels/put_along_axis/packed.h"
#include "oploom/kernels/put_along_axis.h"

namespace oploom::kernels::put_along_axis {
namespace {

template <class W>
void assign_rows(const Context& context, const cu::RowPlaces& rows, cu::Verdict verdict,
                 const W* values, W* y) {
  const cu::LastRows last(context, rows);
  const cu::Divider width(rows.width);
  cu::for_each(context, rows.count * rows.width, [=] __device__(int64_t i) {
    if (verdict.failed()) return;
    const auto [row, column] = width(i);
    const auto [target, first_value] = rows[row];
    const W value = values[first_value + column * rows.value_stride];
    if (last[target] == row) y[target * rows.width + column] = value;
  });
}

void assign(const Context& context, const Args& args, AlongAxis places, IndexSpan indices,
            cu::Verdict verdict) {
  const int word_bytes = cu::regroup_in_words(places, args.y.dtype, args.y.data, args.values.data);
  const cu::RowPlaces rows(places, indices,
                           ceil_div(args.y.size() * size_of(args.y.dtype), word_bytes));
  cu::visit_word(word_bytes, [&]<class W>(W) {
    assign_rows(context, rows, verdict, static_cast<const W*>(args.values.data),
                static_cast<W*>(args.y.data));
  });
}

template <class T, int kWidth>
struct CellReducer {
  using A = MeanSum<T>;
  using Value = cu::ElementPack<A, kWidth>;
  using Pack = cu::ElementPack<T, kWidth>;

  cu::Groups groups;
  Reduce reduce;
  bool include_self;
  const Pack* values;
  int64_t value_stride;
  Pack* y;
  int64_t columns;

  __device__ Pack& cell(int64_t group, int64_t column) const {
    return y[groups.key(group) * columns + column];
  }

  __device__ A identity() const {
    if (reduce == Reduce::kMul) return Mul::kIdentity<A>;
    if (reduce == Reduce::kAmin) return Min::kIdentity<A>;
    if (reduce == Reduce::kAmax) return Max::kIdentity<A>;
    return Add::kIdentity<A>;
  }

  __device__ Value start(int64_t group, int64_t column) const {
    if (include_self) return cu::convert_pack<A>(cell(group, column));
    Value value;
#pragma unroll
    for (A& item : value.items) item = identity();
    return value;
  }

  __device__ Value load(int64_t entry, int64_t column) const {
    return cu::convert_pack<A>(values[groups.positions[entry] * value_stride + column]);
  }

  __device__ Value combine(Value a, Value b) const {
    const auto by = [&](auto op) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) a.items[i] = op(a.items[i], b.items[i]);
      return a;
    };
    if (reduce == Reduce::kAdd || reduce == Reduce::kMean) return by(Add{});
    if (reduce == Reduce::kMul) return by(Mul{});
    return reduce == Reduce::kAmin ? by(Min{}) : by(Max{});
  }

  __device__ void finish(int64_t group, int64_t column, Value total, int64_t count) const {
    if (reduce == Reduce::kMean) {
#pragma unroll
      for (A& item : total.items) item = mean_of(item, count + (include_self ? 1 : 0));
    }
    cell(group, column) = cu::convert_pack<T>(total);
  }
};

template <class T, int kWidth>
void reduce_cells(const Context& context, const Args& args, const cu::Groups& groups,
                  const cu::PackedRows<T, kWidth>& values) {
  auto* y = static_cast<cu::ElementPack<T, kWidth>*>(args.y.data);
  cu::reduce_segments(context, groups.segments, values.columns,
                      CellReducer<T, kWidth>{groups, args.reduce, args.include_self, values.data,
                                             values.stride, y, values.columns});
}

bool try_exact_sums(const Context& context, const Args& args, const cu::RowPlaces& rows,
                    int64_t places_in_line, cu::Verdict verdict, const cu::FaultSite& site) {
  if (rows.width != 1 || (args.reduce != Reduce::kAdd && args.reduce != Reduce::kMean))
    return false;
  return visit_dtype(args.y.dtype, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, double> && !std::is_same_v<T, bool>) {
      if (ExactSums<T>::suit(rows.count, places_in_line, args.y.size())) {
        sum_exactly<T>(context, {.places = rows,
                                 .values = static_cast<const T*>(args.values.data),
                                 .y = static_cast<T*>(args.y.data),
                                 .cells = args.y.size(),
                                 .mean = args.reduce == Reduce::kMean,
                                 .include_self = args.include_self,
                                 .verdict = verdict,
                                 .site = site});
        return true;
      }
    }
    return false;
  });
}

void reduce(const Context& context, const Args& args, const AlongAxis& places, IndexSpan indices,
            cu::Verdict verdict, const cu::FaultSite& site) {
  const cu::RowPlaces rows(places, indices, args.y.size());
  if (try_exact_sums(context, args, rows, places.shape[places.axis], verdict, site)) return;
  cu::Groups groups =
      cu::group_by_key(context, rows.count, rows.targets, [=] __device__(int64_t row) {
        const int64_t target = rows[row].target;
        if (target < 0) rows.report(row, site, verdict);
        return target;
      });
  groups.segments.verdict = verdict;
  const Rows values = strided_rows(
      context, {args.values.data, args.values.dtype, places.shape, places.value_strides},
      rows.axes);
  if (is_float(args.y.dtype)) {
    return cu::visit_packed(values, cu::widest_word(args.y.data), [&](const auto& packed) {
      reduce_cells(context, args, groups, packed);
    });
  }
  visit_dtype(args.y.dtype, [&]<class T>(T) {
    if constexpr (!kIsFloat<T> && !std::is_same_v<T, bool>) {
      reduce_cells(context, args, groups, cu::PackedRows<T, 1>(values));
    }
  });
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  if (!args.y.contiguous()) return put_packed(context, args, cuda);
  const bool in_place = args.y.data == args.arr.data;
  if (!in_place) context.copy(args.arr, args.y);
  const auto [packed, stretched] = cu::pack_indices(context, args.indices);
  const AlongAxis places = along_axis(args.y.as<const void>(), stretched, args.values, args.axis,
                                      args.broadcast, args.wrap);
  if (places.size() == 0) return;

  const cu::Verdict verdict(context);
  const cu::FaultSite site = cu::index_fault(context, "put_along_axis", "indices", packed.shape);
  if (args.reduce == Reduce::kAssign) {
    cu::check_indices(context, packed, -places.wrap, places.length, site, verdict);
    assign(context, args, places, packed, verdict);
  } else {
    reduce(context, args, places, packed, verdict, site);
  }
  if (!in_place) cu::poison_if_failed(context, verdict, args.y);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::put_along_axis
