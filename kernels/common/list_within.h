// Lists of up to kMostListed positions, with which threads that all read the same keys share the work.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <span>

#include "oploom/runtime/context.h"

namespace oploom::kernels {

inline constexpr int64_t kMostListed = 512;

// The first `count` positions, for a thread that owns every key. It must run the same loop as those
// that own only some, since another loop might keep another of two NaNs.
inline std::span<const int16_t> list_all(int64_t count) {
  static constexpr auto kAll = [] {
    std::array<int16_t, kMostListed> all{};
    std::iota(all.begin(), all.end(), 0);
    return all;
  }();
  return {kAll.data(), static_cast<size_t>(count)};
}

// The positions of the keys in `range`, found with no branch to mispredict. `room` has an entry a key.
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
