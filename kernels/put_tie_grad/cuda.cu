// Counts each cell's ties with integer atomics. `for_values` holds the values until each is replaced
// by its share.
#include "kernels/common/along_axis.cuh"
#include "kernels/common/index_check.cuh"
#include "kernels/put_tie_grad/tie.h"
#include "oploom/kernels/put_tie_grad.h"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::put_tie_grad {
namespace {

using Count = unsigned long long;  // What atomicAdd takes.

template <class T>
void count_values(const Context& context, const cu::RowPlaces& rows, cu::Verdict verdict,
                  const T* result, const T* values, Count* counts) {
  const cu::Divider width(rows.width);
  cu::for_each(context, rows.count * rows.width, [=] __device__(int64_t i) {
    if (verdict.failed()) return;
    const auto [row, column] = width(i);
    const int64_t cell = rows[row].target * rows.width + column;
    if (tie(values[i], result[cell])) atomicAdd(counts + cell, Count{1});
  });
}

template <class T>
void share_with_cells(const Context& context, const Args<T>& args, Count* counts) {
  const T* upstream = args.upstream.data;
  const T* result = args.result.data;
  const T* arr = args.arr.present ? args.arr.data : nullptr;
  T* for_arr = args.for_arr.data;
  cu::for_each(context, args.upstream.size(), [=] __device__(int64_t cell) {
    const bool tied = arr != nullptr && tie(arr[cell], result[cell]);
    for_arr[cell] = tied ? share_of(upstream[cell], ++counts[cell]) : T{};
  });
}

template <class T>
void share_with_values(const Context& context, const cu::RowPlaces& rows, cu::Verdict verdict,
                       const T* upstream, const T* result, const Count* counts, T* values) {
  const cu::Divider width(rows.width);
  cu::for_each(context, rows.count * rows.width, [=] __device__(int64_t i) {
    if (verdict.failed()) return;
    const auto [row, column] = width(i);
    const int64_t cell = rows[row].target * rows.width + column;
    values[i] = tie(values[i], result[cell]) ? share_of(upstream[cell], counts[cell]) : T{};
  });
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  Count* counts = cu::zeroed_scratch<Count>(context, args.upstream.size());
  if (args.for_values.size() == 0) return share_with_cells(context, args, counts);
  const View<void> values = args.for_values.template as<void>();
  context.copy(args.values.template as<const void>().broadcast_to(values.shape), values);
  const auto [packed, stretched] = cu::pack_indices(context, args.indices);
  const AlongAxis places = along_axis(args.upstream.template as<const void>(), stretched,
                                      values.as<const void>(), args.axis, args.broadcast);
  const cu::Verdict verdict(context);
  cu::check_indices(context, packed, -places.length, places.length,
                    cu::index_fault(context, "put_tie_grad", "indices", packed.shape), verdict);

  const cu::RowPlaces rows(places, packed, args.upstream.size());
  count_values(context, rows, verdict, args.result.data, args.for_values.data, counts);
  share_with_cells(context, args, counts);
  share_with_values(context, rows, verdict, args.upstream.data, args.result.data, counts,
                    args.for_values.data);
  cu::poison_if_failed(context, verdict, values);
  cu::poison_if_failed(context, verdict, args.for_arr.template as<void>());
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::put_tie_grad
