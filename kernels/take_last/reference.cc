#include <vector>

#include "kernels/common/along_axis_reference.h"
#include "oploom/kernels/take_last.h"

namespace oploom::kernels::take_last {

template <class T>
void reference(const Context& /*context*/, const Args<T>& args) {
  std::vector<bool> taken(args.arr.size());
  for (int64_t i = args.y.size() - 1; i >= 0; --i) {
    const int64_t cell = reference_cell(args.arr.shape, args.indices, args.y.shape, args.axis, i);
    args.y.data[i] = taken[cell] ? 0 : args.arr.data[cell];
    taken[cell] = true;
  }
}

OPLOOM_KERNEL(reference)

}  // namespace oploom::kernels::take_last
