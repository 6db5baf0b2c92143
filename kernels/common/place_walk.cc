#include "kernels/common/place_walk.h"

#include <algorithm>
#include <cstdlib>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/place_walk.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

// Whether all of `indices` are in [0, length).
bool all_below(const int64_t* indices, int64_t size, int64_t length) {
  const hn::ScalableTag<int64_t> d;
  const auto highest = hn::Set(d, length - 1);
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto outside = [&](int64_t i, auto count) HWY_ATTR {
    const auto index = load_widened(d, indices + i, count);
    return hn::Or(index, hn::Sub(highest, index));
  };
  // Two chains of two vectors each hide the latency of combining the signs.
  auto signs = hn::Zero(d);
  auto more_signs = hn::Zero(d);
  int64_t first = 0;
  for (; first + 4 * lanes <= size; first += 4 * lanes) {
    signs = hn::Or3(signs, outside(first, Whole{}), outside(first + lanes, Whole{}));
    more_signs = hn::Or3(more_signs, outside(first + 2 * lanes, Whole{}),
                         outside(first + 3 * lanes, Whole{}));
  }
  signs = hn::Or(signs, more_signs);
  for_each_vector(d, size - first, [&](int64_t i, auto count) HWY_ATTR {
    signs = hn::Or(signs, outside(first + i, count));
  });
  return hn::AllFalse(d, hn::IsNegative(signs));
}

// `cell_at(index, i, count)` gives the offsets of checked indices.
template <class I, class CellAt>
HWY_INLINE bool find_cells_of(const I* indices, int64_t size, int64_t length, int64_t wrap,
                              int64_t* cells, const CellAt& cell_at) {
  const hn::ScalableTag<int64_t> d;
  const hn::Rebind<I, decltype(d)> di;
  const auto wraps = hn::Set(d, wrap);
  const auto highest = hn::Set(d, length - 1);
  auto signs = hn::Zero(d);
  for_each_vector<2>(d, size, [&](int64_t i, auto count) HWY_ATTR {
    hn::Vec<decltype(d)> index;
    if constexpr (sizeof(I) == sizeof(int64_t)) {
      index = load_widened(d, indices + i, count);
    } else {
      index = hn::PromoteTo(d, load_widened(di, indices + i, count));
    }
    index = hn::Add(index, hn::And(hn::BroadcastSignBit(index), wraps));
    signs = hn::Or(signs, hn::Or(index, hn::Sub(highest, index)));
    hn::Store(cell_at(index, i, count), d, cells + i);
  });
  return hn::AllFalse(d, hn::IsNegative(signs));
}

// Turns indices into offsets, and returns whether all were in range. `pattern` may be null.
HWY_FLATTEN bool find_cells(const void* indices, DType dtype, int64_t size, int64_t length,
                            int64_t wrap, int64_t step, const int64_t* pattern, int64_t* cells) {
  const hn::ScalableTag<int64_t> d;
  const auto find = [&](const auto& cell_at) HWY_ATTR {
    if (dtype == DType::kInt32)
      return find_cells_of(static_cast<const int32_t*>(indices), size, length, wrap, cells,
                           cell_at);
    return find_cells_of(static_cast<const int64_t*>(indices), size, length, wrap, cells, cell_at);
  };
  const auto find_scaled = [&](const auto& scaled) HWY_ATTR {
    if (pattern == nullptr)
      return find([&](auto index, int64_t /*i*/, auto /*count*/)
                      HWY_ATTR { return scaled(index); });
    return find([&](auto index, int64_t i, auto count) HWY_ATTR {
      return hn::Add(scaled(index), load_widened(d, pattern + i, count));
    });
  };
  const auto steps = hn::Set(d, step);
  if (std::max(length, std::abs(step)) > INT32_MAX)
    return find_scaled([&](auto index) HWY_ATTR { return hn::Mul(index, steps); });
  // Before AVX-512, only a product of halves is one instruction.
  const hn::Repartition<int32_t, decltype(d)> halves;
  return find_scaled([&](auto index) HWY_ATTR {
    return hn::MulEven(hn::BitCast(halves, index), hn::BitCast(halves, steps));
  });
}

// T is void if the pass reads no values.
template <class T>
HWY_INLINE int64_t keep_places_of(const PlaceTile tile, int64_t first, int64_t last, int64_t* cells,
                                  T* values) {
  const hn::ScalableTag<int64_t> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto firsts = hn::Set(d, first - tile.cell_origin);
  const auto span = hn::Set(du, last - first);
  int64_t kept = 0;
  for_each_vector(d, tile.size, [&](int64_t i, auto count) HWY_ATTR {
    const auto cell = load_widened(d, tile.cells + i, count);
    auto keep = hn::Lt(hn::BitCast(du, hn::Sub(cell, firsts)), span);
    if constexpr (!std::is_same_v<decltype(count), Whole>) {
      keep = hn::And(keep, hn::FirstN(du, count));
    }
    if constexpr (!std::is_void_v<T>) {
      const hn::Rebind<T, decltype(d)> dt;
      const auto value = load_widened(dt, static_cast<const T*>(tile.values) + i, count);
      if constexpr (sizeof(T) == sizeof(int64_t)) {
        hn::StoreU(hn::Compress(value, keep), dt, values + kept);
      } else {
        hn::StoreU(hn::TruncateTo(dt, hn::Compress(hn::PromoteTo(du, value), keep)), dt,
                   values + kept);
      }
    }
    hn::StoreU(hn::Compress(cell, hn::RebindMask(d, keep)), d, cells + kept);
    kept += static_cast<int64_t>(hn::CountTrue(du, keep));
  });
  return kept;
}

// Packs the cells of `tile` that the pass wants and their values, and returns how many there are.
int64_t keep_places(const PlaceTile& tile, const PlacePass& pass, int64_t value_bytes,
                    int64_t* cells, void* values) {
  const auto keep = [&](auto* to) HWY_ATTR {
    return keep_places_of(tile, pass.first_cell, pass.last_cell, cells, to);
  };
  if (!pass.read_values) return keep(values);
  return visit_size(value_bytes,
                    [&]<class T>(T) HWY_ATTR { return keep(static_cast<T*>(values)); });
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(all_below);
HWY_EXPORT(find_cells);
HWY_EXPORT(keep_places);

// A tile this large repays its own overhead, so it does not grow at the cost of a gather.
constexpr int64_t kWorthwhileTile = 32;

// Tiles smaller than this are fetched two ahead, and others one.
constexpr int64_t kPlacesAhead = 256;

// Follows the first `size` offsets with `times - 1` copies, each `stride` further on.
void repeat(int64_t* pattern, int64_t size, int64_t times, int64_t stride) {
  if (size == 1) {
    for (int64_t i = 1; i < times; ++i) pattern[i] = i * stride;
    return;
  }
  for (int64_t copy = 1; copy < times; ++copy) {
    for (int64_t i = 0; i < size; ++i) pattern[copy * size + i] = pattern[i] + copy * stride;
  }
}

// The same for a pattern that is not written out while it is `plain`: multiples of `plain_stride`.
void repeat(int64_t* pattern, int64_t size, int64_t times, int64_t stride, bool& plain,
            int64_t plain_stride) {
  if (times == 1 || (plain && stride == size * plain_stride)) return;
  if (plain) {
    pattern[0] = 0;
    repeat(pattern, 1, size, plain_stride);
  }
  plain = false;
  repeat(pattern, size, times, stride);
}

}  // namespace

PlaceWalk::PlaceWalk(const AlongAxis& places, const View<const void>& indices,
                     const View<const void>& values, int64_t largest_tile, TileOrder order)
    : indices_(indices),
      values_(values),
      length_(places.length),
      wrap_(places.wrap),
      step_(places.step) {
  largest_tile = std::clamp<int64_t>(largest_tile, 1, kPlacesPerTile);

  // A tile takes whole axes from the back, and then a block of one more.
  bool growing = true;
  for (int i = places.shape.size() - 1; i >= 0; --i) {
    const int64_t extent = places.shape[i];
    const int64_t index_stride = places.index_strides[i];
    const int64_t value_stride = places.value_strides[i];
    if (tile_size_ >= kWorthwhileTile && extent > 1 &&
        ((consecutive_indices_ && index_stride != tile_size_) ||
         (consecutive_values_ && value_stride != tile_size_))) {
      growing = false;
    }
    int64_t block = 1;
    int64_t count = extent;
    int64_t last_size = kPlacesPerTile;
    if (growing) {
      const bool whole = extent <= largest_tile && extent * tile_size_ <= largest_tile;
      block = whole ? extent : largest_tile / tile_size_;
      count = whole ? 1 : ceil_div(extent, block);
      // Tiles of about one size share out evenly among threads.
      if (count > 1) block = std::min(block, round_up(ceil_div(extent, count), 16));
      last_size = (extent - (count - 1) * block) * tile_size_;
      repeat(cell_pattern_, tile_size_, block, places.arr_strides[i], one_line_, 0);
      repeat(index_pattern_, tile_size_, block, index_stride, consecutive_indices_, 1);
      repeat(value_pattern_, tile_size_, block, value_stride, consecutive_values_, 1);
      tile_size_ *= block;
      growing = whole;
    }
    band_extent_ = block;
    if (count == 1) continue;
    const Loop loop = {count, last_size, block * places.arr_strides[i], block * index_stride,
                       block * value_stride};
    if (i == places.axis && order == TileOrder::kStrips) {
      along_ = loop;
    } else {
      loops_[loop_count_++] = loop;
      strips_ *= count;
    }
  }
}

PlaceWalk::PlaceWalk(const ColumnBlocks::Block& block, const View<const void>& indices,
                     const View<const void>& values)
    : PlaceWalk(block.places, indices, values, block.width) {
  origin_ = {0, block.index_origin, block.value_origin};
}

void PlaceWalk::Loop::advance(int64_t position, Offsets& offsets, int64_t& size) const {
  offsets.cell += position * cell_step;
  offsets.index += position * index_step;
  offsets.value += position * value_step;
  if (position == count - 1) size = std::min(size, last_size);
}

void PlaceWalk::run(int64_t first, int64_t last, const PlacePass& pass,
                    FunctionRef<void(const PlaceTile&)> visit, PlaceMemo& memo) const {
  alignas(64) int64_t kept_cells[kPlacesPerTile];
  alignas(64) int64_t kept_values[kPlacesPerTile];
  alignas(64) int64_t packed_indices[kPlacesPerTile];
  const int64_t index_bytes = size_of(indices_.dtype);
  const int64_t value_bytes = size_of(values_.dtype);

  const Loop& innermost = along_.count > 1 || loop_count_ == 0 ? along_ : loops_[0];
  const int64_t ahead = (pass.backward ? -1 : 1) * (tile_size_ < kPlacesAhead ? 2 : 1);
  const auto index_reach = static_cast<uintptr_t>(ahead * innermost.index_step * index_bytes);
  const auto value_reach = static_cast<uintptr_t>(ahead * innermost.value_step * value_bytes);

  // Indices that are their own offsets are only checked, until one turns out to be negative.
  bool& direct = memo.direct;
  direct =
      direct && one_line_ && consecutive_indices_ && step_ == 1 && index_bytes == sizeof(int64_t);
  int64_t* cells = memo.cells;

  int64_t strip = first == 0 ? 0 : first / along_.count;
  int64_t level = first - strip * along_.count;
  for (int64_t number = first; number < last; ++strip, level = 0) {
    Offsets strip_origin = origin_;
    int64_t strip_size = tile_size_;
    int64_t rest = pass.backward ? (first + last) / along_.count - 1 - strip : strip;
    for (int i = 0; i < loop_count_; ++i) {
      const int64_t outer = i + 1 < loop_count_ ? rest / loops_[i].count : 0;
      loops_[i].advance(rest - outer * loops_[i].count, strip_origin, strip_size);
      rest = outer;
    }
    for (; level < along_.count && number < last; ++level, ++number) {
      Offsets origin = strip_origin;
      int64_t size = strip_size;
      along_.advance(pass.backward ? along_.count - 1 - level : level, origin, size);

      const void* indices = static_cast<const char*>(indices_.data) + origin.index * index_bytes;
      const void* values = static_cast<const char*>(values_.data) + origin.value * value_bytes;
      if (indices != memo.indices || size > memo.cell_count) {
        direct = direct && HWY_DYNAMIC_DISPATCH(all_below)(static_cast<const int64_t*>(indices),
                                                           size, length_);
        if (!consecutive_indices_) {
          gather_elements(indices, index_pattern_, size, index_bytes, packed_indices);
        }
        if (!direct && !HWY_DYNAMIC_DISPATCH(find_cells)(
                           consecutive_indices_ ? indices : packed_indices, indices_.dtype, size,
                           length_, wrap_, step_, one_line_ ? nullptr : cell_pattern_, cells)) {
          throw_bad_index(indices_, length_, wrap_);
        }
        memo.indices = indices;
        memo.cell_count = size;
      }

      PlaceTile tile = {size,
                        origin.cell,
                        direct ? static_cast<const int64_t*>(indices) : cells,
                        origin.value,
                        consecutive_values_ ? nullptr : value_pattern_,
                        values,
                        reinterpret_cast<uintptr_t>(indices) + index_reach,
                        reinterpret_cast<uintptr_t>(values) + value_reach};
      if (pass.read_values && tile.value_offsets != nullptr) {
        if (values != memo.values || size > memo.value_count) {
          gather_elements(values, tile.value_offsets, size, value_bytes, memo.packed_values);
          memo.values = values;
          memo.value_count = size;
        }
        tile.values = memo.packed_values;
      }
      if (pass.first_cell < pass.last_cell) {
        tile.size =
            HWY_DYNAMIC_DISPATCH(keep_places)(tile, pass, value_bytes, kept_cells, kept_values);
        tile.cells = kept_cells;
        tile.values = kept_values;
      }
      if (tile.size > 0) visit(tile);
    }
  }
}

void PlaceWalk::run_strips(const Context& context, const PlacePass& pass,
                           FunctionRef<void(const PlaceTile&)> visit) const {
  context.parallel_for(strips_, grain() / depth(), [&](Range range) {
    run(range.begin * depth(), range.end * depth(), pass, visit);
  });
}

int64_t strip_width(const Context& context, const AlongAxis& places) {
  const int64_t columns = places.shape.product(places.axis + 1);
  const int threads = context.parts(places.size(), kPlacesPerThread);
  if (threads == 1 || columns < 2 * kNarrowestStrip) return kPlacesPerTile;
  const int64_t strips = ceil_div(columns, threads * kPlacesPerTile) * threads;
  const int64_t share = ceil_div(columns, strips);
  return std::max(kNarrowestStrip, round_up(share, 16));  // In whole cache lines of floats.
}

int64_t* cells_of(const Context& context, AlongAxis places, const View<const void>& indices) {
  auto* cells = context.scratch<int64_t>(places.size());
  places.value_strides = contiguous_strides(places.shape);
  const View<const void> written = {cells, DType::kInt64, places.shape, places.value_strides};
  const PlaceWalk walk(places, indices, written, kPlacesPerTile, TileOrder::kRowMajor);
  context.parallel_for(walk.tiles(), walk.grain(), [&](Range range) {
    walk.run(range.begin, range.end, {}, [&](const PlaceTile& tile) {
      const PlaceTile own = tile;
#pragma GCC unroll 4
      for (int64_t i = 0; i < own.size; ++i) {
        cells[own.value_origin + i] = own.cell_origin + own.cells[i];
      }
    });
  });
  return cells;
}

void gather_elements(const void* from, const int64_t* offsets, int64_t count, int64_t bytes,
                     void* to) {
  visit_size(bytes, [=]<class T>(T) {
    const T* source = static_cast<const T*>(from);
    T* target = static_cast<T*>(to);
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) target[i] = source[offsets[i]];
  });
}

}  // namespace oploom::kernels
#endif
