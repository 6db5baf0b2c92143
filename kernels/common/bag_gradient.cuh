// The gradient of a table that bags were reduced from, on the GPU.
#pragma once

#include "kernels/common/bags.cuh"
#include "kernels/common/float_packs.cuh"
#include "kernels/common/row_sum.cuh"

namespace oploom::cu {

// The ids other than the padding, grouped by row, and what each adds to it.
struct BagTerms {
  Groups groups;
  const int64_t* bag_of;   // For each position among the ids.
  const void* factors;     // Likewise, widened. Null if all are 1.
  const int32_t* winners;  // As in BagShares.
};

// `dtype` is the gradient's. Scratch: 16 bytes an id more than `group_by_key`.
BagTerms bag_terms(const Context& context, Bags bags, const kernels::BagShares& shares,
                   DType dtype);

// A reducer of those terms, for a derived one to `finish`.
template <class T, int kWidth>
struct BagTermAdder : PackAdder<T, kWidth> {
  using Value = ElementPack<Widened<T>, kWidth>;

  BagTerms terms;
  PackedRows<T, kWidth> y_grad;

  __device__ Value load(int64_t entry, int64_t column) const {
    const int64_t position = terms.groups.positions[entry];
    const int64_t bag = terms.bag_of[position];
    Value term = y_grad.load(bag, column);
    if (terms.factors != nullptr) {
      const auto factor = static_cast<const Widened<T>*>(terms.factors)[position];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) term.items[i] *= factor;
    } else if (terms.winners != nullptr) {
      const int32_t* winners = terms.winners + (bag * y_grad.columns + column) * kWidth;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) term.items[i] = winners[i] == position ? term.items[i] : 0;
    }
    return term;
  }
};

// Writes each group's sum as `sum_rows` does.
void sum_terms(const Context& context, const kernels::Rows& y_grad, const BagTerms& terms,
               SumRow target, void* out);

}  // namespace oploom::cu
