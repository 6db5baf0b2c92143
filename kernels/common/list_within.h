#pragma once

#include <cstdint>
#include <span>

#include "oploom/runtime/context.h"

namespace oploom::kernels {

// Which of fewer than 2^15 keys are in `range`, for a thread that owns those. `room` has an entry a key.
// Listing them takes no branch, which could not be predicted.
template <class Key>
std::span<const int16_t> list_within(const Key* keys, int64_t count, Range range, int16_t* room) {
  const auto span = static_cast<uint64_t>(range.end - range.begin);
  size_t size = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    room[size] = static_cast<int16_t>(i);
    size += static_cast<uint64_t>(keys[i]) - static_cast<uint64_t>(range.begin) < span ? 1 : 0;
  }
  return {room, size};
}

}  // namespace oploom::kernels
