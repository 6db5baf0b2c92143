// Restating the places of a put or a take in the forms that suit the CPU's caches.
#pragma once

#include "kernels/common/along_axis.h"
#include "oploom/runtime/context.h"

namespace oploom::kernels {

// `view` with one element along each axis on which it is stretched.
View<const void> unstretched(const View<const void>& view);

// `view`, or a row-major copy in scratch memory if walking it in that order would be slow.
View<const void> untransposed(const Context& context, const View<const void>& view);

// Whether no stride of `arr` is negative.
bool steps_forward(const AlongAxis& places);

// Whether the cells of a line crowd into a few of the cache's sets, and so evict each other.
bool rows_collide(const AlongAxis& places, int64_t cell_bytes);

// If one index stands for a whole contiguous row of `arr` along the last axis, the width of that
// row, and otherwise 0.
int64_t row_width(const AlongAxis& places);

// `places` with one place a row.
AlongAxis row_places(const AlongAxis& places);

// Whether a contiguous `arr` of `cells` cells is made of such rows, and what `row_places` then
// gives, with cells counted in rows too.
bool has_whole_rows(const AlongAxis& places, int64_t cells);
AlongAxis whole_rows(const AlongAxis& places);

// Places along an outer axis, cut into blocks of columns. A packed copy of a block's cells stays in
// cache while they are hit at random, even where the rows of `arr` would evict each other.
class ColumnBlocks {
 public:
  struct Block {
    AlongAxis places;  // Laid out over the packed cells, which are `length` rows of `width`.
    int64_t width;
    int64_t cell_origin;  // Where the block starts in `arr`, the indices and the values.
    int64_t index_origin;
    int64_t value_origin;
  };

  ColumnBlocks(const Context& context, const AlongAxis& places, int64_t cell_bytes);

  // Zero if the places have no such form, are few, or would not fit the cache.
  int64_t count() const { return count_; }

  int64_t most_cells() const { return places_.length * width_; }
  Block operator[](int64_t number) const;

 private:
  const AlongAxis& places_;

  int64_t width_ = 0;
  int64_t across_ = 0;
  int64_t count_ = 0;
};

}  // namespace oploom::kernels
