// Hints that memory will soon be read. The addresses, `offset` bytes from `base`, need not be valid.
#pragma once

#include <cstdint>

namespace oploom::kernels {

inline constexpr int64_t kCacheLine = 64;

// Asks for a line every kCacheLine of `bytes` bytes, which may miss the last of unaligned ones.
// `kLevel` is the nearest cache that they go to.
template <int kLevel = 1>
[[gnu::always_inline]] inline void prefetch_lines(const void* base, int64_t offset, int64_t bytes) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(offset);
#pragma GCC unroll 8
  for (int64_t at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(first + at), 0, 4 - kLevel);
  }
}

// Asks for all of `bytes` bytes.
[[gnu::always_inline]] inline void prefetch(const void* base, int64_t offset, int64_t bytes) {
  prefetch_lines(base, offset, bytes);
  prefetch_lines(base, offset + bytes - 1, 1);
}

}  // namespace oploom::kernels
