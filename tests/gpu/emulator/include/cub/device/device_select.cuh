#pragma once

#include <cuda_runtime.h>

namespace cub {

struct DeviceSelect {
  template <class Items, class Predicate>
  static cudaError_t If(void* storage, size_t&, Items items, int64_t* kept, int64_t* kept_count,
                        int64_t count, Predicate keeps, cudaStream_t stream) {
    if (storage == nullptr) return cudaSuccess;
    oploom::emulator::enqueue(stream, [=] {
      *kept_count = 0;
      for (int64_t i = 0; i < count; ++i) {
        if (keeps(items[i])) kept[(*kept_count)++] = items[i];
      }
    });
    return cudaSuccess;
  }
};

}  // namespace cub
