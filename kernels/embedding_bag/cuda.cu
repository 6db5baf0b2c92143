#include "oploom/kernels/embedding_bag.h"

#include <cmath>

#include "kernels/common/bags.cuh"
#include "kernels/common/float_packs.cuh"

namespace oploom::kernels::embedding_bag {

namespace {

template <class T, int kWidth>
struct BagReducer {
  using A = Widened<T>;
  using Value = cu::ElementPack<A, kWidth>;

  cu::Bags bags;
  cu::PackedRows<T, kWidth> table;
  const T* per_id_weights;
  Mode mode;
  cu::ElementPack<T, kWidth>* y;

  __device__ A neutral() const { return mode == Mode::kMax ? -A{INFINITY} : A{0}; }

  __device__ Value start(int64_t /*bag*/, int64_t /*column*/) const {
    Value value;
#pragma unroll
    for (A& item : value.items) item = neutral();
    return value;
  }

  __device__ Value load(int64_t entry, int64_t column) const {
    const int64_t id = bags.ids[entry];
    const A factor = per_id_weights != nullptr ? A(per_id_weights[entry]) : A{1};
    Value value = table.load(id, column);
#pragma unroll
    for (A& item : value.items) item = id == bags.padding ? neutral() : item * factor;
    return value;
  }

  __device__ Value combine(Value earlier, Value later) const {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const A a = earlier.items[i];
      const A b = later.items[i];
      earlier.items[i] = mode != Mode::kMax ? a + b : b > a || b != b ? b : a;
    }
    return earlier;
  }

  __device__ void finish(int64_t bag, int64_t column, Value total, int64_t /*length*/) const {
    if (mode != Mode::kSum) {
      const auto members = static_cast<A>(bags.members(bag));
#pragma unroll
      for (A& item : total.items) {
        item = members == 0 ? 0 : mode == Mode::kMean ? item / members : item;
      }
    }
    y[bag * table.columns + column] = cu::convert_pack<T>(total);
  }
};

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  cu::Bags bags = cu::checked_bags(context, "embedding_bag", BagArgs(args, args.weight.shape[0]));
  if (args.mode != Mode::kSum) cu::count_members(context, bags);
  const Rows weight = strided_rows(context, args.weight.template as<const void>());
  const int word_bytes = cu::widest_word(args.y.data, cu::widest_word_of(weight));
  cu::visit_pack_width<T>(word_bytes, [&]<int kWidth>(std::integral_constant<int, kWidth>) {
    const cu::PackedRows<T, kWidth> table(weight);
    auto* y = reinterpret_cast<cu::ElementPack<T, kWidth>*>(args.y.data);
    cu::reduce_segments<2>(
        context, bags.segments, table.columns,
        BagReducer<T, kWidth>{bags, table, args.per_id_weights.data, args.mode, y});
  });
  cu::poison_if_failed(context, bags.segments.verdict, args.y.template as<void>());
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::embedding_bag
