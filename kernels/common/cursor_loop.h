#pragma once

#include <cstdint>

namespace oploom::kernels {

// Calls `store(i, advance(i))` for each i in [0, count), for a counting sort whose `advance` moves a
// cursor. Several cursors move before any store. Otherwise, where keys repeat, the CPU holds each
// cursor's load until it knows the address of the store before, which waits for a cursor in turn.
template <class Advance, class Store>
[[gnu::always_inline]] inline void for_each_slot(int64_t count, const Advance& advance,
                                                 const Store& store) {
  constexpr int kBatch = 5;
  int64_t i = 0;
  for (; i + kBatch <= count; i += kBatch) {
    decltype(advance(i)) slots[kBatch];
#pragma GCC unroll 8
    for (int j = 0; j < kBatch; ++j) slots[j] = advance(i + j);
#pragma GCC unroll 8
    for (int j = 0; j < kBatch; ++j) store(i + j, slots[j]);
  }
  for (; i < count; ++i) store(i, advance(i));
}

}  // namespace oploom::kernels
