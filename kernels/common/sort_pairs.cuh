// A stable radix sort, compiled once for 32-bit and once for 64-bit pairs.
#pragma once

#include "oploom/runtime/cuda/api.cuh"

namespace oploom::cu {

// Keys and values in scratch memory, with as much again to sort them in.
template <class U>
struct Pairs {
  Pairs(const Context& context, int64_t count) : count(count) {
    const int64_t stride = round_up(count, 64);
    keys = context.scratch<U>(4 * stride);
    values = keys + stride;
    spare_keys = values + stride;
    spare_values = spare_keys + stride;
  }

  int64_t count;
  U* keys;
  U* values;
  U* spare_keys;
  U* spare_values;
};

// Sorts by the lowest `bits` bits of the keys, and points `keys` and `values` at the result.
// 32-bit pairs must number under 2^31.
void sort_pairs(const Context& context, Pairs<uint32_t>& pairs, int bits);
void sort_pairs(const Context& context, Pairs<uint64_t>& pairs, int bits);

}  // namespace oploom::cu
