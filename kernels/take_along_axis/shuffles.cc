// Takes a vector of places at a time, where the axis is so short that a few vectors hold every cell
// that they can name. It pays only with the masks and two-vector shuffles of AVX-512.
#include <algorithm>
#include <atomic>

#include "kernels/common/index_span.h"
#include "kernels/take_along_axis/take.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/take_along_axis/shuffles.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::take_along_axis::HWY_NAMESPACE {
namespace {

#if HWY_MAX_BYTES == 64

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

// Elements and their indices in lanes of one width, of at least 32 bits.
template <class T, class I>
struct Lanes {
  using Lane = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using D = hn::ScalableTag<Lane>;
  using V = hn::Vec<D>;
  using Narrow = hn::Rebind<T, D>;
  static constexpr int64_t kCount = hn::MaxLanes(D());

  static HWY_INLINE V all(int64_t number) { return hn::Set(D(), static_cast<Lane>(number)); }

  // These three touch the lanes of `used` alone.
  static HWY_INLINE V load(const T* from, size_t used) {
    const auto elements = hn::MaskedLoad(hn::FirstN(Narrow(), used), Narrow(), from);
    if constexpr (sizeof(T) < sizeof(Lane)) {
      return hn::PromoteTo(D(), elements);
    } else {
      return elements;
    }
  }

  static HWY_INLINE void store(V elements, T* to, size_t used) {
    if constexpr (sizeof(T) < sizeof(Lane)) {
      hn::StoreN(hn::TruncateTo(Narrow(), elements), Narrow(), to, used);
    } else {
      hn::StoreN(elements, D(), to, used);
    }
  }

  // An index that is negative, or too wide for a lane, becomes a large one.
  static HWY_INLINE V load_indices(const I* indices, size_t used) {
    const auto* from = reinterpret_cast<const std::make_unsigned_t<I>*>(indices);
    if constexpr (sizeof(I) == sizeof(Lane)) {
      return hn::LoadN(D(), from, used);
    } else if constexpr (sizeof(I) < sizeof(Lane)) {
      return hn::PromoteTo(D(), hn::LoadN(hn::Rebind<uint32_t, D>(), from, used));
    } else {
      const hn::ScalableTag<uint64_t> wide;
      const auto half = [&](size_t skipped) HWY_ATTR {
        const auto index = hn::LoadN(wide, from + skipped, used - std::min(used, skipped));
        return hn::BitCast(D(), hn::Min(index, hn::Set(wide, UINT32_MAX)));
      };
      return hn::ConcatEven(D(), half(kCount / 2), half(0));
    }
  }
};

template <class Visitor>
auto visit_types(const Take& take, const Visitor& visitor) {
  return visit_size(size_of(take.y.dtype), [&](auto element) {
    return IndexSpan(take.indices).wide() ? visitor(element, int64_t{})
                                          : visitor(element, int32_t{});
  });
}

template <class T, class I>
bool pick_rows(const void* cells, int64_t length, int64_t step, const void* indices, void* y,
               const Runs& given) {
  using L = Lanes<T, I>;
  const Runs runs = given;
  auto highest = L::all(0);
  for (int64_t run = 0; run < runs.runs; ++run) {
    const I* own = static_cast<const I*>(indices) + run * runs.index_pitch;
    T* to = static_cast<T*>(y) + run * runs.y_pitch;
    const auto pick = [&](int64_t i, size_t used) HWY_ATTR {
      auto index = L::load_indices(own + i, used);
      highest = hn::Max(highest, index);
      const T* row = static_cast<const T*>(cells) + i;
      auto taken = L::load(row, used);
      for (int64_t left = length - 1; left > 0; --left) {
        row += step;
        index = hn::Sub(index, L::all(1));
        taken = hn::IfThenElse(hn::Eq(index, L::all(0)), L::load(row, used), taken);
      }
      L::store(taken, to + i, used);
    };
    int64_t i = 0;
    for (; i + L::kCount <= runs.count; i += L::kCount) pick(i, L::kCount);
    if (i < runs.count) pick(i, runs.count - i);
  }
  return hn::AllTrue(typename L::D(), hn::Lt(highest, L::all(length)));
}

RunTaker choose_picker(const Take& take) {
  return visit_types(take, [&]<class T, class I>(T, I) -> RunTaker {
    const int64_t length = take.places.length;
    return length > 0 && 2 * length <= Lanes<T, I>::kCount ? pick_rows<T, I> : nullptr;
  });
}

// Contiguous slabs of [length, inner] cells, with [count, inner] places each. A step takes a group
// of whole slabs, or else some whole rows of one.
template <class T, class I>
class SlabShuffler {
 public:
  using L = Lanes<T, I>;
  static constexpr int64_t kMostCells = 4 * L::kCount;

  SlabShuffler(const Take& take, int64_t inner)
      : take_(take),
        inner_(inner),
        cells_(take.places.length * inner),
        places_(take.places.count() * inner),
        group_(std::clamp<int64_t>(L::kCount / places_, 1, kMostCells / cells_)),
        step_(std::min(group_ * places_, L::kCount / inner * inner)) {
    for (int64_t lane = 0; lane < L::kCount; ++lane) {
      starts_[lane] = static_cast<L::Lane>(lane / places_ * cells_ + lane % inner);
    }
  }

  int64_t step() const { return step_; }

  // Places [first, last), where `first` is a multiple of `inner`, and of a slab if it is small.
  bool run(int64_t first, int64_t last) const {
    return group_ * cells_ <= kMostCells / 2 ? run_on<2>(first, last) : run_on<4>(first, last);
  }

 private:
  template <int kVectors>
  HWY_NOINLINE bool run_on(int64_t first, int64_t last) const {
    const typename L::D d;
    const int64_t step = step_;
    const int64_t group_cells = group_ * cells_;
    const int64_t group_places = group_ * places_;
    const T* cells = static_cast<const T*>(take_.arr.data) + first / places_ * cells_;
    const auto* indices = static_cast<const I*>(take_.indices.data);
    T* y = static_cast<T*>(take_.y.data);
    const auto starts = hn::LoadU(d, starts_);
    const auto inner = L::all(inner_);
    auto highest = L::all(0);
    typename L::V table[kVectors];
    const auto load_table = [&](int64_t size) HWY_ATTR {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        table[v] =
            L::load(cells + v * L::kCount, std::clamp<int64_t>(size - v * L::kCount, 0, L::kCount));
      }
    };
    const auto take = [&](int64_t at, size_t used) HWY_ATTR {
      const auto index = L::load_indices(indices + at, used);
      highest = hn::Max(highest, index);
      const auto cell = hn::MulAdd(index, inner, starts);
      const auto lanes = hn::IndicesFromVec(d, hn::And(cell, L::all(2 * L::kCount - 1)));
      auto taken = hn::TwoTablesLookupLanes(d, table[0], table[1], lanes);
      if constexpr (kVectors == 4) {
        taken = hn::IfThenElse(hn::Lt(cell, L::all(2 * L::kCount)), taken,
                               hn::TwoTablesLookupLanes(d, table[2], table[3], lanes));
      }
      L::store(taken, y + at, used);
    };
    if (group_places == step) {
      for (; first + step <= last; first += step, cells += group_cells) {
        load_table(group_cells);
        take(first, step);
      }
      if (first < last) {
        load_table((last - first) / places_ * cells_);
        take(first, last - first);
      }
    } else {
      for (int64_t end = (first / places_ + 1) * places_; first < last; end += group_places) {
        const int64_t stop = std::min(end, last);
        load_table(group_cells);
        for (; first + step <= stop; first += step) take(first, step);
        if (first < stop) take(first, stop - first);
        first = stop;
        cells += group_cells;
      }
    }
    return hn::AllTrue(d, hn::Lt(highest, L::all(take_.places.length)));
  }

  const Take& take_;
  int64_t inner_;
  int64_t cells_;
  int64_t places_;
  int64_t group_;              // Slabs.
  int64_t step_;               // Places.
  L::Lane starts_[L::kCount];  // The cell of each lane if its index is 0.
};

bool shuffle_slabs(const Context& context, const Take& take, int64_t inner) {
  return visit_types(take, [&]<class T, class I>(T, I) {
    using Shuffler = SlabShuffler<T, I>;
    constexpr int64_t kLanes = Lanes<T, I>::kCount;
    // A step costs about as much as this many elements taken alone.
    constexpr int64_t kShortestStep = 5;
    if (inner > kLanes || take.places.length * inner > Shuffler::kMostCells) return false;
    const Shuffler shuffler(take, inner);
    if (shuffler.step() < kShortestStep) return false;
    const int64_t slab = take.places.count() * inner;
    const int64_t unit = slab <= kLanes ? slab : inner;
    std::atomic<bool> taken = true;
    context.parallel_for(take.y.size() / unit, 4 * kPlacesPerThread / unit, [&](Range range) {
      if (!shuffler.run(range.begin * unit, range.end * unit)) taken = false;
    });
    return taken.load();
  });
}

#else

RunTaker choose_picker(const Take& /*take*/) { return nullptr; }
bool shuffle_slabs(const Context& /*context*/, const Take& /*take*/, int64_t /*inner*/) {
  return false;
}

#endif

}  // namespace
}  // namespace oploom::kernels::take_along_axis::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::take_along_axis {

HWY_EXPORT(choose_picker);
HWY_EXPORT(shuffle_slabs);

RunTaker row_picker(const Take& take) { return HWY_DYNAMIC_DISPATCH(choose_picker)(take); }

bool take_slabs(const Context& context, const Take& take) {
  const AlongAxis& places = take.places;
  if (places.size() < kPlacesPerTile || places.length == 0) return false;
  Dims shape = places.shape;
  shape[places.axis] = places.length;
  Dims strides = places.arr_strides;
  strides[places.axis] = places.step;
  return is_contiguous(shape, strides) && is_contiguous(places.shape, places.index_strides) &&
         HWY_DYNAMIC_DISPATCH(shuffle_slabs)(context, take, places.shape.product(places.axis + 1));
}

}  // namespace oploom::kernels::take_along_axis
#endif
