// A quicker way for each lane to keep its best: an element's place is a tag in the low bits of a 32-bit
// key, so that inserting it takes only minima and maxima. Keys of 8 or 16 bits have the room. A wider
// float loses its last bits, which leaves a line in doubt if two of its best then tie. A wider integer
// is clamped to make room, which leaves a line in doubt if one of its best was.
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
#include "kernels/common/select_plan.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

template <class Bits>
class TaggedLanes {
 public:
  using Key = int32_t;
  static constexpr bool kExact = sizeof(Bits) < sizeof(Key);

  // `keys` has room for k + 1 a line.
  TaggedLanes(const Selection& s, Key* keys)
      : reader_(sizeof(Bits) <= 4   ? s.dtype
                : is_float(s.dtype) ? DType::kFloat32
                                    : DType::kInt32,
                s.largest),
        clamps_(!kExact && !is_float(s.dtype)),
        tag_width_(std::bit_width(static_cast<uint64_t>(s.length - 1))),
        k_(s.k),
        slots_(kExact || clamps_ ? s.k : s.k + 1),
        keys_(keys) {}

  void insert(const LaneRows<Bits>& rows) const {
    clamps_ ? insert<!kExact>(rows) : insert<false>(rows);
  }

  // Moves the tags to `places`, k a line, and lists the lines in doubt. Returns how many those are.
  HWY_NOINLINE int64_t untag(int64_t lines, Key* places, int16_t* doubtful) const {
    const D d;
    const V tag_bits = this->tag_bits();
    const int64_t k = k_;
    const bool clamps = clamps_;
    int64_t doubts = 0;
    for (int64_t line = 0; line < lines; line += kLanes) {
      Key* slot = keys_ + line * slots_;
      auto doubt = hn::MaskFalse(d);
      if (clamps) {
        const V first = hn::Or(hn::Load(d, slot), tag_bits);
        const V last = hn::AndNot(tag_bits, hn::Load(d, slot + (k - 1) * kLanes));
        doubt = hn::Or(hn::Eq(first, hn::Set(d, hwy::LimitsMax<Key>())),
                       hn::Eq(last, hn::Set(d, hwy::LimitsMin<Key>())));
      }
      for (int64_t j = 0; j < k; ++j, slot += kLanes, places += kLanes) {
        const V tagged = hn::Load(d, slot);
        const V key = hn::AndNot(tag_bits, tagged);
        hn::Store(hn::AndNot(tagged, tag_bits), d, places);
        if constexpr (kExact) {
          hn::Store(key, d, slot);
        } else if (!clamps) {
          doubt = hn::Or(doubt, hn::Le(key, hn::Load(d, slot + kLanes)));
        }
      }
      uint64_t lanes =
          hn::BitsFromMask(d, hn::And(doubt, hn::FirstN(d, std::min(kLanes, lines - line))));
      for (; lanes != 0; lanes &= lanes - 1)
        doubtful[doubts++] = static_cast<int16_t>(line + std::countr_zero(lanes));
    }
    return doubts;
  }

 private:
  using Reader = KeyReader<std::conditional_t<sizeof(Bits) == 8, uint32_t, Bits>>;
  using D = Reader::D;
  using V = Reader::V;
  static constexpr int64_t kLanes = Reader::kLanes;

  // So many elements share each load and store of the best so far.
  static constexpr int kTogether = 4;

  HWY_INLINE V tag_bits() const { return hn::Set(D(), (1 << tag_width_) - 1); }

  // 64-bit elements are rounded or clamped to 32 bits, which keeps their order but for making ties.
  template <bool kIntegers, class Count>
  HWY_INLINE V narrow_keys(const Bits* from, Count count) const {
    if constexpr (sizeof(Bits) == 8) {
      using Wide = std::conditional_t<kIntegers, int64_t, double>;
      const hn::Repartition<Wide, D> wide;
      const hn::Rebind<hwy::MakeNarrow<Wide>, D> narrow;
      constexpr size_t kHalf = kLanes / 2;
      const auto half = [&](size_t first) HWY_ATTR {
        const auto* data = reinterpret_cast<const Wide*>(from) + first;
        if constexpr (std::is_same_v<Count, Whole>) {
          return hn::LoadU(wide, data);
        } else {
          return hn::LoadN(wide, data, count - std::min(count, first));
        }
      };
      if constexpr (kIntegers) {
        return reader_.to_keys(hn::OrderedDemote2To(narrow, half(0), half(kHalf)));
      } else {
        const hn::Half<decltype(narrow)> part;
        const auto floats =
            hn::Combine(narrow, hn::DemoteTo(part, half(kHalf)), hn::DemoteTo(part, half(0)));
        return reader_.to_keys(hn::BitCast(D(), floats));
      }
    } else {
      return reader_.keys(from, count);
    }
  }

  // kWideIntegers is `clamps_`, as a constant.
  template <bool kWideIntegers>
  HWY_NOINLINE HWY_FLATTEN void insert(const LaneRows<Bits> rows) const {
    const TaggedLanes own = *this;
    const D d;
    const V lowest = hn::Set(d, hwy::LimitsMin<Key>());
    const V tag_bits = own.tag_bits();
    const V ceiling = hn::Set(d, hwy::LimitsMax<Key>() >> tag_width_);
    for (int64_t i = 0; rows.begin == 0 && i < round_up(rows.lines, kLanes) * slots_; i += kLanes)
      hn::Store(lowest, d, keys_ + i);
    for (int64_t i = rows.begin; i < rows.end; i += kTogether) {
      rows.prefetch_rows(i, kTogether);
      const Bits* row = rows.data + (i - rows.begin) * rows.pitch;
      const int64_t filled = std::min(i + kTogether, own.slots_);
      for_each_vector(d, rows.lines, [&](int64_t line, auto count) HWY_ATTR {
        V moving[kTogether];
#pragma GCC unroll 4
        for (int j = 0; j < kTogether; ++j) {
          moving[j] = lowest;
          if (i + j >= rows.end) continue;
          V key = own.template narrow_keys<kWideIntegers>(row + j * rows.pitch + line, count);
          if constexpr (kWideIntegers) {
            key = hn::ShiftLeftSame(hn::Clamp(key, hn::Not(ceiling), ceiling), own.tag_width_);
          }
          // Of equal keys, the earlier gets the higher tag.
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

  const Reader reader_;
  const bool clamps_;
  const int tag_width_;
  const int64_t k_;
  const int64_t slots_;
  Key* const keys_;
};

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
