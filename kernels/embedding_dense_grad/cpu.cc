#include "oploom/kernels/embedding_dense_grad.h"

#include "kernels/common/index_check.h"
#include "kernels/common/padding.h"
#include "kernels/common/table_gradient.h"
#include "kernels/embedding_dense_grad/tally.h"

namespace oploom::kernels::embedding_dense_grad {

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  const auto y_grad = args.y_grad.template as<const void>();
  const int64_t padding = padding_row(args.padding_idx, args.height);
  const MutableRows table = rows_of(args.table);
  if (suits_tally(args.ids.size(), table)) {
    check_indices(context, "ids", args.ids.shape, args.ids, 0, args.height);
    tally(context, args.ids, strided_rows(context, y_grad, args.ids.rank()), padding, table);
  } else {
    lookup_gradient(context, args.ids, y_grad, args.height, padding).write_dense(context, table);
  }
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::embedding_dense_grad
