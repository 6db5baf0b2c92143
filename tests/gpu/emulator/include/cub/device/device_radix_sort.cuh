#pragma once

#include <cuda_runtime.h>

#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
  T* Current() const { return current; }
  T* Alternate() const { return alternate; }

  T* current;
  T* alternate;
};

struct DeviceRadixSort {
  template <class T>
  static cudaError_t SortPairs(void* storage, size_t&, DoubleBuffer<T>& keys,
                               DoubleBuffer<T>& values, T count, int, int bits,
                               cudaStream_t stream) {
    if (storage == nullptr) return cudaSuccess;
    oploom::emulator::enqueue(stream, [=] {
      std::vector<T> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {},
                               [&](T i) -> T { return keys.current[i] << (8 * sizeof(T) - bits); });
      std::ranges::transform(order, keys.alternate, [&](T i) { return keys.current[i]; });
      std::ranges::transform(order, values.alternate, [&](T i) { return values.current[i]; });
    });
    std::swap(keys.current, keys.alternate);
    std::swap(values.current, values.alternate);
    return cudaSuccess;
  }
};

}  // namespace cub
