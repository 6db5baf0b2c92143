// A stable radix sort of 64-bit words on the CPU.
#pragma once

#include "oploom/runtime/context.h"

namespace oploom::kernels {

// Sorts `count` words, all below 2^(shift + bits), by their bits from `shift` up. `spare` is as
// long as `words`, and the two pointers may be swapped. It uses the threads of `team`, if there is one.
void radix_sort(const Context* team, uint64_t*& words, uint64_t*& spare, int64_t count, int shift,
                int bits);

}  // namespace oploom::kernels
