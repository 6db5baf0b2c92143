// A quicker way for each lane to keep its best floats: an element's place is a tag in the low bits of
// its key, so that inserting it takes only minima and maxima. Keys of 16-bit floats have the room.
// Wider ones lose those bits, which leaves a line in doubt if two of its best then tie.
#if defined(OPLOOM_KERNELS_COMMON_SELECT_TAGGED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_SELECT_TAGGED_INL_H_
#undef OPLOOM_KERNELS_COMMON_SELECT_TAGGED_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_SELECT_TAGGED_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>

#include "kernels/common/order_key-inl.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/select_plan.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

template <class Bits>
class TaggedLanes {
 public:
  using Reader = KeyReader<Bits>;
  using Key = Reader::Key;
  static constexpr bool kExact = Reader::kShift > 0;

  // `keys` has room for k + 1 a line.
  TaggedLanes(const Reader& reader, int64_t length, int64_t k, Key* keys)
      : reader_(reader),
        tag_bits_(static_cast<Key>(std::bit_ceil(static_cast<uint64_t>(length)) - 1)),
        k_(k),
        slots_(kExact ? k : k + 1),
        keys_(keys) {}

  // Meanwhile it prefetches a like part of the block of whole lines at `upcoming`, unless that is null.
  HWY_NOINLINE HWY_FLATTEN void insert(const LaneRows<Bits> rows, const Bits* upcoming) const {
    const TaggedLanes own = *this;
    const D d;
    const V lowest = hn::Set(d, hwy::LimitsMin<Key>());
    const V tag_bits = hn::Set(d, tag_bits_);
    const int64_t bytes = rows.lines * sizeof(Bits);
    for (int64_t i = 0; rows.begin == 0 && i < round_up(rows.lines, kLanes) * slots_; i += kLanes)
      hn::Store(lowest, d, keys_ + i);
    for (int64_t i = rows.begin; i < rows.end; i += kTogether) {
      if (upcoming != nullptr) prefetch_lines(upcoming, i * bytes, kTogether * bytes);
      const Bits* row = rows.data + (i - rows.begin) * rows.pitch;
      const int64_t filled = std::min(i + kTogether, own.slots_);
      for_each_vector(d, rows.lines, [&](int64_t line, auto count) HWY_ATTR {
        V moving[kTogether];
#pragma GCC unroll 4
        for (int j = 0; j < kTogether; ++j) {
          moving[j] = lowest;
          if (i + j >= rows.end) continue;
          // Of equal keys, the earlier gets the higher tag.
          const V key = own.reader_.keys(row + j * rows.pitch + line, count);
          moving[j] = hn::Xor(hn::Or(key, tag_bits), hn::Set(d, static_cast<Key>(i + j)));
        }
        Key* slot = own.keys_ + line * own.slots_;
        for (const Key* end = slot + filled * kLanes; slot < end; slot += kLanes) {
          V best = hn::Load(d, slot);
#pragma GCC unroll 4
          for (V& key : moving) {
            const V better = hn::Max(best, key);
            key = hn::Min(best, key);
            best = better;
          }
          hn::Store(best, d, slot);
        }
      });
    }
  }

  // Moves the tags to `places`, k a line, and lists the lines in doubt. Returns how many those are.
  HWY_NOINLINE int64_t untag(int64_t lines, Key* places, int16_t* doubtful) const {
    const D d;
    const V tag_bits = hn::Set(d, tag_bits_);
    const int64_t k = k_;
    int64_t doubts = 0;
    for (int64_t line = 0; line < lines; line += kLanes) {
      auto ties = hn::MaskFalse(d);
      Key* slot = keys_ + line * slots_;
      for (int64_t j = 0; j < k; ++j, slot += kLanes, places += kLanes) {
        const V tagged = hn::Load(d, slot);
        const V key = hn::AndNot(tag_bits, tagged);
        hn::Store(hn::AndNot(tagged, tag_bits), d, places);
        if constexpr (kExact) {
          hn::Store(key, d, slot);
        } else {
          ties = hn::Or(ties, hn::Le(key, hn::Load(d, slot + kLanes)));
        }
      }
      uint64_t lanes =
          hn::BitsFromMask(d, hn::And(ties, hn::FirstN(d, std::min(kLanes, lines - line))));
      for (; lanes != 0; lanes &= lanes - 1)
        doubtful[doubts++] = static_cast<int16_t>(line + std::countr_zero(lanes));
    }
    return doubts;
  }

 private:
  using D = Reader::D;
  using V = Reader::V;
  static constexpr int64_t kLanes = Reader::kLanes;

  // So many elements share each load and store of the best so far.
  static constexpr int kTogether = 4;

  const Reader reader_;
  const Key tag_bits_;
  const int64_t k_;
  const int64_t slots_;
  Key* const keys_;
};

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
