#include "oploom/kernels/embedding_bag_dense_grad.h"

#include "kernels/common/bag_gradient.cuh"

namespace oploom::kernels::embedding_bag_dense_grad {

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  const cu::Bags bags =
      cu::checked_bags(context, "embedding_bag_dense_grad", BagArgs(args, args.height));
  const cu::BagTerms terms = cu::bag_terms(context, bags, shares_of(args), kDTypeOf<T>);
  const Rows y_grad = strided_rows(context, args.y_grad.template as<const void>());
  cu::clear_meanwhile(context, args.table.data, args.table.size() * sizeof(T));
  cu::sum_terms(context, y_grad, terms, cu::SumRow::kOfKey, args.table.data);
  cu::poison_if_failed(context, bags.segments.verdict, args.table.template as<void>());
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::embedding_bag_dense_grad
