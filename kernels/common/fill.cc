#include "kernels/common/fill.h"

#include <algorithm>

#include "kernels/common/streaming.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels {

void fill_on_cpu(const Context& context, const void* element, const View<void>& to) {
  constexpr int64_t kBlockItems = 64;
  constexpr int64_t kBytesPerThread = 128 << 10;
  constexpr int64_t kPieceBytes = 16 << 10;
  const int64_t size = to.size();
  const int64_t item_size = size_of(to.dtype);
  const bool streams = size * item_size >= kStreamedBytes;
  context.parallel_for(
      ceil_div(size, kBlockItems), kBytesPerThread / kBlockItems / item_size, [&](Range blocks) {
        const int64_t first = blocks.begin * kBlockItems;
        const int64_t count = std::min(blocks.end * kBlockItems, size) - first;
        char* own = static_cast<char*>(to.data) + first * item_size;
        // To stream, only a first piece is filled, and then copied from the cache.
        const int64_t piece = streams ? std::min(count, kPieceBytes / item_size) : count;
        copy_matrix(element, {0, 0}, own, {piece, 1}, 1, piece, item_size);
        ResultWriter rest(own + piece * item_size, streams);
        for (int64_t done = piece; done < count; done += piece)
          rest.copy(own, std::min(piece, count - done) * item_size);
      });
}

}  // namespace oploom::kernels
