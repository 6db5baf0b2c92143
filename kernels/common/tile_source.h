// How tiles.cc reads an input of any strides as elements that lie side by side.
#pragma once

#include <algorithm>

#include "kernels/common/prefetch.h"
#include "kernels/common/tiles.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::tiles {

inline constexpr int64_t kBufferItems = 2048;

// An input stretched to the whole shape, with as few axes as it can have. The last is its run.
struct Source {
  const char* data;
  int64_t item_size;
  Dims shape;
  Dims strides;
  int64_t period;  // After this many positions, its elements repeat.

  // A transposed source is read in bands of several runs, each thread's into its own buffer.
  int64_t band_items = 0;
  char* bands = nullptr;

  int64_t run() const { return shape.back(); }
  const char* at(int64_t flat) const { return data + offset_of(flat, shape, strides) * item_size; }

  // Copies positions [first, first + count) to `to`, as many whole runs at a time as it can.
  void pack(int64_t first, int64_t count, char* to) const {
    const int outer = shape.size() - 2;
    for (int64_t done = 0; done < count;) {
      const int64_t position = first + done;
      const int64_t length = std::min(run() - position % run(), count - done);
      int64_t rows = 1;
      if (length == run() && outer >= 0) {
        rows = std::min((count - done) / run(), shape[outer] - position / run() % shape[outer]);
      }
      copy_matrix(at(position), {outer >= 0 ? strides[outer] : 0, strides.back()},
                  to + done * item_size, {length, 1}, rows, length, item_size);
      done += rows * length;
    }
  }
};

Source stretch(const View<const void>& input, const Dims& shape);

// `input` as a source for `parts` threads. It may be copied first, if it is transposed.
Source source_of(const Context& context, const View<const void>& input, const Dims& shape,
                 int parts);

// One thread's window on a source.
class Reader {
 public:
  const void* read(const Source& source, const Tile& tile, const Range& share) {
    if (source.strides.back() == 1 &&
        (source.shape.size() == 1 || tile.first % source.run() + tile.count <= source.run())) {
      return source.at(tile.first);
    }
    if (source.bands != nullptr) {
      char* band = source.bands + share.part * source.band_items * source.item_size;
      if (tile.first + tile.count > first_ + count_) {
        first_ = tile.first;
        count_ = share.end - first_;
        if (count_ > source.band_items) count_ = source.band_items - first_ % source.run();
        source.pack(first_, count_, band);
      }
      return band + (tile.first - first_) * source.item_size;
    }
    const int64_t phase = source.period == 1 ? 0 : tile.first % source.period;
    if (phase != first_ || tile.count > count_) {
      first_ = phase;
      count_ = tile.count;
      source.pack(tile.first, count_, buffer_);
    }
    return buffer_;
  }

 private:
  // The positions that the band or the buffer holds.
  int64_t first_ = 0;
  int64_t count_ = 0;
  alignas(kCacheLine) char buffer_[kBufferItems * sizeof(uint64_t)];
};

}  // namespace oploom::kernels::tiles
