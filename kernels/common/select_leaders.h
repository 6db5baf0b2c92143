// The best one or two of many lines, a line a lane. They stay in registers from the first element to
// the result, and rows are transposed on the way in. It needs no scratch.
#pragma once

#include <cstdint>

#include "kernels/common/select.h"

namespace oploom::kernels {

// Returns how many lines it has done. Unless it `expects_nans`, it stops short of a line with one;
// if it does, it takes only floats.
int64_t select_leaders(const Selection& selection, bool expects_nans, const void* input,
                       void* values, int64_t* indices);

}  // namespace oploom::kernels
