// Sums of single elements in crowded cells, without sorting. Each value is added exactly, as an
// integer, so atomics give the same bits in any order. A float's exponent picks one of 16 limbs.
#pragma once

#include <cmath>

#include "kernels/common/along_axis.cuh"
#include "kernels/common/batched_loop.cuh"
#include "kernels/common/index_check.cuh"
#include "kernels/put_along_axis/reductions.h"

namespace oploom::kernels::put_along_axis {

template <class T>
struct ExactSums {
  static constexpr int kLimbBits = 4;
  static constexpr int kLimbs = kIsFloat<T> ? 1 << kLimbBits : 1;
  static constexpr int kCounts = kLimbs;  // The plane after the limbs.
  static constexpr int kPlanes = kLimbs + 1;
  // A float's addend has 39 bits and a sign.
  static constexpr int64_t kMostAddends = kIsFloat<T> ? (1 << 24) - 1 : INT64_MAX;

  enum Mark : unsigned { kPositiveInfinity = 1, kNegativeInfinity = 2, kNotNegativeZero = 4 };

  // Whether the scratch is in proportion to the places, and can be addressed in 32 bits.
  static bool suit(int64_t places, int64_t places_in_line, int64_t cells) {
    return cells * kPlanes <= std::min<int64_t>(5 * places, INT32_MAX) &&
           places_in_line <= kMostAddends;
  }

  cu::RowPlaces places;
  const T* values;
  T* y;
  int64_t cells;
  bool mean;
  bool include_self;
  unsigned long long* planes;
  unsigned* marks;         // One a cell.
  int* has_negative_zero;  // Whether any cell starts as -0.0, which only more of them keep.
  cu::Verdict verdict;
  cu::FaultSite site;
};

// A block's own sums for the first addresses that it meets, among which are the crowded ones.
class SumCache {
 public:
  __device__ __forceinline__ void clear() {
    for (unsigned slot = threadIdx.x; slot < kSlots; slot += blockDim.x) {
      addresses_[slot] = kEmpty;
      lows_[slot] = highs_[slot] = 0;
    }
  }

  __device__ __forceinline__ void add(unsigned long long* sums, unsigned address, uint64_t addend) {
    const unsigned slot = address * 0x9e3779b1U >> (32 - kSlotBits);
    // An atomic that changes nothing, once the slot is taken.
    const unsigned owner = atomicCAS(&addresses_[slot], kEmpty, address);
    if (owner != kEmpty && owner != address) {
      atomicAdd(sums + address, addend);
      return;
    }
    // Shared memory has no quick 64-bit addition.
    const auto low = static_cast<unsigned>(addend);
    const bool carries = atomicAdd(&lows_[slot], low) > ~low;
    atomicAdd(&highs_[slot], static_cast<unsigned>(addend >> 32) + carries);
  }

  __device__ __forceinline__ void flush(unsigned long long* sums) const {
    for (unsigned slot = threadIdx.x; slot < kSlots; slot += blockDim.x) {
      const uint64_t sum = uint64_t{highs_[slot]} << 32 | lows_[slot];
      if (sum != 0) atomicAdd(sums + addresses_[slot], sum);
    }
  }

 private:
  static constexpr int kSlotBits = 11;
  static constexpr unsigned kSlots = 1 << kSlotBits;
  static constexpr unsigned kEmpty = ~0U;

  unsigned addresses_[kSlots];
  unsigned lows_[kSlots];
  unsigned highs_[kSlots];
};

inline constexpr int kAddThreads = 1024;

template <class T>
__global__ void __launch_bounds__(kAddThreads, 1)
    add_exactly(const __grid_constant__ ExactSums<T> plan) {
  using Plan = ExactSums<T>;
  __shared__ SumCache cache;
  cache.clear();
  __syncthreads();
  cu::await_earlier_kernels();
  const auto cells = static_cast<unsigned>(plan.cells);
  const bool counts = plan.mean || !plan.include_self;
  const bool signs_matter = kIsFloat<T> && (!plan.include_self || *plan.has_negative_zero != 0);

  struct Loaded {
    cu::RowPlaces::Pending place;
    T value;
  };
  cu::for_each_loaded<cu::kLoadsInFlight>(
      cu::thread_index(), plan.places.count, cu::thread_count(),
      [&](int64_t i) {
        const cu::RowPlaces::Pending place = plan.places.fetch(i);
        return Loaded{place, plan.values[place.values]};
      },
      [&](int64_t i, const Loaded& loaded) {
        const int64_t target = plan.places.resolve(loaded.place).target;
        if (target < 0) return plan.places.report(i, plan.site, plan.verdict);
        const auto cell = static_cast<unsigned>(target);
        if (counts) cache.add(plan.planes, Plan::kCounts * cells + cell, 1);
        if constexpr (kIsFloat<T>) {
          const auto value = convert<float>(loaded.value);
          const auto bits = bit_cast<uint32_t>(value);
          unsigned marks = signs_matter && bits != 1U << 31 ? Plan::kNotNegativeZero : 0;
          if (!(value < INFINITY)) marks |= Plan::kPositiveInfinity;
          if (!(value > -INFINITY)) marks |= Plan::kNegativeInfinity;
          if (marks != 0 && (plan.marks[cell] & marks) != marks) atomicOr(plan.marks + cell, marks);
          if (value == 0 || !(fabsf(value) < INFINITY)) return;
          const unsigned stored = bits >> 23 & 0xff;
          const unsigned exponent = max(stored, 1U);
          const uint64_t size = uint64_t{(bits & 0x7fffff) | (stored != 0 ? 1U << 23 : 0)}
                                << (exponent % Plan::kLimbs);
          cache.add(plan.planes, exponent / Plan::kLimbs * cells + cell, value < 0 ? -size : size);
        } else {
          cache.add(plan.planes, cell, static_cast<uint64_t>(loaded.value));
        }
      });
  __syncthreads();
  cache.flush(plan.planes);
}

// The sum of a cell's floats. It is -0.0 if nothing says otherwise, as that changes no other value.
template <class T>
__device__ __forceinline__ double float_sum(const ExactSums<T>& plan, int64_t cell) {
  using Plan = ExactSums<T>;
  int64_t limbs[Plan::kLimbs];
#pragma unroll
  for (int i = 0; i < Plan::kLimbs; ++i) limbs[i] = plan.planes[i * plan.cells + cell];
  double sum = 0;
  double unit = 0x1p-150;
#pragma unroll
  for (int i = 0; i < Plan::kLimbs; ++i, unit *= 1 << Plan::kLimbs) {
    sum = fma(static_cast<double>(limbs[i]), unit, sum);
  }
  const unsigned marks = plan.marks[cell];
  if ((marks & Plan::kPositiveInfinity) != 0) sum += INFINITY;
  if ((marks & Plan::kNegativeInfinity) != 0) sum -= INFINITY;
  return sum == 0 && marks == 0 ? -0.0 : sum;
}

template <class T>
__device__ __forceinline__ void finish_cell(const ExactSums<T>& plan, int64_t cell) {
  using Sum = std::conditional_t<kIsFloat<T>, double, int64_t>;
  const auto count = static_cast<int64_t>(plan.planes[ExactSums<T>::kCounts * plan.cells + cell]);
  const T old = plan.y[cell];
  Sum sum = 0;
  if constexpr (kIsFloat<T>) {
    sum = float_sum(plan, cell);
  } else {
    sum = plan.planes[cell];
  }
  const bool counts = plan.mean || !plan.include_self;
  // A cell that nothing changes keeps its bits, even those of a NaN.
  const bool unchanged = counts ? count == 0 : sum == 0 && convert<Sum>(old) != 0;
  if (plan.verdict.failed() || unchanged) return;
  if (plan.include_self) sum = Add{}(convert<Sum>(old), sum);
  plan.y[cell] = convert<T>(plan.mean ? mean_of(sum, count + plan.include_self) : sum);
}

// It reports bad indices, and then leaves `y` as it is. `plan` lacks its scratch.
template <class T>
void sum_exactly(const Context& context, ExactSums<T> plan) {
  using Plan = ExactSums<T>;
  const int64_t sums = Plan::kPlanes * plan.cells;
  plan.planes =
      cu::zeroed_scratch<unsigned long long>(context, round_up(sums + plan.cells / 2 + 1, 2));
  plan.marks = reinterpret_cast<unsigned*>(plan.planes + sums);
  plan.has_negative_zero = reinterpret_cast<int*>(plan.marks + plan.cells);
  if constexpr (kIsFloat<T>) {
    cu::for_each(context, plan.include_self ? plan.cells : 0, [=] __device__(int64_t cell) {
      if (bit_cast<uint32_t>(convert<float>(plan.y[cell])) == 1U << 31) *plan.has_negative_zero = 1;
    });
  }
  const int64_t blocks = std::min<int64_t>(
      ceil_div(plan.places.count, kAddThreads * cu::kLoadsInFlight), cu::multiprocessors(context));
  cu::launch_early(context, add_exactly<T>, {blocks, kAddThreads}, plan);
  cu::for_each(context, plan.cells, [=] __device__(int64_t cell) { finish_cell(plan, cell); });
}

}  // namespace oploom::kernels::put_along_axis
