#include "kernels/common/tiles.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "kernels/common/prefetch.h"
#include "kernels/common/streaming.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels {
namespace {

constexpr int64_t kBufferItems = 2048;
constexpr int64_t kLongRun = 512;

// A thread with fewer runs of a transposed input could not transpose them by vectors.
constexpr int64_t kFewestRuns = 16;

// Threads share out blocks, which hold whole vectors and cache lines.
constexpr int64_t kBlockItems = 64;
constexpr int64_t kBlocksPerThread = 256;

// An input stretched to the whole shape, with as few axes as it can have. The last is its run.
struct Source {
  const char* data;
  int64_t item_size;
  Dims shape;
  Dims strides;
  int64_t period;  // After this many positions, its elements repeat.

  // A transposed source is read in bands of several runs, each thread's into its own buffer.
  int64_t band_items = 0;
  char* bands = nullptr;

  int64_t run() const { return shape.back(); }
  const char* at(int64_t flat) const { return data + offset_of(flat, shape, strides) * item_size; }

  // Copies positions [first, first + count) to `to`, as many whole runs at a time as it can.
  void pack(int64_t first, int64_t count, char* to) const {
    const int outer = shape.size() - 2;
    for (int64_t done = 0; done < count;) {
      const int64_t position = first + done;
      const int64_t length = std::min(run() - position % run(), count - done);
      int64_t rows = 1;
      if (length == run() && outer >= 0) {
        rows = std::min((count - done) / run(), shape[outer] - position / run() % shape[outer]);
      }
      copy_matrix(at(position), {outer >= 0 ? strides[outer] : 0, strides.back()},
                  to + done * item_size, {length, 1}, rows, length, item_size);
      done += rows * length;
    }
  }
};

Source stretch(const View<const void>& input, const Dims& shape) {
  Source source = {static_cast<const char*>(input.data), size_of(input.dtype), shape,
                   broadcast_strides(input.shape, input.strides, shape), 0};
  coalesce(source.shape, {&source.strides});
  source.period = source.shape.product(source.strides[0] == 0 ? 1 : 0);
  return source;
}

// Reading a transposed input by runs would use one element of each cache line, and come back later
// for the rest.
Source source_of(const Context& context, const View<const void>& input, const Dims& shape,
                 int parts) {
  Source source = stretch(input, shape);
  const auto near = [&](int64_t stride) {
    return stride != 0 && std::abs(stride) * source.item_size < kCacheLine;
  };
  if (source.strides.back() == 0 || near(source.strides.back()) || source.period <= kBufferItems ||
      std::ranges::none_of(source.strides, near)) {
    return source;
  }
  const int64_t band_runs = std::max(kCacheLine / source.item_size, kBufferItems / source.run());
  const int64_t longest_share = shape.product() / parts + 2 * kBufferItems;
  source.band_items = std::min(2 * band_runs * source.run(), longest_share);
  // A band is transposed by vectors only if its runs start at neighbouring elements.
  const int64_t pitch = source.strides[source.shape.size() - 2];
  const bool densest = near(pitch) && (pitch == 1 || std::ranges::count(source.strides, 1) == 0);
  const bool few_runs = longest_share < kFewestRuns * source.run();
  if (!densest || few_runs || input.size() < shape.product()) {
    return stretch(context.contiguous(input), shape);
  }
  source.bands = context.scratch<char>(parts * source.band_items * source.item_size);
  return source;
}

// One thread's window on a source.
class Reader {
 public:
  const void* read(const Source& source, const Tile& tile, const Range& share) {
    if (source.strides.back() == 1 &&
        (source.shape.size() == 1 || tile.first % source.run() + tile.count <= source.run())) {
      return source.at(tile.first);
    }
    if (source.bands != nullptr) {
      char* band = source.bands + share.part * source.band_items * source.item_size;
      if (tile.first + tile.count > first_ + count_) {
        first_ = tile.first;
        count_ = share.end - first_;
        if (count_ > source.band_items) count_ = source.band_items - first_ % source.run();
        source.pack(first_, count_, band);
      }
      return band + (tile.first - first_) * source.item_size;
    }
    const int64_t phase = source.period == 1 ? 0 : tile.first % source.period;
    if (phase != first_ || tile.count > count_) {
      first_ = phase;
      count_ = tile.count;
      source.pack(tile.first, count_, buffer_);
    }
    return buffer_;
  }

  // The tile's first element, kRepeatedItems times.
  const void* repeat(const Source& source, const Tile& tile) {
    if (source.period > 1 || count_ == 0) {
      count_ = kRepeatedItems;
      visit_size(source.item_size, [&]<class T>(T item) {
        std::memcpy(&item, source.at(tile.first), sizeof(T));
        std::fill_n(reinterpret_cast<T*>(buffer_), kRepeatedItems, item);
      });
    }
    return buffer_;
  }

 private:
  // The positions that the band or the buffer holds.
  int64_t first_ = 0;
  int64_t count_ = 0;
  alignas(kCacheLine) char buffer_[kBufferItems * sizeof(uint64_t)];
};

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
      tile.inputs[i] =
          masked ? readers[i].repeat(source, tile) : readers[i].read(source, tile, share);
    }
    body(tile);
  }
}

// Has `body` write `tile` in pieces that start on cache lines, so that the writer's loads need not
// wait for stores that they straddle.
void write_in_pieces(Tile tile, std::initializer_list<View<const void>> inputs, int64_t item_size,
                     ResultWriter& writer, FunctionRef<void(const Tile&)> body) {
  const int64_t most = kStreamedPiece / item_size;
  for (const int64_t end = tile.first + tile.count; tile.first < end; tile.first += tile.count) {
    tile.count = std::min(most - (tile.first & (most - 1)), end - tile.first);
    tile.out = writer.next(tile.count * item_size);
    body(tile);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t bytes = (tile.count & tile.masks[i]) * size_of(inputs.begin()[i].dtype);
      tile.inputs[i] = static_cast<const char*>(tile.inputs[i]) + bytes;
    }
  }
}

}  // namespace

void for_each_tile(const Context& context, const View<void>& out,
                   std::initializer_list<View<const void>> inputs, Repeats repeats,
                   FunctionRef<void(const Tile&)> body) {
  const int64_t size = out.size();
  if (size == 0) return;
  const int64_t item_size = size_of(out.dtype);
  const int64_t blocks = ceil_div(size, kBlockItems);
  const bool streams = size * item_size >= kStreamedBytes;
  const auto share_out = [&](Grid grid, const auto& run_share) {
    context.parallel_for(blocks, kBlocksPerThread, [&](Range range) {
      const Range share = {range.begin > 0 ? grid.cut(range.begin * kBlockItems) : 0,
                           range.end < blocks ? grid.cut(range.end * kBlockItems) : size,
                           range.part};
      ResultWriter writer(static_cast<char*>(out.data) + share.begin * item_size, streams);
      run_share(share, [&](Tile& tile) {
        if (streams) return write_in_pieces(tile, inputs, item_size, writer, body);
        tile.out = writer.next(tile.count * item_size);
        body(tile);
      });
    });
  };

  if (std::ranges::all_of(inputs, [&](auto& x) { return x.size() == size && x.contiguous(); })) {
    return share_out({size, streams}, [&](const Range& share, const auto& write) {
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
                         [&](auto& x) { return source_of(context, x, out.shape, parts); });
  // Every run is a product of trailing extents, so the shortest divides the others.
  const std::span<const Source> used(sources, inputs.size());
  const Grid grid = {std::ranges::min_element(used, {}, &Source::run)->run(), streams};
  share_out(grid, [&](const Range& share, const auto& write) {
    walk(used, grid, share, repeats, write);
  });
}

}  // namespace oploom::kernels
