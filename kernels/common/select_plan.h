// How `select` goes about a selection, and the scratch memory that it carves up to do so.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "kernels/common/prefetch.h"
#include "kernels/common/select.h"

namespace oploom::kernels {

// Key arrays are padded by this many, so that a whole vector can be read or written at their end.
inline constexpr int64_t kKeyPadding = 16;

// Lays buffers out one after another, and gives their offsets in bytes.
class ScratchLayout {
 public:
  int64_t add(int64_t count, int64_t item_size) {
    const int64_t offset = bytes_;
    bytes_ += round_up(count * item_size, 64);
    return offset;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

inline int64_t key_size(DType dtype) { return std::max<int64_t>(size_of(dtype), 4); }

// The spare cache line keeps rows whose length is a power of two in different cache sets.
inline int64_t staging_pitch(int64_t length, int64_t item_size) {
  return round_up(length, 64) + kCacheLine / item_size;
}

// A line at a time, with vectors along it.
struct RowPlan {
  static constexpr int64_t kLongestBlock = 1024;

  // The most candidates that can arrive once there are enough to be crowded.
  static constexpr int64_t kOverflow = 128;

  // Most stores go to the first few candidates, and would be slow if they straddled two pages.
  static constexpr int64_t kCandidateAlignment = 1024;

  explicit RowPlan(const Selection& s) {
    const int64_t key = key_size(s.dtype);
    groups = round_up(2 * s.k, 16);
    sort_all = s.length <= groups || s.length > kLongestFilteredLine;
    sparse = s.length >= 16 * s.k;
    crowded = 3 * s.k + 40;
    if (!sort_all && s.length >= 192 * s.k) {
      // Balances the work on the blocks' maxima against reading about k blocks again.
      const int64_t per_result = s.length / s.k;
      const auto balanced = static_cast<int64_t>(4 * std::sqrt(static_cast<float>(per_result)));
      block = std::min(round_up(balanced, 64), kLongestBlock);
    }
    const int64_t blocks = block > 0 ? s.length / block : 0;
    const int64_t most = sort_all ? s.length : std::min(s.length, crowded + kOverflow);
    keys = layout.add((most + kKeyPadding) * key + kCandidateAlignment, 1);
    packed = layout.add(most + kKeyPadding, s.k == s.length ? 8 : 16);
    places = layout.add(sort_all ? 0 : (most + kKeyPadding) * key + kCandidateAlignment, 1);
    group_maxima = layout.add(sort_all ? 0 : groups + kKeyPadding, key);
    block_maxima = layout.add(blocks, 64);

    stage_input = s.input.column != 1 && s.length > 1;
    stage_output = s.output.column != 1 && s.k > 1;
    const bool interleaved = stage_output || std::abs(s.input.row) < std::abs(s.input.column);
    // Nothing is read while a row is ranked, so the next one is asked for during the scans.
    const bool prefetches = !stage_input && s.lines > 1 && s.length <= (block > 0 ? 4096 : 32768);
    prefetch_distance = prefetches ? s.input.row * size_of(s.dtype) : 0;
    collecting_distance = block > 0 ? 0 : prefetch_distance;
    batch = interleaved ? std::min(s.lines, kLinesAtOnce) : 1;
    input_pitch = staging_pitch(s.length, size_of(s.dtype));
    output_pitch = staging_pitch(s.k, size_of(s.dtype));
    input = layout.add(stage_input ? batch * input_pitch : 0, size_of(s.dtype));
    values = layout.add(stage_output ? batch * output_pitch : 0, size_of(s.dtype));
    indices = layout.add(stage_output ? batch * output_pitch : 0, 8);
  }

  bool sort_all;      // Whether k is too large a share of the line for filtering to pay.
  bool sparse;        // Whether few elements will reach the threshold.
  int64_t groups;     // How many maxima the first threshold is chosen from.
  int64_t block = 0;  // Elements that one vector of maxima stands for; 0 if none is skipped.
  int64_t crowded;    // How many candidates call for a higher threshold.
  bool stage_input, stage_output;
  int64_t batch;                // Lines staged at once.
  int64_t prefetch_distance;    // In bytes; 0 for none.
  int64_t collecting_distance;  // The same, where no pass over blocks has asked already.
  int64_t input_pitch, output_pitch;

  ScratchLayout layout;
  int64_t keys, packed, places, group_maxima, block_maxima, input, values, indices;
};

// Elements [begin, end) of `lines` lines, which lie side by side in rows `pitch` apart.
template <class Bits>
struct LaneRows {
  const Bits* data;
  int64_t pitch;
  int64_t lines;
  int64_t begin;
  int64_t end;

  // Unless it is null, a like part of the matrix at `upcoming` is prefetched as they are read.
  const Bits* upcoming;
  int64_t upcoming_pitch;

  [[gnu::always_inline]] void prefetch(int64_t element, int64_t line, int64_t count) const {
    if (upcoming == nullptr) return;
    prefetch_lines(upcoming, (element * upcoming_pitch + line) * sizeof(Bits),
                   count * sizeof(Bits));
  }

  [[gnu::always_inline]] void prefetch_rows(int64_t element, int64_t count) const {
    if (upcoming_pitch == lines) return prefetch(element, 0, count * lines);
    for (int64_t i = element; i < element + count; ++i) prefetch(i, 0, lines);
  }
};

// A line a lane, for short lines and for lines that lie side by side.
struct LanePlan {
  static constexpr int64_t kStagedLines = 64;
  static constexpr int64_t kMostStagedLines = 256;
  static constexpr int64_t kWidestStrip = 1024;
  static constexpr int64_t kStagedDepth = 32;

  // Whether this beats RowPlan with vectors of `lanes` keys. More lanes or lines never turn it off.
  static bool suits(const Selection& s, int64_t lanes) {
    if (s.lines < 4 || s.k > 64 || s.length > kLongestFilteredLine) return false;
    const int64_t filled = std::min(s.lines, lanes);
    // RowPlan has a shortcut for the best one.
    const int64_t longest = filled * (s.k == 1 ? 8 : s.k <= 4 ? 20 : 11);
    if (s.length <= longest && s.k <= std::min<int64_t>(2 * filled + 8, 32)) return true;
    return s.input.row == 1 && (2 * s.k <= filled || s.length * s.k <= 128 * filled);
  }

  // The same for select_tagged-inl.h, which is tried first. Longer lines would often be left in doubt,
  // and shorter ones of wide elements do not repay looking their values up.
  static bool suits_tags(const Selection& s, int64_t lanes) {
    const int64_t filled = std::min(s.lines, lanes);
    const int64_t size = size_of(s.dtype);
    // The best one or two have a plan of their own, but for long columns of bytes.
    if (s.k < 3 && (size > 1 || s.input.row != 1)) return false;
    if (s.lines < 4 || s.k > (filled >= 8 ? 64 : 4 * filled)) return false;
    if (s.length < (size <= 2 ? 8 : size == 4 ? 20 : 12)) return false;
    // Lines that lie side by side need no transposing here.
    if (s.input.row == 1 && s.length <= 3000 * std::min<int64_t>(filled, 8) / (s.k + 16))
      return true;
    return s.length <= std::min<int64_t>(filled * (size <= 2 ? 64 : 32), 384);
  }

  // How many rows of side-by-side lines are read together. The hardware follows only a few long ones.
  static int64_t rows_together(int64_t pitch) {
    return pitch <= kMostStagedLines ? kStagedDepth : 8;
  }

  // Whether a strip of `lines` such lines gains by asking for the next rows while it reads these.
  static bool fetches_ahead(const Selection& s, int64_t lines) {
    return lines * size_of(s.dtype) <= 2048 &&
           (s.length >= 4 * rows_together(s.input.column) || lines == s.input.column);
  }

  explicit LanePlan(const Selection& s) {
    const int64_t key = key_size(s.dtype);
    // Wide strips make long reads, while the best so far must stay in the first-level cache.
    const int64_t widest =
        std::clamp<int64_t>(8192 / (s.k * key) / 64 * 64, kStagedLines, kWidestStrip);
    // Very short lines are staged in greater numbers, to repay the calls.
    const int64_t staged = s.length <= 8 ? kMostStagedLines : kStagedLines;
    strip = std::min(s.input.row == 1 ? widest : staged, round_up(s.lines, 16));
    depth = s.length <= 2 * kStagedDepth ? s.length : kStagedDepth;
    written = std::min(strip, s.k <= 4 ? kMostStagedLines : 32);
    keys = layout.add(strip * (s.k + 1), key);
    places = layout.add(strip * s.k, key);
    tile = layout.add(s.input.row == 1 ? 0 : strip * depth, size_of(s.dtype));
    values = layout.add(written * s.k, size_of(s.dtype));
    indices = layout.add(written * s.k, 8);
  }

  int64_t strip;    // Lines in progress at once.
  int64_t depth;    // Elements of each that are staged at once.
  int64_t written;  // Lines whose results are staged at once.

  ScratchLayout layout;
  int64_t keys, places, tile, values, indices;
};

// Whether select_leaders.h beats the plans here, with vectors of `lanes` elements.
inline bool suits_leaders(const Selection& s, int64_t lanes) {
  const int64_t size = size_of(s.dtype);
  // Places are kept in lanes as wide as the elements.
  if (s.k > 2 || s.lines < 4 || s.length >> (8 * std::min<int64_t>(size, 4) - 1) != 0) return false;
  if (s.input.row == 1) return true;
  if (s.lines < lanes) return s.length <= 8 * s.k * s.lines;
  if (s.input.column == 1) return s.length <= (size == 8 ? 80 : 127);
  // The other plans have to copy these lines first. Any others, this has to transpose as well.
  return s.length <=
         (s.input.column == 2 || std::abs(s.input.row) < std::abs(s.input.column) ? 256 : 48);
}

// A round for each of the k, for a few out of lines that are neither short nor long. `bytes` is the
// size of a vector.
struct RoundPlan {
  // In elements, with vectors of `lanes` of them.
  static constexpr int64_t block_of(int64_t lanes) { return std::min<int64_t>(4 * lanes, 64); }

  // Whether this beats the other plans on contiguous lines. More lines never turn it off.
  static bool suits_rows(const Selection& s, int64_t bytes) {
    const int64_t size = size_of(s.dtype);
    if (size == 1 || s.lines * size < bytes || s.k > 32) return false;
    const int64_t shortest = s.k == 1 ? 0 : bytes * (50 + 7 * s.k) / 40;
    const int64_t most_bytes = s.k == 1 || bytes > 32 ? 4096 : 8192;
    return s.length * size <= most_bytes && s.length >= shortest &&
           s.length >= block_of(bytes / size);
  }

  // Lines that lie side by side are best left so.
  static bool suits(const Selection& s, int64_t bytes) {
    return suits_rows(s, bytes) &&
           (std::abs(s.input.row) >= std::abs(s.input.column) ||
            !(LanePlan::suits(s, bytes / key_size(s.dtype)) || LanePlan::suits_tags(s, bytes / 4)));
  }

  RoundPlan(const Selection& s, int64_t bytes) {
    const int64_t size = size_of(s.dtype);
    const int64_t lanes = bytes / size;
    const int64_t blocks = ceil_div(s.length, block_of(lanes));
    keys = layout.add(blocks * block_of(lanes), bytes);
    lane_maxima = layout.add(blocks * lanes, bytes);
    maxima = layout.add(blocks, bytes);
    const bool staged = s.input.column != 1;
    batch = staged ? std::min(std::max(kLinesAtOnce, lanes), s.lines / lanes * lanes) : lanes;
    tile_pitch = staged ? staging_pitch(s.length, size) : 0;
    tile = layout.add(batch * tile_pitch, size);
  }

  int64_t batch;       // Lines taken at once: whole vectors of them.
  int64_t tile_pitch;  // Of the copies of strided lines; 0 if there are none.

  ScratchLayout layout;
  int64_t keys, lane_maxima, maxima, tile;
};

}  // namespace oploom::kernels
