#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/search.cuh"

namespace oploom::cu {

// A stable merge sort of up to kCapacity keys with their positions. It lives in shared memory.
template <class Key, int kCapacity>
class BlockSort {
 public:
  __device__ __forceinline__ void set(int slot, Key key, int position) {
    keys_[0][slot] = key;
    positions_[0][slot] = static_cast<uint16_t>(position);
  }

  // The positions as they were set, once a barrier has passed.
  __device__ __forceinline__ const uint16_t* unsorted() const { return positions_[0]; }

  // Returns the positions in order of key. There must be a barrier between `set` and this.
  __device__ __forceinline__ const uint16_t* sort(int count) {
    constexpr int kFirstRun = 32;
    move_all(0, count, [&](const Key* keys, int slot) {
      const int first = slot / kFirstRun * kFirstRun;
      const int last = std::min(first + kFirstRun, count);
      const Key key = keys[slot];
      int target = first;
      for (int i = first; i < last; ++i) target += keys[i] < key || (keys[i] == key && i < slot);
      return target;
    });
    int side = 1;
    for (int run = kFirstRun; run < count; run *= 2, side ^= 1) {
      move_all(side, count, [&](const Key* keys, int slot) {
        const int other = (slot & -run) ^ run;
        const Key key = keys[slot];
        const int passed = partition_point(std::min(run, count - other), [&](int i) {
          return other < slot ? keys[other + i] <= key : keys[other + i] < key;
        });
        return (slot & ~run) + passed;
      });
    }
    return positions_[side];
  }

 private:
  template <class Target>
  __device__ __forceinline__ void move_all(int side, int count, const Target& target_of) {
    for (int slot = threadIdx.x; slot < count; slot += blockDim.x) {
      const int target = target_of(keys_[side], slot);
      keys_[side ^ 1][target] = keys_[side][slot];
      positions_[side ^ 1][target] = positions_[side][slot];
    }
    __syncthreads();
  }

  Key keys_[2][kCapacity];
  uint16_t positions_[2][kCapacity];
};

}  // namespace oploom::cu
