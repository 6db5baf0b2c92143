#include "kernels/common/row_gather.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/row_gather.cc"
#include <hwy/foreach_target.h>

#include "kernels/common/streaming-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
constexpr auto kVectorBytes = static_cast<int64_t>(hn::MaxLanes(Bytes()));

// How far ahead of the copy the table is fetched, and how much of a long row's start.
constexpr int64_t kRowsAhead = 16;
constexpr int64_t kPrefetchedBytes = 512;

// A table this small is soon in cache, and not worth fetching.
constexpr int64_t kCachedTableBytes = 256 << 10;

// Moves a row of kPiece to 2 * kPiece bytes as two pieces, which may overlap, with no loop.
template <int64_t kPiece>
struct ShortRow {
  template <class Load>
  static HWY_INLINE void write(uint8_t* to, int64_t bytes, const Load& load) {
    const hn::CappedTag<uint8_t, kPiece> d;
    constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(d));
#pragma GCC unroll 2
    for (const int64_t piece : {int64_t{0}, bytes - kPiece}) {
#pragma GCC unroll 8
      for (int64_t at = 0; at < kPiece; at += kStep)
        hn::StoreU(load(d, piece + at), d, to + piece + at);
    }
  }
  static HWY_INLINE void copy(const uint8_t* from, uint8_t* to, int64_t bytes) {
    write(to, bytes, [from](auto d, int64_t at) HWY_ATTR { return hn::LoadU(d, from + at); });
  }
  static HWY_INLINE void zero(uint8_t* to, int64_t bytes) {
    write(to, bytes, [](auto d, int64_t /*at*/) HWY_ATTR { return hn::Zero(d); });
  }
  static HWY_INLINE void fetch(const uint8_t* table, int64_t offset, int64_t bytes) {
    prefetch_lines(table, offset, kPiece);
    if (2 * kPiece >= kCacheLine) prefetch(table, offset + bytes - kPiece, kPiece);
  }
};

// Moves a row of kBytes in one piece.
template <int64_t kBytes>
struct ExactRow {
  static HWY_INLINE void copy(const uint8_t* from, uint8_t* to, int64_t /*bytes*/) {
    std::memcpy(to, from, kBytes);
  }
  static HWY_INLINE void zero(uint8_t* to, int64_t /*bytes*/) { std::memset(to, 0, kBytes); }
  static HWY_INLINE void fetch(const uint8_t* table, int64_t offset, int64_t /*bytes*/) {
    prefetch_lines(table, offset, 1);
  }
};

// Moves a row of at least one vector, with aligned stores for all but its two ends.
struct LongRow {
  template <class Load>
  static HWY_INLINE void write(uint8_t* to, int64_t bytes, const Load& load) {
    const Bytes d;
    int64_t at = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kVectorBytes);
    if (at != 0) hn::StoreU(load(0), d, to);
#pragma GCC unroll 4
    for (; at + kVectorBytes <= bytes; at += kVectorBytes) hn::Store(load(at), d, to + at);
    if (at != bytes) hn::StoreU(load(bytes - kVectorBytes), d, to + bytes - kVectorBytes);
  }
  static HWY_INLINE void copy(const uint8_t* from, uint8_t* to, int64_t bytes) {
    write(to, bytes, [from](int64_t at) HWY_ATTR { return hn::LoadU(Bytes(), from + at); });
  }
  static HWY_INLINE void zero(uint8_t* to, int64_t bytes) {
    write(to, bytes, [](int64_t /*at*/) HWY_ATTR { return hn::Zero(Bytes()); });
  }
  static HWY_INLINE void fetch(const uint8_t* table, int64_t offset, int64_t bytes) {
    prefetch(table, offset, std::min(bytes, kPrefetchedBytes));
  }
};

// Moves a row of at least one cache line past the caches.
struct StreamedRow : LongRow {
  static HWY_INLINE void copy(const uint8_t* from, uint8_t* to, int64_t bytes) {
    stream_copy(from, to, bytes);
  }
  static HWY_INLINE void zero(uint8_t* to, int64_t bytes) { stream_zeros(to, bytes); }
};

// `ids` are those of the part.
template <class Row, class I>
HWY_FLATTEN void gather_with(const Rows& table, const I* ids, const MutableRows& out, int64_t skip,
                             Range part) {
  const auto* from = static_cast<const uint8_t*>(table.data);
  const int64_t stride = table.stride * size_of(table.dtype);
  const int64_t bytes = table.row_bytes();
  uint8_t* to = static_cast<uint8_t*>(out.data) + part.begin * bytes;
  const int64_t count = part.end - part.begin;
  const int64_t ahead = bytes > kPrefetchedBytes ? kRowsAhead / 4 : kRowsAhead;
  const auto move = [&](int64_t id) HWY_ATTR {
    if (HWY_UNLIKELY(id < 0 || id == skip)) {
      Row::zero(to, bytes);
    } else {
      Row::copy(from + id * stride, to, bytes);
    }
    to += bytes;
  };
  int64_t i = 0;
  const int64_t fetching = table.count * std::abs(stride) > kCachedTableBytes ? count - ahead : 0;
#pragma GCC unroll 2
  for (; i < fetching; ++i) {
    Row::fetch(from, ids[i + ahead] * stride, bytes);
    move(ids[i]);
  }
#pragma GCC unroll 4
  for (; i < count; ++i) move(ids[i]);
}

bool fills_lines(const MutableRows& out) {
  return (reinterpret_cast<uintptr_t>(out.data) | out.row_bytes()) % kCacheLine == 0;
}

// Streaming pays only if the lines that are written in the ordinary way, at a row's ends, are few.
bool streams(const MutableRows& out) {
  const int64_t bytes = out.row_bytes();
  return out.count * bytes >= kStreamedBytes && (fills_lines(out) || bytes >= 8 * kCacheLine);
}

template <class I>
void gather_ids(const Rows& table, const I* ids, const MutableRows& out, int64_t skip, Range part) {
  const int64_t bytes = table.row_bytes();
  if (bytes == 4) return gather_with<ExactRow<4>>(table, ids, out, skip, part);
  if (bytes == 8) return gather_with<ExactRow<8>>(table, ids, out, skip, part);
  if (bytes == 16) return gather_with<ExactRow<16>>(table, ids, out, skip, part);
  if (bytes <= 2) return gather_with<ShortRow<1>>(table, ids, out, skip, part);
  if (bytes < 4) return gather_with<ShortRow<2>>(table, ids, out, skip, part);
  if (bytes <= 8) return gather_with<ShortRow<4>>(table, ids, out, skip, part);
  if (bytes <= 16) return gather_with<ShortRow<8>>(table, ids, out, skip, part);
  if (bytes <= 32) return gather_with<ShortRow<16>>(table, ids, out, skip, part);
  if (streams(out)) {
    gather_with<StreamedRow>(table, ids, out, skip, part);
    return hwy::FlushStream();
  }
  if (bytes <= 64) return gather_with<ShortRow<32>>(table, ids, out, skip, part);
  if (bytes <= 128) return gather_with<ShortRow<64>>(table, ids, out, skip, part);
  if (bytes <= 256) return gather_with<ShortRow<128>>(table, ids, out, skip, part);
  gather_with<LongRow>(table, ids, out, skip, part);
}

// The first of `ids` is for row `first_row`.
void gather_part(const Rows& table, IndexSpan ids, const MutableRows& out, int64_t skip, Range part,
                 int64_t first_row) {
  ids.visit([&](const auto* all)
                HWY_ATTR { gather_ids(table, all + (part.begin - first_row), out, skip, part); });
}

void zero_part(const int64_t* kept, int64_t count, const MutableRows& out, Range part) {
  const int64_t bytes = out.row_bytes();
  const bool large = out.count * bytes >= kStreamedBytes;
  // Stepping over a short row costs more than clearing it, the more so if its ends split lines.
  if (bytes <= (large && !fills_lines(out) ? 3 : 1) * kCacheLine) count = 0;
  const int64_t* next = std::lower_bound(kept, kept + count, part.begin);
  for (int64_t row = part.begin; row < part.end; ++next) {
    const int64_t stop = next == kept + count ? part.end : std::min(*next, part.end);
    uint8_t* gap = static_cast<uint8_t*>(out.data) + row * bytes;
    const int64_t gap_bytes = (stop - row) * bytes;
    if (large && gap_bytes >= 4 * kCacheLine) {
      stream_zeros(gap, gap_bytes);
    } else if (gap_bytes > 0) {
      std::memset(gap, 0, gap_bytes);
    }
    if (stop == part.end) break;
    row = stop + 1;
  }
  if (large) hwy::FlushStream();
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(gather_part);
HWY_EXPORT(zero_part);

int64_t grain_of(const MutableRows& out) {
  return kRowGrainBytes / std::max(out.row_bytes(), kCacheLine / 2);
}

}  // namespace

void gather_rows(const Context& context, const Rows& first, IndexSpan ids, const MutableRows& out,
                 int64_t skip, const Tables& tables) {
  if (out.width == 0 || out.count == 0) return;
  const int64_t each = std::min(tables.rows_each, out.count);
  context.parallel_for(out.count, grain_of(out), [&](Range part) {
    Rows table = first;
    for (int64_t number = part.begin / each; number * each < part.end; ++number) {
      table.data = first.at(0, number * tables.pitch);
      const Range own = {std::max(part.begin, number * each),
                         std::min(part.end, (number + 1) * each), part.part};
      HWY_DYNAMIC_DISPATCH(gather_part)(table, ids, out, skip, own,
                                        tables.share_ids ? number * each : 0);
    }
  });
}

void zero_other_rows(const Context& context, const int64_t* kept, int64_t count,
                     const MutableRows& out) {
  if (out.width == 0 || count == out.count) return;
  context.parallel_for(out.count, kRowGrainBytes / out.row_bytes(), [&](Range part) {
    HWY_DYNAMIC_DISPATCH(zero_part)(kept, count, out, part);
  });
}

}  // namespace oploom::kernels
#endif
