// Takes a vector of places at a time. It loads each window of `arr` that their cells can be in, one
// vector wide, and shuffles out the elements that are there.
#include <algorithm>

#include "kernels/common/prefetch.h"
#include "kernels/take_along_axis/take.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/take_along_axis/shuffles.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::take_along_axis::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

template <class T>
class Shuffler {
 public:
  // Narrow elements are widened, so that a lane can hold a cell's offset.
  using Lane = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using D = hn::ScalableTag<Lane>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // A window costs as much as one or two elements taken alone.
  static constexpr int64_t kMostWindows = kLanes / 2;

  Shuffler(const Take& take, const PlaceWalk& walk)
      : arr_(static_cast<const T*>(take.arr.data)), y_(static_cast<T*>(take.y.data)) {
    const AlongAxis& places = take.places;
    const int64_t line = (places.length - 1) * places.step;
    cells_ = 1 + line + offset_of(places.size() - 1, places.shape, places.arr_strides);
    int64_t windows = 0;
    for (int64_t first = 0; first < walk.tile_size(); first += kLanes) {
      int64_t low = INT64_MAX;
      int64_t high = 0;
      for (int64_t i = first; i < std::min(first + kLanes, walk.tile_size()); ++i) {
        low = std::min(low, walk.first_cell(i));
        high = std::max(high, walk.first_cell(i));
      }
      // The windows lie side by side, or else one for each index.
      const bool by_index = high - low < kLanes && places.step > kLanes;
      const Windows own = by_index ? Windows{low, places.length, places.step}
                                   : Windows{low, (high - low + line) / kLanes + 1, kLanes};
      plan_[first / kLanes] = own;
      windows += own.count;
      reach_ = std::max(reach_, low + (own.count - 1) * own.stride + kLanes - 1);
    }
    pays_ = windows * kLanes <= kMostWindows * walk.tile_size() && reach_ <= INT32_MAX;
  }

  bool pays() const { return pays_; }

  void take(const PlaceTile& tile) const {
    if (tile.cell_origin + reach_ < cells_)
      return shuffle(tile, [](const T*) { return simd::Whole{}; });
    shuffle(tile, [end = arr_ + cells_](const T* window) {
      return static_cast<size_t>(std::max<int64_t>(end - window, 0));
    });
  }

 private:
  using Narrow = hn::Rebind<T, D>;

  struct Windows {
    int64_t first;
    int64_t count;
    int64_t stride;
  };

  // `room(window)` is how much of a window lies within `arr`.
  template <class Room>
  HWY_INLINE void shuffle(const PlaceTile tile, const Room& room) const {
    const D d;
    const Narrow narrow;
    const T* from = arr_ + tile.cell_origin;
    T* to = y_ + tile.value_origin;
    simd::for_each_vector(d, tile.size, [&](int64_t i, auto count) HWY_ATTR {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be outside its array.
      prefetch_lines(reinterpret_cast<const void*>(tile.next_indices), i * 8, kLanes * 8);
      const Windows windows = plan_[i / kLanes];
      const T* window = from + windows.first;
      auto within =
          hn::Sub(load_cells(tile.cells + i, count), hn::Set(d, static_cast<Lane>(windows.first)));
      auto taken = hn::Zero(d);
      for (int64_t left = windows.count; left > 0; --left, window += windows.stride) {
        const auto lanes = hn::IndicesFromVec(d, hn::And(within, hn::Set(d, kLanes - 1)));
        taken =
            hn::IfThenElse(hn::Lt(within, hn::Set(d, kLanes)),
                           hn::TableLookupLanes(load_window(window, room(window)), lanes), taken);
        within = hn::Sub(within, hn::Set(d, static_cast<Lane>(windows.stride)));
      }
      if constexpr (sizeof(T) < sizeof(Lane)) {
        simd::store_narrowed(narrow, hn::TruncateTo(narrow, taken), to + i, count);
      } else {
        simd::store_narrowed(d, taken, to + i, count);
      }
    });
  }

  template <class Count>
  static HWY_INLINE hn::Vec<D> load_window(const T* window, Count count) {
    const auto elements = simd::load_widened(Narrow(), window, count);
    if constexpr (sizeof(T) < sizeof(Lane)) {
      return hn::PromoteTo(D(), elements);
    } else {
      return elements;
    }
  }

  template <class Count>
  static HWY_INLINE hn::Vec<D> load_cells(const int64_t* cells, Count count) {
    const hn::ScalableTag<int64_t> d;
    const auto low = simd::load_widened(d, cells, count);
    if constexpr (sizeof(Lane) == 8) {
      return hn::BitCast(D(), low);
    } else {
      if constexpr (!std::is_same_v<Count, simd::Whole>)
        count -= std::min<size_t>(count, kLanes / 2);
      const auto high = simd::load_widened(d, cells + kLanes / 2, count);
      return hn::ConcatEven(D(), hn::BitCast(D(), high), hn::BitCast(D(), low));
    }
  }

  const T* arr_;
  T* y_;
  int64_t cells_;      // From the first of `arr` to its last.
  int64_t reach_ = 0;  // The last cell that a tile's windows hold, from its origin.
  bool pays_;
  Windows plan_[kPlacesPerTile / kLanes];  // For each vector of a tile.
};

template <class T>
bool shuffle_as(const Context& context, const Take& take) {
  if (take.places.length > Shuffler<T>::kMostWindows * Shuffler<T>::kLanes) return false;
  const View<const void> written = take.y.as<const void>();
  const PlaceWalk walk(take.places, take.indices, written);
  const Shuffler<T> shuffler(take, walk);
  if (!shuffler.pays()) return false;
  context.parallel_for(walk.tiles(), 2 * walk.grain(), [&](Range range) HWY_ATTR {
    walk.run(range.begin, range.end, {},
             [&](const PlaceTile& tile) HWY_ATTR { shuffler.take(tile); });
  });
  return true;
}

bool shuffle(const Context& context, const Take& take) {
  return visit_size(size_of(take.y.dtype),
                    [&]<class T>(T) { return shuffle_as<T>(context, take); });
}

}  // namespace
}  // namespace oploom::kernels::take_along_axis::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::take_along_axis {

HWY_EXPORT(shuffle);

bool take_by_shuffles(const Context& context, const Take& take) {
  const AlongAxis& places = take.places;
  return places.size() >= kPlacesPerThread && places.length > 0 && steps_forward(places) &&
         HWY_DYNAMIC_DISPATCH(shuffle)(context, take);
}

}  // namespace oploom::kernels::take_along_axis
#endif
