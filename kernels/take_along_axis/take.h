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

// For contiguous slabs that fit a few vectors, contiguous lines, and contiguous runs of columns.
// They also give up at an index that is negative or out of range.
bool take_slabs(const Context& context, const Take& take);
bool take_lines(const Context& context, const Take& take);
bool take_columns(const Context& context, const Take& take);

// `runs` runs of `count` places, each so much further on in the three arrays.
struct Runs {
  int64_t runs;
  int64_t count;
  int64_t cell_pitch;
  int64_t index_pitch;
  int64_t y_pitch;
};

// Strips of columns are at least this wide where there is a choice.
inline constexpr int64_t kNarrowStrip = 64;

// A loop for the dtypes of a call. It returns false at a bad index.
using RunTaker = bool (*)(const void* cells, int64_t length, int64_t step, const void* indices,
                          void* y, const Runs& runs);

// For runs whose places share a line, and for those with a column each.
RunTaker line_taker(const Take& take);
RunTaker column_taker(const Take& take);

// For runs of columns from so few rows that vectors can read them all. Null if there are more.
RunTaker row_picker(const Take& take);

}  // namespace oploom::kernels::take_along_axis
