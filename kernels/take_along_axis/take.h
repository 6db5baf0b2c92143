// The ways in which the CPU takes elements. Each returns false if it does not suit the call.
#pragma once

#include "kernels/common/place_walk.h"

namespace oploom::kernels::take_along_axis {

// A call with at least one place. The indices may still be out of range.
struct Take {
  const AlongAxis& places;
  const View<const void>& arr;
  const View<const void>& indices;
  const View<void>& y;
};

// For an axis so short that a few vectors hold every cell that a vector of places can name.
bool take_by_shuffles(const Context& context, const Take& take);

// For contiguous lines, and for contiguous runs of columns. They also give up at an index that is
// negative or out of range.
bool take_lines(const Context& context, const Take& take);
bool take_columns(const Context& context, const Take& take);

}  // namespace oploom::kernels::take_along_axis
