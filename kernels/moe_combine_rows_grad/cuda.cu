#include "kernels/common/float_at.h"
#include "kernels/common/float_packs.cuh"
#include "kernels/common/group_by_key.cuh"
#include "oploom/kernels/moe_combine_rows_grad.h"

namespace oploom::kernels::moe_combine_rows_grad {
namespace {

// The slots in order of their rows, with a segment for every row, so that all are written.
struct Entries {
  cu::Segments segments;
  const int64_t* tokens;
  const double* weights;
};

Entries entries_by_row(const Context& context, const Args& args, cu::Verdict verdict) {
  const IndexSpan slots = args.slots;
  const int64_t count = slots.size();
  const int64_t height = args.height;
  const cu::Groups groups = cu::group_by_key(context, slots, height);
  auto* offsets = context.scratch<int64_t>(height + 1);
  auto* tokens = context.scratch<int64_t>(count);
  auto* weights = context.scratch<double>(count);
  const void* given = args.weights.data;
  const DType dtype = args.weights.dtype;
  const cu::Divider k(args.slots.shape[1]);
  cu::for_each(context, std::max(count, height + 1), [=] __device__(int64_t i) {
    if (i <= height) {
      offsets[i] = cu::partition_point(count, [&](int64_t j) { return groups.entry_keys[j] < i; });
    }
    if (i < count) {
      tokens[i] = k(groups.positions[i]).quotient;
      weights[i] = float_at(given, dtype, groups.positions[i]);
    }
  });
  return {{offsets, height, count, nullptr, verdict}, tokens, weights};
}

template <class T, int kWidth>
struct WeightedAdder : cu::PackAdder<T, kWidth> {
  using Value = cu::ElementPack<Widened<T>, kWidth>;

  cu::PackedRows<T, kWidth> upstream;
  Entries entries;
  void* y;

  __device__ Value load(int64_t entry, int64_t column) const {
    Value value = upstream.load(entries.tokens[entry], column);
    const auto weight = static_cast<Widened<T>>(entries.weights[entry]);
#pragma unroll
    for (auto& item : value.items) item *= weight;
    return value;
  }

  __device__ void finish(int64_t row, int64_t column, Value total, int64_t /*length*/) const {
    static_cast<cu::ElementPack<T, kWidth>*>(y)[row * upstream.columns + column] =
        cu::convert_pack<T>(total);
  }
};

}  // namespace

void cuda(const Context& context, const Args& args) {
  const cu::Verdict verdict(context);
  cu::check_indices(context, args.slots, -1, args.height,
                    cu::index_fault(context, "moe_combine_rows_grad", "slots", args.slots.shape),
                    verdict);
  if (args.y.size() == 0) return;
  const Entries entries = entries_by_row(context, args, verdict);
  cu::visit_packed(strided_rows(context, args.upstream), cu::widest_word(args.y.data),
                   [&]<class T, int kWidth>(const cu::PackedRows<T, kWidth>& upstream) {
                     cu::reduce_segments(
                         context, entries.segments, upstream.columns,
                         WeightedAdder<T, kWidth>{{}, upstream, entries, args.y.data});
                   });
  cu::poison_if_failed(context, verdict, args.y);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::moe_combine_rows_grad
