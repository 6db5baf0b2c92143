// A stable sort of keys, largest first, that gives their positions.
#if defined(OPLOOM_KERNELS_COMMON_RANK_KEYS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_RANK_KEYS_INL_H_
#undef OPLOOM_KERNELS_COMMON_RANK_KEYS_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_RANK_KEYS_INL_H_
#endif

#include <hwy/contrib/sort/vqsort.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>

#include "kernels/common/radix_sort.h"
#include "kernels/common/vectors-inl.h"
#include "oploom/runtime/context.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Calls `body(begin, end)` on shares of [0, count) that start at multiples of 16, on the threads of
// `team` if there is one.
template <class Body>
HWY_INLINE void share_out(const Context* team, int64_t count, const Body& body) {
  if (team == nullptr) return body(0, count);
  team->parallel_for((count + 15) / 16, 256,
                     [&](Range range) { body(16 * range.begin, std::min(16 * range.end, count)); });
}

// With a team, the items are first halved by rank until each thread has a piece to sort.
template <class Item>
void sort_items(Item* items, int64_t count, const Context* team) {
  const int pieces = team != nullptr ? team->parts(count, 2048) : 1;
  if (pieces == 1) return hwy::VQSort(items, count, hwy::SortAscending());
  const auto start = [&](int64_t piece) {
    return count * std::min<int64_t>(piece, pieces) / pieces;
  };
  for (int64_t span = std::bit_ceil(static_cast<unsigned>(pieces)); span > 0; span /= 2) {
    team->parallel_for(ceil_div(pieces, span), 1, [&](Range range) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        const int64_t first = start(i * span);
        const int64_t size = start((i + 1) * span) - first;
        if (span == 1) {
          hwy::VQSort(items + first, size, hwy::SortAscending());
        } else if (const int64_t half = start(i * span + span / 2) - first; half < size) {
          hwy::VQSelect(items + first, size, half, hwy::SortAscending());
        }
      }
    });
  }
}

// The same numbers in lanes of another width.
template <class D, class V>
HWY_INLINE hn::Vec<D> resize_lanes(D d, V v) {
  if constexpr (sizeof(hn::TFromD<D>) == sizeof(hn::TFromV<V>)) {
    return v;
  } else if constexpr (sizeof(hn::TFromD<D>) > sizeof(hn::TFromV<V>)) {
    return hn::PromoteTo(d, v);
  } else {
    return hn::TruncateTo(d, v);
  }
}

// The most bits of a distance that a radix sort takes, in three passes.
inline constexpr int kRadixBits = 33;

// Sorts words that hold a key's distance from the best key above its position. Where the distance
// does not fit, its top bits are sorted first, and the next ones only among words that tie.
template <class Key, class Item>
class PackedSort {
 public:
  PackedSort(Key* keys, int64_t count, Key best, int lowest_bit)
      : keys_(keys),
        count_(count),
        best_(best),
        lowest_bit_(lowest_bit),
        place_bits_(std::bit_width(static_cast<uint64_t>(count - 1))),
        place_mask_((Item{1} << place_bits_) - 1) {}

  // Distances differ only in bits [lowest_bit, end_bit). Returns whether the words held all of those,
  // in which case the first `k` keys have been replaced by the best, in order. Only 64-bit words can be
  // sorted `by_radix`.
  bool run(int end_bit, int64_t k, bool by_radix, Item* items, int64_t* positions,
           const Context* team) const {
    const int shift = std::max(next_shift(end_bit), by_radix ? end_bit - kRadixBits : 0);
    const bool whole = shift == lowest_bit_;
    share_out(team, count_,
              [&](int64_t begin, int64_t end) HWY_ATTR { pack(shift, begin, end, items); });
    if (!by_radix) {
      sort_items(items, count_, team);
    } else if constexpr (sizeof(Item) == 8) {
      Item* const given = items;
      Item* spare = k == count_ ? reinterpret_cast<Item*>(positions) : items + count_;
      radix_sort(team, items, spare, count_, place_bits_, end_bit - shift);
      // The search for ties reads past the end, where `positions` has no room.
      if (!whole && items != given) {
        std::copy_n(items, count_, given);
        items = given;
      }
    }
    if (!whole) break_ties(items, count_, k, shift);
    share_out(team, k, [&](int64_t begin, int64_t end) HWY_ATTR {
      if (whole) restore_keys(items, begin, end);
      unpack(items, begin, end, positions);
    });
    return whole;
  }

 private:
  using Distance = hwy::MakeUnsigned<Key>;
  using Widest = hn::ScalableTag<std::conditional_t<(sizeof(Item) > sizeof(Key)), Item, Distance>>;
  using DK = hn::Rebind<Distance, Widest>;
  using DI = hn::Rebind<Item, Widest>;

  int next_shift(int end_bit) const {
    return std::max<int>(lowest_bit_, end_bit - (8 * static_cast<int>(sizeof(Item)) - place_bits_));
  }

  void pack(int shift, int64_t begin, int64_t end, Item* items) const {
    const DK dk;
    const DI di;
    const auto best = hn::Set(dk, static_cast<Distance>(best_));
    const auto* keys = reinterpret_cast<const Distance*>(keys_);
    const int place_bits = place_bits_;
    auto place = hn::Iota(di, begin);
    for (int64_t i = begin; i < end; i += hn::Lanes(di)) {
      const auto distance = hn::ShiftRightSame(hn::Sub(best, hn::LoadU(dk, keys + i)), shift);
      const auto top = hn::ShiftLeftSame(resize_lanes(di, distance), place_bits);
      hn::StoreU(hn::Or(top, place), di, items + i);
      place = hn::Add(place, hn::Set(di, hn::Lanes(di)));
    }
  }

  void restore_keys(const Item* items, int64_t begin, int64_t end) const {
    const DK dk;
    const auto best = hn::Set(dk, static_cast<Distance>(best_));
    const int place_bits = place_bits_;
    const int lowest_bit = lowest_bit_;
    auto* keys = reinterpret_cast<Distance*>(keys_);
    for_each_vector(dk, end - begin, [&](int64_t i, auto count) HWY_ATTR {
      const auto top = hn::ShiftRightSame(load_widened(DI(), items + begin + i, count), place_bits);
      const auto distance = hn::ShiftLeftSame(resize_lanes(dk, top), lowest_bit);
      hn::StoreU(hn::Sub(best, distance), dk, keys + begin + i);
    });
  }

  void unpack(const Item* items, int64_t begin, int64_t end, int64_t* positions) const {
    const hn::ScalableTag<uint64_t> d;
    const hn::Rebind<Item, decltype(d)> di;
    const auto mask = hn::Set(di, place_mask_);
    constexpr int64_t kLanes = hn::MaxLanes(d);
    for (; begin + kLanes <= end; begin += kLanes) {
      const auto places = resize_lanes(d, hn::And(hn::LoadU(di, items + begin), mask));
      hn::StoreU(places, d, reinterpret_cast<uint64_t*>(positions + begin));
    }
    for (; begin < end; ++begin)
      positions[begin] = static_cast<int64_t>(items[begin] & place_mask_);
  }

  // Finishes the runs that agree from `end_bit` up and start among the first `k`.
  void break_ties(Item* items, int64_t count, int64_t k, int end_bit) const {
    const hn::ScalableTag<Item> d;
    const auto differs = hn::Set(d, place_mask_ + 1);
    const int shift = next_shift(end_bit);
    for (int64_t i = 0; i < k;) {
      const auto change = hn::Xor(hn::LoadU(d, items + i), hn::LoadU(d, items + i + 1));
      const intptr_t lane = hn::FindFirstTrue(d, hn::Lt(change, differs));
      if (lane < 0) {
        i += hn::Lanes(d);
        continue;
      }
      const int64_t first = i + lane;
      if (first + 1 >= count) return;
      for (i = first + 2; i < count && (items[i] ^ items[first]) <= place_mask_;) ++i;
      sort_run(items + first, i - first, shift);
    }
  }

  void sort_run(Item* run, int64_t size, int shift) const {
    const auto distance = [this](Item item) {
      return static_cast<Distance>(best_) - static_cast<Distance>(keys_[item & place_mask_]);
    };
    if (size == 2) {
      const Item swap = distance(run[1]) < distance(run[0]) ? run[0] ^ run[1] : 0;
      run[0] ^= swap;
      run[1] ^= swap;
      return;
    }
    for (int64_t i = 0; i < size; ++i) {
      run[i] = static_cast<Item>(distance(run[i]) >> shift) << place_bits_ | (run[i] & place_mask_);
    }
    if (!std::is_sorted(run, run + size)) hwy::VQSort(run, size, hwy::SortAscending());
    if (shift > lowest_bit_) break_ties(run, size, size, shift);
  }

  Key* keys_;
  int64_t count_;
  Key best_;
  int lowest_bit_;
  int place_bits_;
  Item place_mask_;
};

// Up to this many keys are ranked by comparing every pair.
template <class Key>
inline constexpr int64_t kMostCounted = 16 + hn::MaxLanes(hn::ScalableTag<Key>());

// A key's rank is the number of keys that are larger, or equal and earlier.
template <class Key>
HWY_INLINE void rank_by_counting(const Key* keys, int64_t count, int64_t k, int64_t* positions) {
  const hn::ScalableTag<Key> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  HWY_ALIGN Key ranks[kMostCounted<Key> + kLanes];
  for (int64_t first = 0; first < count; first += kLanes) {
    const auto own = hn::LoadU(d, keys + first);
    const auto one = hn::Set(d, 1);
    auto passed = hn::Zero(d);
    int64_t j = 0;
    for (; j < first; ++j) passed = count_where(passed, hn::Lt(hn::Set(d, keys[j]), own));
    auto rank = hn::Sub(hn::Set(d, static_cast<Key>(first)), passed);
    auto ahead = hn::Iota(d, 0);
    for (; j < std::min(count, first + kLanes); ++j, ahead = hn::Sub(ahead, one)) {
      const auto other = hn::Set(d, keys[j]);
      const auto earlier_tie = hn::And(hn::Eq(other, own), hn::Gt(ahead, hn::Zero(d)));
      rank = count_where(rank, hn::Or(hn::Gt(other, own), earlier_tie));
    }
    for (; j < count; ++j) rank = count_where(rank, hn::Gt(hn::Set(d, keys[j]), own));
    hn::Store(hn::IfThenElse(hn::FirstN(d, count - first), rank, hn::Set(d, kMostCounted<Key>)), d,
              ranks + first);
  }
  // The last entry takes the lanes beyond `count`. Loads go first so as not to wait for stores.
  uint8_t order[kMostCounted<Key> + 1];
  constexpr int64_t kBatch = std::min<int64_t>(kLanes, 8);
  for (int64_t first = 0; first < count; first += kBatch) {
    int64_t batch[kBatch];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kBatch; ++i) batch[i] = ranks[first + i];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kBatch; ++i) order[batch[i]] = static_cast<uint8_t>(first + i);
  }
  for (int64_t i = 0; i < k; ++i) positions[i] = order[i];
}

// Whether a radix sort beats comparing words, which are `narrow` or fill few lanes but for AVX-512's.
inline bool suits_radix(int64_t count, int bits, bool narrow) {
  if (HWY_MAX_BYTES >= 64) return false;
  if (narrow) return bits <= kRadixBits / 3 && count >= std::max(256, 1 << bits);
  // Among very many, too many would tie in their top bits.
  return count >= 1024 && (bits <= kRadixBits || count <= 1 << 20);
}

template <class Key>
HWY_NOINLINE bool rank_by_sorting(Key* keys, int64_t count, int64_t k, void* packed,
                                  int64_t* positions, const Context* team) {
  const hn::ScalableTag<Key> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto low = hn::Set(d, keys[0]);
  auto high = low;
  auto changes = hn::Zero(d);
  auto any_rise = hn::MaskFalse(d);
  auto all_rise = hn::Not(any_rise);
  for (int64_t next = 1; next < count; next += kLanes) {
    const int64_t i = std::min(next, count - kLanes);
    const auto before = hn::LoadU(d, keys + i - 1);
    const auto key = hn::LoadU(d, keys + i);
    low = hn::Min(low, key);
    high = hn::Max(high, key);
    changes = hn::Or(changes, hn::Xor(key, before));
    any_rise = hn::Or(any_rise, hn::Gt(key, before));
    all_rise = hn::And(all_rise, hn::Gt(key, before));
  }
  if (const bool reversed = hn::AllTrue(d, all_rise); reversed || hn::AllFalse(d, any_rise)) {
    for (int64_t i = 0; i < k; ++i) positions[i] = reversed ? count - 1 - i : i;
    return !reversed;
  }

  using Distance = hwy::MakeUnsigned<Key>;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto lowest_changes = hn::BitCast(du, hn::And(changes, hn::Neg(changes)));
  const Distance lowest_change = hn::ReduceMin(du, hn::Sub(lowest_changes, hn::Set(du, 1))) + 1;
  const int lowest_bit = std::countr_zero(lowest_change);
  const Key best = hn::ReduceMax(d, high);
  const int end_bit =
      std::bit_width(static_cast<Distance>(best) - static_cast<Distance>(hn::ReduceMin(d, low)));
  // 32-bit words sort twice as fast. They pay if they hold everything, or if few of them will tie.
  const bool fits = end_bit - lowest_bit + std::bit_width(static_cast<uint64_t>(count - 1)) <= 32;
  // Floats within a few powers of two, as the best of a line are, spread evenly over their range.
  const bool even = end_bit <= (sizeof(Key) == 4 ? 26 : 55);
  const bool narrow = fits || count <= (even ? 8192 : sizeof(Key) == 4 ? 2048 : 512);
  const bool by_radix = suits_radix(count, end_bit - lowest_bit, narrow);
  if (narrow && !by_radix) {
    return PackedSort<Key, uint32_t>(keys, count, best, lowest_bit)
        .run(end_bit, k, false, static_cast<uint32_t*>(packed), positions, team);
  }
  return PackedSort<Key, uint64_t>(keys, count, best, lowest_bit)
      .run(end_bit, k, by_radix, static_cast<uint64_t*>(packed), positions, team);
}

// Writes the positions of the `k` largest keys, in order. `packed` is scratch of 8 bytes a key,
// or 16 unless all are wanted. It and `keys` have room for 16 more.
// Returns whether `keys` now starts with those too.
template <class Key>
HWY_INLINE bool rank_keys(Key* keys, int64_t count, int64_t k, void* packed, int64_t* positions,
                          const Context* team) {
  if (count > kMostCounted<Key>) return rank_by_sorting(keys, count, k, packed, positions, team);
  rank_by_counting(keys, count, k, positions);
  return false;
}

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
