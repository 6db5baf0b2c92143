#include "kernels/common/along_axis.cuh"
#include "kernels/common/index_check.cuh"
#include "oploom/kernels/take_last.h"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::take_last {
namespace {

template <class W>
void take_last_rows(const Context& context, const cu::RowPlaces& rows, cu::Verdict verdict,
                    const W* arr, W* y) {
  const cu::LastRows last(context, rows);
  const cu::Divider width(rows.width);
  cu::generate(context, y, rows.count * rows.width, [=] __device__(int64_t i) -> W {
    if (verdict.failed()) return {};
    const auto [row, column] = width(i);
    const int64_t target = rows[row].target;
    return last[target] == row ? arr[target * rows.width + column] : W{};
  });
}

void run(const Context& context, const View<const void>& arr, const View<const void>& indices,
         int axis, bool broadcast, const View<void>& y) {
  if (y.size() == 0) return;
  const auto [packed, stretched] = cu::pack_indices(context, indices);
  AlongAxis places = along_axis(arr, stretched, y.as<const void>(), axis, broadcast);
  const cu::Verdict verdict(context);
  cu::check_indices(context, packed, -places.length, places.length,
                    cu::index_fault(context, "take_last", "indices", packed.shape), verdict);

  const int word_bytes = cu::regroup_in_words(places, y.dtype, arr.data, y.data);
  const cu::RowPlaces rows(places, packed, ceil_div(arr.size() * size_of(y.dtype), word_bytes));
  cu::visit_word(word_bytes, [&]<class W>(W) {
    take_last_rows(context, rows, verdict, static_cast<const W*>(arr.data),
                   static_cast<W*>(y.data));
  });
  cu::poison_if_failed(context, verdict, y);
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  run(context, args.arr.template as<const void>(), args.indices, args.axis, args.broadcast,
      args.y.template as<void>());
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::take_last
