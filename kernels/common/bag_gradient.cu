#include "kernels/common/bag_gradient.cuh"
#include "kernels/common/float_at.h"

namespace oploom::cu {
namespace {

template <class T, int kWidth>
struct TermWriter : BagTermAdder<T, kWidth> {
  SumRow target;
  ElementPack<T, kWidth>* out;

  __device__ void finish(int64_t group, int64_t column, ElementPack<Widened<T>, kWidth> total,
                         int64_t /*length*/) const {
    const int64_t row = target == SumRow::kOfKey ? this->terms.groups.key(group) : group;
    out[row * this->y_grad.columns + column] = convert_pack<T>(total);
  }
};

}  // namespace

BagTerms bag_terms(const Context& context, Bags bags, const kernels::BagShares& shares,
                   DType dtype) {
  if (shares.mean) count_members(context, bags);
  const int64_t count = bags.ids.size();
  const DType widened = kernels::widened_dtype(dtype);
  int64_t* bag_of = context.scratch<int64_t>(count);
  void* factors = shares.mean || shares.per_id_weights != nullptr
                      ? context.scratch<char>(count * size_of(widened))
                      : nullptr;
  Groups groups = group_by_key(context, count, bags.height, [=] __device__(int64_t i) -> int64_t {
    if (bags.segments.verdict.failed()) return -1;
    const int64_t bag = bag_of[i] = bags.segments.find(i, bags.segments.max_count);
    const int64_t id = bags.ids[i];
    if (id == bags.padding) return -1;
    if (factors != nullptr) {
      const double factor = shares.mean ? 1 / static_cast<double>(bags.members(bag))
                                        : kernels::float_at(shares.per_id_weights, dtype, i);
      kernels::set_float_at(factors, widened, i, factor);
    }
    return id;
  });
  groups.segments.verdict = bags.segments.verdict;
  return {groups, bag_of, factors, shares.winners};
}

void sum_terms(const Context& context, const kernels::Rows& y_grad, const BagTerms& terms,
               SumRow target, void* out) {
  visit_packed(y_grad, widest_word(out),
               [&]<class T, int kWidth>(const PackedRows<T, kWidth>& rows) {
                 auto* packs = static_cast<ElementPack<T, kWidth>*>(out);
                 reduce_segments(context, terms.groups.segments, rows.columns,
                                 TermWriter<T, kWidth>{{{}, terms, rows}, target, packs});
               });
}

}  // namespace oploom::cu
