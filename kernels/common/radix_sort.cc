// Threads share one pass, which splits the words by their top digit. Each bucket is then sorted by
// one thread, from its lowest digit up, and mostly within that thread's cache.
#include "kernels/common/radix_sort.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/common/cursor_loop.h"

namespace oploom::kernels {
namespace {

constexpr int64_t kGrain = 8192;
constexpr int64_t kInsertionSortSize = 32;
constexpr int kMinTopBits = 5;
constexpr int kMaxDigitBits = 11;
constexpr int kMaxTopBits = 13;

struct Digit {
  int shift;
  uint64_t mask;

  Digit(int lowest_bit, int bits) : shift(lowest_bit), mask((uint64_t{1} << bits) - 1) {}
  int64_t values() const { return static_cast<int64_t>(mask) + 1; }
  uint64_t operator()(uint64_t word) const { return word >> shift & mask; }
};

// Equal digits that cover `bits` bits, each with no more values than twice the words to sort.
struct Passes {
  int count;
  int digit_bits;

  Passes(int64_t words, int bits) {
    const int widest = std::clamp<int>(std::bit_width<uint64_t>(words), 1, kMaxDigitBits);
    count = (bits + widest - 1) / widest;
    digit_bits = count > 0 ? (bits + count - 1) / count : 0;
  }

  Digit digit(int shift, int pass) const { return {shift + pass * digit_bits, digit_bits}; }
};

void count_digits(const uint64_t* words, int64_t count, Digit digit, int64_t* counts) {
  std::fill_n(counts, digit.values(), 0);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) ++counts[digit(words[i])];
}

void place_words(const uint64_t* words, int64_t count, Digit digit, int64_t* cursors,
                 uint64_t* to) {
  for_each_slot(
      count, [=](int64_t i) { return cursors[digit(words[i])]++; },
      [=](int64_t i, int64_t slot) { to[slot] = words[i]; });
}

// Moves the words to `to` in order of `digit`, and writes where each of its values ends.
void split_alone(const uint64_t* words, int64_t count, Digit digit, uint64_t* to, int64_t* ends) {
  count_digits(words, count, digit, ends);
  int64_t total = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < digit.values(); ++i) total += std::exchange(ends[i], total);
  place_words(words, count, digit, ends, to);
}

// Each pass moves the words to the other buffer.
void sort_alone(uint64_t* words, uint64_t* spare, int64_t count, int shift, Passes passes) {
  int64_t ends[1 << kMaxDigitBits];
  for (int pass = 0; pass < passes.count; ++pass) {
    split_alone(words, count, passes.digit(shift, pass), spare, ends);
    std::swap(words, spare);
  }
}

void insertion_sort(uint64_t* words, int64_t count, int shift) {
  for (int64_t i = 1; i < count; ++i) {
    const uint64_t word = words[i];
    int64_t at = i;
    for (; at > 0 && words[at - 1] >> shift > word >> shift; --at) words[at] = words[at - 1];
    words[at] = word;
  }
}

// The narrowest top digit that leaves the buckets the fewest passes.
int top_bits_for(int64_t count, int bits) {
  const auto passes = [&](int top) { return Passes(count >> top, bits - top).count; };
  // A little wider still, it is worth it to leave them none.
  if (bits <= kMaxTopBits && count >> bits >= 8) return bits;
  int best = std::min(bits, kMinTopBits);
  for (int top = best + 1; top <= std::min(bits, kMaxDigitBits); ++top) {
    if (passes(top) < passes(best)) best = top;
  }
  return best;
}

// Moves the words to `to` in order of `digit`, and returns where each of its values ends.
const int64_t* split_by(const Context& context, const uint64_t* words, int64_t count, Digit digit,
                        uint64_t* to) {
  const int parts = context.parts(count, kGrain);
  const int64_t stride = digit.values() + 16;  // Threads must not share a cache line.
  auto* cursors = context.scratch<int64_t>(parts * stride);
  context.parallel_for(count, kGrain, [&](Range part) {
    count_digits(words + part.begin, part.end - part.begin, digit, cursors + part.part * stride);
  });
  int64_t total = 0;
  for (int64_t value = 0; value < digit.values(); ++value) {
    for (int part = 0; part < parts; ++part) {
      total += std::exchange(cursors[part * stride + value], total);
    }
  }
  context.parallel_for(count, kGrain, [&](Range part) {
    place_words(words + part.begin, part.end - part.begin, digit, cursors + part.part * stride, to);
  });
  return cursors + (parts - 1) * stride;
}

// Splits the words by `top` into `spare`, and then takes each bucket through the passes.
void sort_buckets_alone(uint64_t* words, uint64_t* spare, int64_t count, Digit top, int shift,
                        Passes passes) {
  int64_t ends[1 << kMaxTopBits];
  split_alone(words, count, top, spare, ends);
  for (int64_t bucket = 0, first = 0; bucket < top.values(); first = ends[bucket++]) {
    if (ends[bucket] > first)
      sort_alone(spare + first, words + first, ends[bucket] - first, shift, passes);
  }
}

// The same on all threads.
void sort_buckets(const Context& context, uint64_t* words, uint64_t* spare, int64_t count,
                  Digit top, int shift, Passes passes) {
  const int64_t* ends = split_by(context, words, count, top, spare);
  std::swap(words, spare);
  if (passes.count == 0) return;
  // A bucket that would keep one thread busy long after the others is shared by all.
  const int64_t crowded = std::max(2 * kGrain, 3 * count / (2 * context.parts(count, kGrain)));
  const auto for_each_bucket = [&](const auto& body) {
    for (int64_t bucket = 0, first = 0; bucket < top.values(); first = ends[bucket++])
      body(first, ends[bucket] - first);
  };
  context.parallel_for(count, kGrain, [&](Range part) {
    for_each_bucket([&](int64_t first, int64_t size) {
      const int64_t middle = first + size / 2;
      if (size > 0 && size <= crowded && part.begin <= middle && middle < part.end)
        sort_alone(words + first, spare + first, size, shift, passes);
    });
  });
  for_each_bucket([&](int64_t first, int64_t size) {
    uint64_t* buffers[] = {words + first, spare + first};
    for (int pass = 0; size > crowded && pass < passes.count; ++pass)
      split_by(context, buffers[pass % 2], size, passes.digit(shift, pass), buffers[1 - pass % 2]);
  });
}

}  // namespace

void radix_sort(const Context* team, uint64_t*& words, uint64_t*& spare, int64_t count, int shift,
                int bits) {
  if (bits == 0) return;
  if (count <= kInsertionSortSize) return insertion_sort(words, count, shift);
  if (count < 2 * kGrain) {
    const Passes passes(count, bits);
    sort_alone(words, spare, count, shift, passes);
    if (passes.count % 2 == 1) std::swap(words, spare);
    return;
  }

  const int top_bits = top_bits_for(count, bits);
  const Digit top(shift + bits - top_bits, top_bits);
  const Passes passes(count >> top_bits, bits - top_bits);
  team != nullptr ? sort_buckets(*team, words, spare, count, top, shift, passes)
                  : sort_buckets_alone(words, spare, count, top, shift, passes);
  if (passes.count % 2 == 0) std::swap(words, spare);
}

}  // namespace oploom::kernels
