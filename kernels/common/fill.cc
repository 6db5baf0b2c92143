#include "kernels/common/fill.h"

#include <algorithm>

#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels {

void fill_on_cpu(const Context& context, const void* element, const View<void>& to) {
  constexpr int64_t kBlockItems = 64;
  constexpr int64_t kBytesPerThread = 128 << 10;
  const int64_t size = to.size();
  const int64_t item_size = size_of(to.dtype);
  context.parallel_for(
      ceil_div(size, kBlockItems), kBytesPerThread / kBlockItems / item_size, [&](Range blocks) {
        const int64_t first = blocks.begin * kBlockItems;
        const int64_t count = std::min(blocks.end * kBlockItems, size) - first;
        copy_matrix(element, {0, 0}, static_cast<char*>(to.data) + first * item_size, {count, 1}, 1,
                    count, item_size);
      });
}

}  // namespace oploom::kernels
