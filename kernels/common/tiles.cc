#include "kernels/common/tiles.h"

#include <algorithm>
#include <span>

#include "kernels/common/streaming.h"
#include "kernels/common/tile_source.h"
#include "oploom/runtime/axis_order.h"

namespace oploom::kernels {
namespace {

using tiles::kBufferItems;
using tiles::Reader;
using tiles::Source;

using Inputs = std::span<const View<const void>>;

constexpr int64_t kLongRun = 512;

// Threads share out blocks, which hold whole vectors and cache lines.
constexpr int64_t kBlockItems = 64;
constexpr int64_t kBlocksPerThread = 256;

// Where tiles begin. Which of two NaNs an instruction keeps differs between a kernel's loops, so an
// element's place in its tile, to within whole blocks, must not depend on the threads' shares.
struct Grid {
  int64_t run;
  bool streams;

  // A tile is a part of a long run, or several short ones.
  int64_t span() const { return run >= kLongRun ? run : kBufferItems / run * run; }

  // The nearest place before `position` at which a share may begin.
  int64_t cut(int64_t position) const {
    if (run < kLongRun) return position - position % span();
    return position - (streams ? position % kBufferItems : position % run % kBlockItems);
  }
};

void walk(std::span<const Source> sources, Grid grid, const Range& share, Repeats repeats,
          const auto& body) {
  const int64_t run = grid.run;
  const int64_t span = grid.span();
  const bool gaps = run >= kLongRun &&
                    std::ranges::any_of(sources, [](auto& s) { return s.strides.back() != 1; });
  Reader readers[kMaxTileInputs];
  Tile tile = {share.begin, 0, nullptr, {}};
  for (int64_t column = share.begin % run; tile.first < share.end; tile.first += tile.count) {
    tile.count = std::min(span - column, share.end - tile.first);
    if (gaps)
      tile.count =
          std::min(tile.count, kBufferItems - (grid.streams ? tile.first % kBufferItems : 0));
    column = column + tile.count < run ? column + tile.count : 0;
    for (size_t i = 0; i < sources.size(); ++i) {
      const Source& source = sources[i];
      const bool masked = repeats == Repeats::kMasked && source.strides.back() == 0 &&
                          (run >= kLongRun || source.period == 1);
      tile.masks[i] = masked ? 0 : -1;
      tile.inputs[i] = masked ? source.at(tile.first) : readers[i].read(source, tile, share);
    }
    body(tile);
  }
}

// Whether a source's runs can be read where they are.
bool is_direct(const Source& source, Repeats repeats) {
  return source.strides.back() == 1 || (source.strides.back() == 0 && repeats == Repeats::kMasked);
}

// Whether to do so for all, a run at a time. Short runs repay that only if a source would be packed
// anew for each tile.
bool suits_rows(std::span<const Source> sources, int64_t run, Repeats repeats) {
  const auto direct = [&](const Source& source) { return is_direct(source, repeats); };
  const auto repacked = [&](const Source& source) {
    if (source.shape.size() == 1 || source.period <= run) return false;
    if (repeats == Repeats::kInFull) return run >= 128;  // Such a body takes a call a row.
    const bool fills_quickly = source.strides.back() == 0 && source.item_size < 8;
    return fills_quickly ? run >= 48 : run * source.item_size >= 32;
  };
  return std::ranges::all_of(sources, direct) &&
         (run >= kLongRun || std::ranges::any_of(sources, repacked));
}

// `target` describes `out`, whose runs have no gaps.
void walk_rows(std::span<const Source> sources, const Source& target, void* out, int64_t run,
               const Range& share, FunctionRef<void(const Tile&)> body) {
  Tile tile = {share.begin, 0, nullptr, {}};
  // Also ends the tile where the source's rows are no longer evenly spaced.
  const auto pitch_of = [&](const Source& source) {
    const bool by_runs = source.run() == run && source.shape.size() > 1;
    const int axis = source.shape.size() - (by_runs ? 2 : 1);
    const int64_t extent = by_runs ? source.shape[axis] : source.run() / run;
    tile.rows = std::min(tile.rows, extent - tile.first / run % extent);
    return source.strides[axis] * (by_runs ? 1 : run);
  };
  for (; tile.first < share.end; tile.first += tile.rows * tile.count) {
    tile.count = std::min(run - tile.first % run, share.end - tile.first);
    tile.rows = tile.count == run ? (share.end - tile.first) / run : 1;
    for (size_t i = 0; i < sources.size(); ++i) {
      tile.inputs[i] = sources[i].at(tile.first);
      tile.masks[i] = -sources[i].strides.back();
      tile.pitches[i] = pitch_of(sources[i]);
    }
    tile.out = static_cast<char*>(out) + (target.at(tile.first) - target.data);
    tile.out_gap = pitch_of(target) - run;
    body(tile);
  }
}

// Has `body` write `tile` in pieces that start on cache lines, so that the writer's loads need not
// wait for stores that they straddle.
void write_in_pieces(Tile tile, Inputs inputs, int64_t item_size, ResultWriter& writer,
                     FunctionRef<void(const Tile&)> body) {
  const int64_t most = kStreamedPiece / item_size;
  for (const int64_t end = tile.first + tile.count; tile.first < end; tile.first += tile.count) {
    tile.count = std::min(most - (tile.first & (most - 1)), end - tile.first);
    tile.out = writer.next(tile.count * item_size);
    body(tile);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t bytes = (tile.count & tile.masks[i]) * size_of(inputs[i].dtype);
      tile.inputs[i] = static_cast<const char*>(tile.inputs[i]) + bytes;
    }
  }
}

// Spares a small call the planning, if each input is whole, one value or one of a few rows.
bool visit_as_one_tile(const View<void>& out, int64_t size, Inputs inputs, Repeats repeats,
                       FunctionRef<void(const Tile&)> body) {
  constexpr int64_t kFewRows = 16;
  Tile tile = {0, size, out.data, {}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const View<const void>& x = inputs[i];
    const int64_t own = x.size();
    tile.inputs[i] = x.data;
    if (own == 1 && repeats == Repeats::kMasked) {
      tile.masks[i] = 0;
    } else if (own == size && x.contiguous()) {
      tile.pitches[i] = out.shape.empty() ? 0 : out.shape.back();
    } else if (own > 1 && own == x.shape.back() && x.strides.back() == 1 &&
               size <= kFewRows * own) {
      tile.count = own;
      tile.rows = size / own;
    } else {
      return false;
    }
  }
  body(tile);
  return true;
}

// Calls `body(share)` on all threads, for shares of `size` positions that are cut on the grid.
void share_out(const Context& context, int64_t size, Grid grid, const auto& body) {
  const int64_t blocks = ceil_div(size, kBlockItems);
  context.parallel_for(blocks, kBlocksPerThread, [&](Range range) {
    body(Range{range.begin > 0 ? grid.cut(range.begin * kBlockItems) : 0,
               range.end < blocks ? grid.cut(range.end * kBlockItems) : size, range.part});
  });
}

// Every run is a product of trailing extents, so the shortest divides the others.
int64_t shortest_run(std::span<const Source> sources) {
  return std::ranges::min_element(sources, {}, &Source::run)->run();
}

void tile_contiguous(const Context& context, const View<void>& out, Inputs inputs, Repeats repeats,
                     FunctionRef<void(const Tile&)> body) {
  const int64_t size = out.size();
  const int64_t item_size = size_of(out.dtype);
  const int64_t blocks = ceil_div(size, kBlockItems);
  if (blocks <= kBlocksPerThread && visit_as_one_tile(out, size, inputs, repeats, body)) return;

  const bool streams = size * item_size >= kStreamedBytes &&
                       std::ranges::none_of(inputs, [&](auto& x) { return x.data == out.data; });
  const auto write_shares = [&](Grid grid, const auto& run_share) {
    share_out(context, size, grid, [&](const Range& share) {
      ResultWriter writer(static_cast<char*>(out.data) + share.begin * item_size, streams);
      run_share(share, [&](Tile& tile) {
        if (streams) return write_in_pieces(tile, inputs, item_size, writer, body);
        tile.out = writer.next(tile.count * item_size);
        body(tile);
      });
    });
  };

  if (std::ranges::all_of(inputs, [&](auto& x) { return x.size() == size && x.contiguous(); })) {
    return write_shares({size, streams}, [&](const Range& share, const auto& write) {
      Tile tile = {share.begin, share.end - share.begin, nullptr, {}};
      std::ranges::transform(inputs, tile.inputs, [&](auto& x) {
        return static_cast<const char*>(x.data) + share.begin * size_of(x.dtype);
      });
      write(tile);
    });
  }

  Source sources[kMaxTileInputs];
  const int parts = context.parts(blocks, kBlocksPerThread);
  std::ranges::transform(inputs, sources,
                         [&](auto& x) { return tiles::source_of(context, x, out.shape, parts); });
  const std::span<const Source> used(sources, inputs.size());
  const Grid grid = {shortest_run(used), streams};
  if (!streams && suits_rows(used, grid.run, repeats)) {
    const Source target = tiles::stretch(out.as<const void>(), out.shape);
    return share_out(context, size, grid, [&](const Range& share) {
      walk_rows(used, target, out.data, grid.run, share, body);
    });
  }
  write_shares(grid, [&](const Range& share, const auto& write) {
    walk(used, grid, share, repeats, write);
  });
}

// Writes rows of a strided `out` where they are if it can, and otherwise a copy.
void tile_strided(const Context& context, const View<void>& out, Inputs inputs, Repeats repeats,
                  FunctionRef<void(const Tile&)> body) {
  constexpr int64_t kShortestRow = 6;
  Source sources[kMaxTileInputs];
  std::ranges::transform(inputs, sources, [&](auto& x) { return tiles::stretch(x, out.shape); });
  const std::span<const Source> used(sources, inputs.size());
  const Source target = tiles::stretch(out.as<const void>(), out.shape);
  const int64_t run = std::min(shortest_run(used), target.run());
  if (target.strides.back() == 1 && run >= kShortestRow &&
      std::ranges::all_of(used, [&](auto& source) { return is_direct(source, repeats); })) {
    return share_out(context, out.size(), {run, false}, [&](const Range& share) {
      walk_rows(used, target, out.data, run, share, body);
    });
  }
  const View<void> packed = {context.scratch<char>(out.size() * size_of(out.dtype)), out.dtype,
                             out.shape, contiguous_strides(out.shape)};
  tile_contiguous(context, packed, inputs, repeats, body);
  context.copy(packed.as<const void>(), out);
}

}  // namespace

void for_each_tile(const Context& context, const View<void>& out,
                   std::initializer_list<View<const void>> inputs, Repeats repeats,
                   FunctionRef<void(const Tile&)> body) {
  if (out.size() == 0) return;
  if (out.contiguous()) return tile_contiguous(context, out, inputs, repeats, body);
  const Dims order = memory_order(out.shape, out.strides);
  const View<void> target = reordered(out, order);
  View<const void> turned[kMaxTileInputs];
  std::ranges::transform(inputs, turned,
                         [&](auto& x) { return reordered(x.broadcast_to(out.shape), order); });
  const auto tile = target.contiguous() ? tile_contiguous : tile_strided;
  tile(context, target, {turned, inputs.size()}, repeats, body);
}

}  // namespace oploom::kernels
