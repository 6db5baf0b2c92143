#include "kernels/common/float_at.h"
#include "kernels/common/float_packs.cuh"
#include "kernels/common/index_check.cuh"
#include "oploom/kernels/moe_combine.h"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::moe_combine {
namespace {

// Rows that a thread loads before it adds any, so that their latencies overlap.
constexpr int kBatch = 4;

// A thread sums one pack of one token, in the order of its slots.
template <class T, int kWidth>
void combine(const Context& context, const Args& args, const cu::PackedRows<T, kWidth>& rows,
             const cu::FaultSite& site) {
  using Pack = cu::ElementPack<T, kWidth>;
  using A = Widened<T>;
  const IndexSpan slots = args.slots;
  const int64_t k = args.slots.shape[1];
  const int64_t height = args.rows.shape[0];
  const void* weights = args.weights.data;
  const DType weights_dtype = args.weights.dtype;
  auto* y = static_cast<Pack*>(args.y.data);
  const cu::Divider columns(rows.columns);
  cu::for_each(context, args.y.size() / kWidth, [=] __device__(int64_t i) {
    const auto [token, column] = columns(i);
    const int64_t last = (token + 1) * k;
    cu::ElementPack<A, kWidth> sum = {};
    int64_t first_bad = last;
    for (int64_t first = token * k; first < last; first += kBatch) {
      int64_t slot[kBatch];
      Pack packs[kBatch] = {};
#pragma unroll
      for (int j = 0; j < kBatch; ++j) slot[j] = first + j < last ? slots[first + j] : -1;
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (slot[j] >= 0 && slot[j] < height) packs[j] = rows.data[slot[j] * rows.stride + column];
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (slot[j] == -1) continue;
        const bool bad = slot[j] < 0 || slot[j] >= height;
        if (bad && first_bad == last) first_bad = first + j;
        const A weight = bad ? A{NAN} : float_at<A>(weights, weights_dtype, first + j);
#pragma unroll
        for (int item = 0; item < kWidth; ++item) {
          sum.items[item] = fma(weight, convert<A>(packs[j].items[item]), sum.items[item]);
        }
      }
    }
    y[i] = cu::convert_pack<T>(sum);
    if (first_bad < last && column == 0) site.report(first_bad, slots[first_bad], height);
  });
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  const cu::FaultSite site = cu::index_fault(context, "moe_combine", "slots", args.slots.shape);
  if (args.y.size() == 0) {
    cu::check_indices(context, args.slots, -1, args.rows.shape[0], site, cu::Verdict());
    return;
  }
  cu::visit_packed(strided_rows(context, args.rows), cu::widest_word(args.y.data),
                   [&](const auto& rows) { combine(context, args, rows, site); });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::moe_combine
