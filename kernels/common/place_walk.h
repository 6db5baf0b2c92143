// Walking the places of a put or a take on the CPU, a tile at a time. The walk knows ranks, strides
// and index types, and hands out checked offsets, so that the loops over elements know none of them.
#pragma once

#include <cstdint>

#include "kernels/common/along_axis.h"
#include "kernels/common/place_layout.h"
#include "oploom/runtime/context.h"

namespace oploom::kernels {

inline constexpr int64_t kPlacesPerTile = 512;

// Fewer places than this are not worth a thread.
inline constexpr int64_t kPlacesPerThread = 4096;

// Threads that share the rows of `arr` own at least this many columns each.
inline constexpr int64_t kNarrowestStrip = 32;

// Some places, in row-major order.
struct PlaceTile {
  int64_t size;
  int64_t cell_origin;           // An offset in `arr`.
  const int64_t* cells;          // Their cells' offsets from there.
  int64_t value_origin;          // The offset of the first one's value.
  const int64_t* value_offsets;  // Each one's from there. Null if they are consecutive.
  const void* values;            // Their values, packed, if the pass reads them.
  uintptr_t next_indices;        // The addresses at which a later tile starts.
  uintptr_t next_values;
};

// Calls `body(i, cell)` for the tile's places, in order. Meanwhile it fetches a later
// tile's indices and its values of `kValueBytes`, so that memory and arithmetic overlap.
template <size_t kValueBytes, class Body>
[[gnu::always_inline]] inline void for_each_place(const PlaceTile& tile, Body body) {
  const int64_t size = tile.size;
  const int64_t* cells = tile.cells;
  const uintptr_t indices = tile.next_indices;
  const uintptr_t values = tile.next_values;
  int64_t i = 0;
  for (; i + 8 <= size; i += 8) {
    // NOLINTBEGIN(performance-no-int-to-ptr): the addresses may be outside their arrays.
    __builtin_prefetch(reinterpret_cast<const void*>(indices + i * sizeof(int64_t)));
    __builtin_prefetch(reinterpret_cast<const void*>(values + i * kValueBytes));
    // NOLINTEND(performance-no-int-to-ptr)
    // Reading these first gives the stores their addresses sooner.
    int64_t own[8];
#pragma GCC unroll 8
    for (int j = 0; j < 8; ++j) own[j] = cells[i + j];
#pragma GCC unroll 8
    for (int j = 0; j < 8; ++j) body(i + j, own[j]);
  }
  for (; i < size; ++i) body(i, cells[i]);
}

struct PlacePass {
  bool read_values = false;
  bool backward = false;  // Takes the tiles, which must be whole strips, from last to first.

  // If not empty, places that name a cell outside this range are left out. A tile's
  // `value_offsets` are then of no use.
  int64_t first_cell = 0;
  int64_t last_cell = 0;
};

// What one thread's walk last worked out. Stretched indices and values are the same from one tile to
// the next, and so from one run of tiles to the next.
struct PlaceMemo {
  const void* indices = nullptr;
  int64_t cell_count = 0;
  bool direct = true;  // Whether the indices serve as the cells.
  const void* values = nullptr;
  int64_t value_count = 0;
  alignas(64) int64_t cells[kPlacesPerTile];
  alignas(64) int64_t packed_values[kPlacesPerTile];
};

// Row-major order suits callers that write no cells. Each tile then counts as a strip.
enum class TileOrder : uint8_t { kStrips, kRowMajor };

// Tiles are numbered strip by strip. A strip is the `depth()` tiles that follow each other along
// the axis, so different strips never name the same cell unless `arr` is stretched.
class PlaceWalk {
 public:
  // `places` must not be empty. No tile is larger than `largest_tile`.
  PlaceWalk(const AlongAxis& places, const View<const void>& indices,
            const View<const void>& values, int64_t largest_tile = kPlacesPerTile,
            TileOrder order = TileOrder::kStrips);

  // The same for one block of columns, with no tile longer than a row.
  PlaceWalk(const ColumnBlocks::Block& block, const View<const void>& indices,
            const View<const void>& values);

  int64_t strips() const { return strips_; }
  int64_t depth() const { return along_.count; }
  int64_t tiles() const { return strips_ * along_.count; }

  // How many tiles are worth a thread.
  int64_t grain() const { return kPlacesPerThread / tile_size_; }

  // If the places' first axis is not the indexed one, the tiles come in equal runs, called bands,
  // that each cover this much of it.
  int64_t band_extent() const { return band_extent_; }

  // Visits tiles [first, last). Throws IndexError instead of visiting one with a bad index.
  void run(int64_t first, int64_t last, const PlacePass& pass,
           FunctionRef<void(const PlaceTile&)> visit) const {
    PlaceMemo memo;
    run(first, last, pass, visit, memo);
  }
  void run(int64_t first, int64_t last, const PlacePass& pass,
           FunctionRef<void(const PlaceTile&)> visit, PlaceMemo& memo) const;

  // The same for all tiles, with each strip on one of the context's threads.
  void run_strips(const Context& context, const PlacePass& pass,
                  FunctionRef<void(const PlaceTile&)> visit) const;

 private:
  struct Offsets {
    int64_t cell = 0;
    int64_t index = 0;
    int64_t value = 0;
  };

  // A loop over tiles. The last of them may be short.
  struct Loop {
    int64_t count;
    int64_t last_size;
    int64_t cell_step;
    int64_t index_step;
    int64_t value_step;

    void advance(int64_t position, Offsets& offsets, int64_t& size) const;
  };

  const View<const void>& indices_;
  const View<const void>& values_;
  int64_t length_;
  int64_t wrap_;
  int64_t step_;
  Offsets origin_;
  int64_t tile_size_ = 1;
  int64_t strips_ = 1;
  int64_t band_extent_ = 1;
  int loop_count_ = 0;
  Loop loops_[kMaxRank];
  Loop along_ = {1, kPlacesPerTile, 0, 0, 0};

  // The offsets of a tile's places from its first, unless they are consecutive.
  bool one_line_ = true;  // All of `cell_pattern_` is zero.
  bool consecutive_indices_ = true;
  bool consecutive_values_ = true;
  alignas(64) int64_t cell_pattern_[kPlacesPerTile];
  int64_t index_pattern_[kPlacesPerTile];
  int64_t value_pattern_[kPlacesPerTile];
};

// A largest tile that gives each thread strips of its own, if there are columns enough.
int64_t strip_width(const Context& context, const AlongAxis& places);

// The cell of every place, in row-major order, in scratch memory. `places` must not be empty.
int64_t* cells_of(const Context& context, AlongAxis places, const View<const void>& indices);

// `to[i] = from[offsets[i]]` for `count` elements of `bytes` bytes.
void gather_elements(const void* from, const int64_t* offsets, int64_t count, int64_t bytes,
                     void* to);

}  // namespace oploom::kernels
