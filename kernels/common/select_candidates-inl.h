// The elements of a row that may be among its best k: those that reach a threshold, which rises
// whenever they crowd.
#if defined(OPLOOM_KERNELS_COMMON_SELECT_CANDIDATES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_SELECT_CANDIDATES_INL_H_
#undef OPLOOM_KERNELS_COMMON_SELECT_CANDIDATES_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_SELECT_CANDIDATES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/common/order_key-inl.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/rank_keys-inl.h"
#include "kernels/common/select_plan.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

// Returns a threshold that at least `k` of the keys reach, and that either few more reach or fewer
// than `k` exceed. The keys fill a vector at least, are multiples of `unit`, and get padded.
template <class Key>
HWY_NOINLINE Key bisect_threshold(Key* keys, int64_t count, int64_t k, Key unit) {
  using Unsigned = hwy::MakeUnsigned<Key>;
  const hn::ScalableTag<Key> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto lows = hn::LoadU(d, keys + count - kLanes);
  auto highs = lows;
  for (int64_t i = 0; i + kLanes < count; i += kLanes) {
    lows = hn::Min(lows, hn::Load(d, keys + i));
    highs = hn::Max(highs, hn::Load(d, keys + i));
  }
  hn::StoreU(hn::Set(d, hwy::LimitsMin<Key>()), d, keys + count);
  Key low = hn::ReduceMin(d, lows);
  Key high = hn::ReduceMax(d, highs);
  // The first try is a lowish key: floats of both signs would take many halvings to get to their size.
  Key middle = hn::ReduceMin(d, hn::Max(hn::Load(d, keys), hn::LoadU(d, keys + count - kLanes)));
  if (middle == high) middle = low;
  for (int64_t reach = count; low < high && reach > k + k / 16 + 1;) {
    auto counts = hn::Zero(d);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i += kLanes)
      counts = count_where(counts, hn::Gt(hn::Load(d, keys + i), hn::Set(d, middle)));
    const int64_t above = hn::ReduceSum(d, counts);
    // Masks, because a branch here would be mispredicted half the time.
    const Key raise = above >= k ? -1 : 0;
    low ^= (low ^ (middle + unit)) & raise;
    high ^= (high ^ middle) & ~raise;
    reach ^= (reach ^ above) & raise;
    const Unsigned half = (static_cast<Unsigned>(high) - static_cast<Unsigned>(low)) / 2;
    middle = static_cast<Key>(static_cast<Unsigned>(low) + half) & -unit;
  }
  return low;
}

template <class Bits>
class Candidates {
 public:
  using Reader = KeyReader<Bits>;
  using Key = Reader::Key;
  static constexpr int64_t kWord = 64;
  static constexpr int64_t kWordsAtOnce = 16;
  static constexpr int64_t kMostWords = kWordsAtOnce + RowPlan::kLongestBlock / kWord;

  Candidates(const Reader& reader, const RowPlan& plan, int64_t k, std::byte* scratch)
      : reader_(reader),
        plan_(plan),
        k_(k),
        keys_(candidates_at(scratch + plan.keys)),
        places_(plan.sort_all ? nullptr : candidates_at(scratch + plan.places)) {}

  // In the row's order. The places are null if all were taken.
  Key* keys() { return keys_; }
  const Key* places() const { return places_; }
  int64_t count() const { return count_; }
  Key threshold() const { return threshold_; }

  void take_all(const Bits* row, int64_t length, const Context* team) {
    share_out(team, length, [&](int64_t i, int64_t end) HWY_ATTR {
      const Reader reader = reader_;
      Key* keys = keys_;
      for (; i + kLanes <= end; i += kLanes) hn::Store(reader.keys(row + i), D(), keys + i);
      if (i < end) hn::Store(reader.keys(row + i, end - i), D(), keys + i);
    });
    count_ = length;
  }

  void start(Key threshold) {
    count_ = keyed_ = 0;
    threshold_ = threshold;
  }

  // Appends the elements of [i, end) that reach the threshold to the candidates.
  HWY_INLINE void collect(const Bits* row, int64_t i, int64_t end) {
    // Only AVX-512 compresses a vector quickly.
    while (HWY_TARGET > HWY_AVX3 && plan_.sparse && i + kWord <= end) {
      int64_t starts[kWordsAtOnce];
      int64_t words = 0;
      for (; words < kWordsAtOnce && i + kWord <= end; i += kWord) starts[words++] = i;
      collect_words(row, starts, words);
    }
    while (i < end) {
      if (HWY_UNLIKELY(count_ >= plan_.crowded)) tighten();
      reader_.compare_with(threshold_, [&](const auto& below, bool inverted) HWY_ATTR {
        i = compress_until_crowded(row, i, end, below, inverted);
      });
    }
  }

  // The same for runs of kWord elements. All are compared first, as a CPU may hold a load back until it
  // knows where earlier stores go.
  HWY_NOINLINE HWY_FLATTEN void collect_words(const Bits* row, const int64_t* starts,
                                              int64_t words) {
    uint64_t reached[kMostWords];
    const int64_t upcoming = plan_.collecting_distance;
    reader_.compare_with(threshold_, [&](const auto& below, bool inverted) HWY_ATTR {
      for (int64_t word = 0; word < words; ++word) {
        const Bits* from = row + starts[word];
        if (upcoming != 0) prefetch_lines(from, upcoming, kWord * sizeof(Bits));
        uint64_t bits = 0;
#pragma GCC unroll 16
        for (int64_t i = 0; i < kWord; i += kLanes)
          bits |= hn::BitsFromMask(D(), below(Reader::load(from + i))) << i;
        reached[word] = inverted ? ~bits : bits;
      }
    });
    Key* elements = keys_;
    Key* places = places_;
    const int64_t crowded = plan_.crowded;
    for (int64_t word = 0; word < words;) {
      if (HWY_UNLIKELY(count_ >= crowded)) tighten();
      int64_t count = count_;
      for (; word < words && count < crowded; ++word)
        count += append_few(row, starts[word], reached[word], elements + count, places + count);
      count_ = count;
    }
  }

  // Keeps the first k of candidates that all tie, which a later element has to exceed.
  void keep_first_ties() {
    count_ = k_;
    make_keys();
    threshold_ = above(keys_[0]);
  }

  // Makes the keys ready to be ranked.
  HWY_INLINE void finish() { count_ > plan_.groups + 2 * kLanes ? tighten() : make_keys(); }

 private:
  using D = Reader::D;
  using V = Reader::V;
  static constexpr int64_t kLanes = Reader::kLanes;

  static Key* candidates_at(std::byte* room) {
    const uintptr_t gap = -reinterpret_cast<uintptr_t>(room) % RowPlan::kCandidateAlignment;
    return reinterpret_cast<Key*>(room + gap);
  }

  static Key above(Key key) { return key < hwy::LimitsMax<Key>() ? key + 1 : key; }

  // Returns where it stopped.
  template <class Below>
  HWY_INLINE int64_t compress_until_crowded(const Bits* row, int64_t i, int64_t end,
                                            const Below& below, bool inverted) {
    Key* elements = keys_;
    Key* places = places_;
    const int64_t crowded = plan_.crowded;
    const int64_t upcoming = plan_.collecting_distance;
    int64_t count = count_;
    const auto flips = hn::SetMask(D(), inverted);
    V place = hn::Iota(D(), static_cast<Key>(i));
    const auto offer = [&](V bits) HWY_ATTR {
      count += append(bits, place, hn::Xor(below(bits), flips), elements + count, places + count);
      place = hn::Add(place, hn::Set(D(), kLanes));
    };
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
      if (count >= crowded) {
        count_ = count;
        return i;
      }
      prefetch_lines(row + i, upcoming, 4 * kLanes * sizeof(Bits));
      // Loads go first here too.
      const V four[] = {Reader::load(row + i), Reader::load(row + i + kLanes),
                        Reader::load(row + i + 2 * kLanes), Reader::load(row + i + 3 * kLanes)};
#pragma GCC unroll 4
      for (const V bits : four) offer(bits);
    }
    for (; i + kLanes <= end; i += kLanes) offer(Reader::load(row + i));
    if (i < end) {
      const V bits = Reader::load(row + i, end - i);
      const auto keep = hn::And(hn::Xor(below(bits), flips), hn::FirstN(D(), end - i));
      count += append(bits, place, keep, elements + count, places + count);
    }
    count_ = count;
    return end;
  }

  // Takes those of the elements from `first` on that have a bit, four at a time, there or not, so that
  // the loop seldom repeats.
  static HWY_INLINE int64_t append_few(const Bits* row, int64_t first, uint64_t bits, Key* elements,
                                       Key* places) {
    const int64_t count = std::popcount(bits);
    do {
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j, bits &= bits - 1) {
        const int64_t place = first + std::countr_zero(bits) % kWord;
        Bits element;
        std::memcpy(&element, row + place, sizeof(Bits));
        *elements++ = static_cast<Key>(element) << Reader::kShift;
        *places++ = static_cast<Key>(place);
      }
    } while (bits != 0);
    return count;
  }

  // Candidates arrive as elements, and get their keys together.
  HWY_INLINE void make_keys() {
    const Reader reader = reader_;
    for (Key *at = keys_ + keyed_, *end = keys_ + count_; at < end; at += kLanes)
      hn::StoreU(reader.to_keys(hn::LoadU(D(), at)), D(), at);
    keyed_ = count_;
  }

  static HWY_INLINE int64_t append(V key, V place, hn::Mask<D> keep, Key* keys, Key* places) {
    hn::StoreU(hn::Compress(key, keep), D(), keys);
    hn::StoreU(hn::Compress(place, keep), D(), places);
    return static_cast<int64_t>(hn::CountTrue(D(), keep));
  }

  // Drops candidates that cannot be among the best, and leaves the others in order. Of those that tie
  // at the new threshold the first k suffice, so a later element has to exceed it.
  HWY_NOINLINE void tighten() {
    make_keys();
    const int64_t count = count_;
    const Key bar = bisect_threshold(keys_, count, k_, Reader::kUnit);
    const V threshold = hn::Set(D(), bar);
    int64_t kept = 0;
    int64_t ties = 0;
    for (int64_t i = 0; i < count; i += kLanes) {
      const V key = hn::Load(D(), keys_ + i);
      const auto tie = hn::And(hn::Eq(key, threshold),
                               hn::FirstN(D(), ties < k_ ? std::min(count - i, kLanes) : 0));
      const auto keep = hn::Or(hn::Gt(key, threshold), tie);
      ties += static_cast<int64_t>(hn::CountTrue(D(), tie));
      kept += append(key, hn::Load(D(), places_ + i), keep, keys_ + kept, places_ + kept);
    }
    threshold_ = std::max(threshold_, above(bar));
    count_ = keyed_ = kept;
  }

  const Reader& reader_;
  const RowPlan& plan_;
  const int64_t k_;
  Key* const keys_;
  Key* const places_;
  int64_t count_ = 0;
  int64_t keyed_ = 0;  // How many of them are keys yet.
  Key threshold_ = 0;
};

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
