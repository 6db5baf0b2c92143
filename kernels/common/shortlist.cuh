// Choosing and sorting the best of many items, within a block.
//
// An item is known by its standing: a rank key above a position, so that no two are equal and the
// lowest ranks first. A source is a function `source(bound, use)`, called by every thread, which
// calls `use(standing)` once for each item. It may skip those above `bound`, and may be run again.
#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/common/collectives.cuh"
#include "kernels/common/search.cuh"

namespace oploom::cu {

// Half is uint32_t or uint64_t.
template <class Half>
struct Standings {
  using Standing = std::conditional_t<sizeof(Half) == 4, uint64_t, unsigned __int128>;
  static constexpr int kHalfBits = 8 * sizeof(Half);

  // Positions are moved to the top of their half, where a histogram of ties tells them apart. Ones
  // fill the rest, so a group of 2^n neighbours, with n more spare bits, stands as its last member.
  int spare_bits;

  static Standings for_length(int64_t length) {
    return {kHalfBits - static_cast<int>(std::bit_width(static_cast<uint64_t>(length)))};
  }

  __device__ __forceinline__ Standing of(Half key, Half position) const {
    return Standing{key} << kHalfBits | static_cast<Half>(~(~position << spare_bits));
  }
  __device__ __forceinline__ Half position(Standing standing) const {
    return static_cast<Half>(standing) >> spare_bits;
  }

  static __device__ __forceinline__ Half key(Standing standing) {
    return static_cast<Half>(standing >> kHalfBits);
  }
  static __device__ __forceinline__ Standing first_with(Half key) {
    return Standing{key} << kHalfBits;
  }
  static __device__ __forceinline__ Standing last_with(Half key) {
    return first_with(key) | ~Half{0};
  }
};

// Every thread of the block makes every call. None of them needs a barrier before or after it.
template <class Half>
class Shortlist {
 public:
  using Standing = typename Standings<Half>::Standing;
  static constexpr int kPerThread = 4;

  // No item is below `low`, and those above `high` are not wanted.
  struct Window {
    Standing low;
    Standing high;
  };

  struct Shared {
    Window bin;
    int before_bin;
    int in_bin;
    int count;
    int warp_totals[kWarpSize];
  };

  static constexpr size_t kBytesPerThread = kPerThread * (sizeof(Standing) + sizeof(int));

  // It takes kBytesPerThread for each thread from the start of dynamic shared memory.
  __device__ __forceinline__ explicit Shortlist(Shared& shared)
      : shared_(shared),
        items_(dynamic_shared<Standing>()),
        bins_(reinterpret_cast<int*>(items_ + capacity())) {}

  static __device__ __forceinline__ int capacity() {
    return kPerThread * static_cast<int>(blockDim.x);
  }

  // A `most` that one round of selection usually reaches.
  static __device__ __forceinline__ int with_slack(int least) { return least + least / 2 + 16; }

  __device__ __forceinline__ int size() const { return size_; }
  __device__ __forceinline__ Standing& operator[](int i) const { return items_[i]; }

  // Radix selection: a bound with from `least` to `most` items at or below it. The window must hold
  // at least `least`.
  template <class Source>
  __device__ __forceinline__ Standing bound(const Source& source, Window window, int least,
                                            int most) {
    while (true) {
      const int shift = bin_bits(window);
      clear_bins();
      source(window.high, [&](Standing item) {
        if (item >= window.low && item <= window.high) atomicAdd(&bin_of(item, window, shift), 1);
      });
      __syncthreads();
      const int4 own = own_bins();
      const int counts[] = {own.x, own.y, own.z, own.w};
      int before = block_exclusive_sum(own.x + own.y + own.z + own.w, shared_.warp_totals);
#pragma unroll
      for (int j = 0; j < kPerThread; before += counts[j++]) {
        if (before >= least || before + counts[j] < least) continue;
        const Standing low = window.low + (Standing{threadIdx.x * kPerThread + j} << shift);
        shared_.bin = {low, low + std::min(window.high - low, (Standing{1} << shift) - 1)};
        shared_.before_bin = before;
        shared_.in_bin = counts[j];
      }
      __syncthreads();
      window = shared_.bin;
      least -= shared_.before_bin;
      most -= shared_.before_bin;
      if (shared_.in_bin <= most) return window.high;
    }
  }

  // Lists, in no order, the items in the window, which it first narrows if they are more than
  // `most`. It leaves `least` of them or more, if there are that many. `most` fits the capacity.
  template <class Source>
  __device__ __forceinline__ void collect(const Source& source, Window& window, int least,
                                          int most) {
#pragma unroll 1
    while (list(source, window.high) > capacity()) window.high = bound(source, window, least, most);
    if (size_ <= most) return;
    const Held held = hold();
    const auto from_held = [&](Standing, const auto& use) {
      held.for_each([&](int, Standing item) { use(item); });
    };
    window.high = bound(from_held, window, least, most);
    list(from_held, window.high);
  }

  // The window holds them all. They are dealt into bins, and ranked within those.
  __device__ __forceinline__ void sort(Window window) {
    constexpr int kSmallList = 32;
    constexpr int kLargeBin = 160;
    Held held = hold();
    int places[kPerThread];
    if (size_ <= kSmallList) {
      held.for_each([&](int j, Standing item) { places[j] = rank_among(0, size_, item); });
      return move(held, places);
    }
    const int shift = bin_bits(window);
    clear_bins();
    held.for_each(
        [&](int j, Standing item) { places[j] = atomicAdd(&bin_of(item, window, shift), 1); });
    __syncthreads();
    const int4 own = own_bins();
    const int first = block_exclusive_sum(own.x + own.y + own.z + own.w, shared_.warp_totals);
    own_bins() = {first, first + own.x, first + own.x + own.y, first + own.x + own.y + own.z};
    if (__syncthreads_or(max(max(own.x, own.y), max(own.z, own.w)) > kLargeBin)) {
      return merge_sort(held);
    }
    held.for_each(
        [&](int j, Standing item) { items_[bin_of(item, window, shift) + places[j]] = item; });
    __syncthreads();
    // Neighbouring threads now take neighbouring items, and so read the same few bins.
    held = hold();
    held.for_each([&](int j, Standing item) {
      const int* start = &bin_of(item, window, shift);
      places[j] = rank_among(*start, start + 1 < bins_ + capacity() ? start[1] : size_, item);
    });
    move(held, places);
  }

 private:
  // This thread's share of the list.
  struct Held {
    Standing items[kPerThread];
    int size;

    static __device__ __forceinline__ int slot(int j) {
      return static_cast<int>(threadIdx.x + j * blockDim.x);
    }

    template <class Use>
    __device__ __forceinline__ void for_each(const Use& use) const {
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) {
        if (slot(j) < size) use(j, items[j]);
      }
    }
  };

  __device__ __forceinline__ Held hold() const {
    Held held = {.size = size_};
    held.for_each([&](int j, Standing) { held.items[j] = items_[Held::slot(j)]; });
    return held;
  }

  __device__ __forceinline__ void move(const Held& held, const int (&places)[kPerThread]) {
    __syncthreads();
    held.for_each([&](int j, Standing item) { items_[places[j]] = item; });
    __syncthreads();
  }

  // Returns how many items are at or below `high`. They are all listed, if they fit.
  template <class Source>
  __device__ __forceinline__ int list(const Source& source, Standing high) {
    __syncthreads();
    if (threadIdx.x == 0) shared_.count = 0;
    __syncthreads();
    // Once the list is full nothing is counted, so the count cannot overflow.
    bool full = false;
    source(high, [&](Standing item) {
      if (item > high || full) return;
      const int slot = atomicAdd(&shared_.count, 1);
      full = slot >= capacity();
      if (!full) items_[slot] = item;
    });
    __syncthreads();
    return size_ = shared_.count;
  }

  // Where `item` belongs, if the slots [first, last) were in order.
  __device__ __forceinline__ int rank_among(int first, int last, Standing item) const {
    int place = first;
#pragma unroll 4
    for (int i = first; i < last; ++i) place += items_[i] < item;
    return place;
  }

  __device__ __forceinline__ void merge_sort(Held held) {
    constexpr int kFirstRun = 16;
    int places[kPerThread];
    held.for_each([&](int j, Standing item) {
      const int first = Held::slot(j) & -kFirstRun;
      places[j] = rank_among(first, std::min(first + kFirstRun, size_), item);
    });
    move(held, places);
    for (int run = kFirstRun; run < size_; run *= 2) {
      held = hold();
      held.for_each([&](int j, Standing item) {
        const int other = (Held::slot(j) & -run) ^ run;
        places[j] = (Held::slot(j) & ~run) +
                    partition_point(std::min(run, size_ - other),
                                    [&](int i) { return items_[other + i] < item; });
      });
      move(held, places);
    }
  }

  // There are as many bins as slots, a power of two, spread evenly over the window.
  static __device__ __forceinline__ int bin_bits(Window window) {
    const Standing width = window.high - window.low;
    int bits = 64 - __clzll(static_cast<long long>(width));
    if constexpr (sizeof(Standing) > 8) {
      if (const auto high = static_cast<long long>(width >> 64); high != 0)
        bits = 128 - __clzll(high);
    }
    return std::max(bits - (31 - __clz(capacity())), 0);
  }

  __device__ __forceinline__ int& bin_of(Standing item, Window window, int shift) const {
    return bins_[static_cast<int>((item - window.low) >> shift)];
  }

  __device__ __forceinline__ int4& own_bins() const {
    return reinterpret_cast<int4*>(bins_)[threadIdx.x];
  }

  __device__ __forceinline__ void clear_bins() {
    own_bins() = {};
    __syncthreads();
  }

  Shared& shared_;
  Standing* items_;
  int* bins_;
  int size_ = 0;
};

}  // namespace oploom::cu
