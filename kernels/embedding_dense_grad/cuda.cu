#include "kernels/common/padding.h"
#include "kernels/common/row_sum.cuh"
#include "oploom/kernels/embedding_dense_grad.h"

namespace oploom::kernels::embedding_dense_grad {

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  const cu::Groups groups =
      cu::group_ids(context, args.ids, args.height, padding_row(args.padding_idx, args.height),
                    cu::index_fault(context, "embedding_dense_grad", "ids", args.ids.shape));
  const Rows y_grad = strided_rows(context, args.y_grad.template as<const void>(), args.ids.rank());
  cu::clear_meanwhile(context, args.table.data, args.table.size() * sizeof(T));
  cu::sum_rows(context, y_grad, groups, cu::SumRow::kOfKey, args.table.data);
  cu::poison_if_failed(context, groups.segments.verdict, args.table.template as<void>());
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::embedding_dense_grad
