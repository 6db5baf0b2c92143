// Running sums within one vector, which holds several rows of `inner` columns.
#if defined(OPLOOM_KERNELS_CUMSUM_SHUFFLES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_SHUFFLES_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_SHUFFLES_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_SHUFFLES_INL_H_
#endif

#include <hwy/highway.h>

#include <bit>

#include "kernels/cumsum/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

// Round r adds the element 2^r rows earlier, in the lanes that have one. AVX2 is slow to shuffle
// across its halves, so there each half is summed by itself, and the last round joins them.
template <class Sum>
class Shuffles {
 public:
  using D = hn::ScalableTag<Sum>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // The first `packed` lanes are in use, and sums start afresh every `segment` of them.
  void plan(int64_t inner, int64_t segment, int64_t packed, bool reverse) {
    const DI di;
    HWY_ALIGN Index before[kLanes];
    HWY_ALIGN Index last[kLanes];
    for (int64_t lane = 0, at = 0, column = 0; lane < kLanes; ++lane) {
      before[lane] = static_cast<Index>(reverse ? segment - 1 - at : at);
      last[lane] = static_cast<Index>(reverse ? column : packed - inner + column);
      at = at + 1 < segment ? at + 1 : 0;
      column = column + 1 < inner ? column + 1 : 0;
    }
    last_row_ = hn::SetTableIndices(D(), last);
    const auto source_at = [&](hn::Vec<DI> distance) HWY_ATTR {
      const auto lane = hn::Add(hn::Iota(di, 0), reverse ? distance : hn::Neg(distance));
      return Source{lane, hn::Ge(hn::Load(di, before), distance)};
    };
    const auto rows_back = [&](int r) HWY_ATTR {
      return source_at(hn::Set(di, static_cast<Index>(inner << r)));
    };
    previous_ = AcrossVector(rows_back(0));
    for (int r = 0; r < kRounds; ++r) rounds_[r] = Round(rows_back(r));
#if HWY_TARGET == HWY_AVX2
    // The nearest lane of the same column in the half before.
    HWY_ALIGN Index gaps[kLanes];
    for (int64_t lane = 0, gap = inner; lane < kLanes / 2; ++lane) {
      gap += gap > lane ? 0 : inner;
      gaps[reverse ? kLanes / 2 - 1 - lane : kLanes / 2 + lane] = static_cast<Index>(gap);
      gaps[reverse ? kLanes / 2 + lane : lane] = kLanes;
    }
    Source other_half = source_at(hn::Load(di, gaps));
    // Where it is once the halves are swapped.
    other_half.lane = hn::Xor(other_half.lane, hn::Set(di, kLanes / 2));
    rounds_[kRounds - 1] = Round(other_half);
#endif
  }

  // Each round waits for a shuffle and an addition, so several vectors take turns.
  template <int kBatch>
  HWY_INLINE void prefix(V (&batch)[kBatch]) const {
#pragma GCC unroll 4
    for (int r = 0; r < kRounds; ++r) {
#pragma GCC unroll 8
      for (V& v : batch) v = rounds_[r].add_to(v, r == kRounds - 1);
    }
  }

  HWY_INLINE V previous_row(V v) const { return previous_.moved(v); }

  // In every row.
  HWY_INLINE V last_row(V v) const { return hn::TableLookupLanes(v, last_row_); }

 private:
  using DI = hn::RebindToSigned<D>;
  using Index = hn::TFromD<DI>;
  using Indices = decltype(hn::SetTableIndices(D(), static_cast<Index*>(nullptr)));
  static constexpr int kRounds = std::countr_zero(static_cast<uint64_t>(kLanes));

  struct Source {
    hn::Vec<DI> lane;
    hn::Mask<DI> exists;
  };

  struct AcrossVector {
    AcrossVector() = default;
    HWY_INLINE explicit AcrossVector(Source source)
        : lanes(hn::IndicesFromVec(D(), hn::And(source.lane, hn::Set(DI(), kLanes - 1)))),
          exists(hn::RebindMask(D(), source.exists)) {}

    HWY_INLINE V moved(V v) const {
      return hn::IfThenElseZero(exists, hn::TableLookupLanes(v, lanes));
    }
    HWY_INLINE V add_to(V v, bool /*joins*/) const {
      return hn::MaskedAddOr(v, exists, v, hn::TableLookupLanes(v, lanes));
    }

    Indices lanes;
    hn::Mask<D> exists;
  };

#if HWY_TARGET == HWY_AVX2
  // A shuffle of bytes within each half, which gives zero where a lane has no source there.
  struct Round {
    Round() = default;
    HWY_INLINE explicit Round(Source source) {
      const DI di;
      const hn::Repartition<uint8_t, D> d8;
      const auto same_half = hn::Lt(hn::Xor(source.lane, hn::Iota(di, 0)), hn::Set(di, kLanes / 2));
      const auto first = hn::Mul(hn::And(source.lane, hn::Set(di, kLanes / 2 - 1)),
                                 hn::Set(di, static_cast<Index>(sizeof(Sum) * 0x0101010101010101)));
      const auto all =
          hn::Add(hn::BitCast(d8, first), hn::And(hn::Iota(d8, 0), hn::Set(d8, sizeof(Sum) - 1)));
      const auto used =
          hn::And(hn::And(source.exists, same_half), hn::Ge(source.lane, hn::Zero(di)));
      bytes = hn::IfThenElse(used, hn::BitCast(di, all), hn::Set(di, -1));
    }

    HWY_INLINE V add_to(V v, bool joins) const {
      const auto from = hn::BitCast(DI(), joins ? hn::ConcatLowerUpper(D(), v, v) : v);
      return hn::Add(v, hn::BitCast(D(), hn::TableLookupBytesOr0(from, bytes)));
    }

    hn::Vec<DI> bytes;
  };
#else
  using Round = AcrossVector;
#endif

  Round rounds_[kRounds];
  AcrossVector previous_;
  Indices last_row_;
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
