#include "kernels/embedding_dense_grad/tally.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>

#include "kernels/common/list_within.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/segment_reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/embedding_dense_grad/tally.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::embedding_dense_grad::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

// Between threads' sums, or their prefetchers would take each other's lines.
constexpr int64_t kWordsApart = 256;

constexpr int64_t kIdsPerThread = 4096;
constexpr int64_t kBandedBytes = 256 << 10;
constexpr int64_t kBlockCells = 64;
constexpr int64_t kBlocksPerThread = 256;

// Rows that take this many terms on average are summed with room for whole vectors. Otherwise the last
// two may overlap, which makes a row that was just written slower to read.
constexpr int64_t kCrowded = 8;

// A row as kVectors vectors, of which the last has kLastLanes and ends where the row does.
template <class D, int kVectors, int64_t kLastLanes = hn::MaxLanes(D())>
struct Row {
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int64_t kFront = (kVectors - 1) * kLanes;
  static constexpr int64_t kPadded = kFront + kLastLanes;
  // Whether it suits one width only.
  static constexpr bool kExact = kVectors == 1 || kLastLanes == 1;

  // Each of `from` and `to` is as wide as the row, or kPadded.
  template <bool kAdd, class T>
  static HWY_INLINE void move(const T* from, int64_t from_width, hn::TFromD<D>* to,
                              int64_t to_width) {
    const auto result = [&](auto d, int64_t source, int64_t target) HWY_ATTR {
      const auto term = simd::load_widened(d, from + source);
      return kAdd ? hn::Add(hn::LoadU(d, to + target), term) : term;
    };
    const hn::CappedTag<hn::TFromD<D>, kLastLanes> d_last;
    const int64_t last_at = kExact ? kFront : to_width - kLastLanes;
    const auto last = result(d_last, kExact ? kFront : from_width - kLastLanes, last_at);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kFront; i += kLanes) hn::StoreU(result(D(), i, i), D(), to + i);
    hn::StoreU(last, d_last, to + last_at);
  }
};

// Calls `body` with the Row of the widest vectors that fit in `width`.
template <class D, int kVectors = 1, class Body>
HWY_INLINE auto visit_row(int64_t width, const Body& body) {
  using A = hn::TFromD<D>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  constexpr int64_t kWidest = kLanes == HWY_LANES(A) ? kWidestTally / sizeof(A) : 2 * kLanes - 1;
  if constexpr (kVectors == 1 && kLanes > 1) {
    if (width < kLanes) return visit_row<hn::CappedTag<A, kLanes / 2>>(width, body);
  }
  if constexpr (kVectors * kLanes < kWidest) {
    if (width > kVectors * kLanes) return visit_row<D, kVectors + 1>(width, body);
  }
  if constexpr (kVectors > 1 && kVectors <= 4) {
    using Half = Row<D, kVectors, kLanes / 2>;
    using Quarter = Row<D, kVectors, std::max<int64_t>(kLanes / 4, 1)>;
    if (width <= Half::kPadded) return width <= Quarter::kPadded ? body(Quarter()) : body(Half());
  }
  return body(Row<D, kVectors>());
}

// One chunk's sums of some rows. A row that has taken kSegmentChunk terms is set aside and starts afresh.
template <class A>
class Tally {
 public:
  // It leaves its sums in their part of `table` if there is one.
  Tally(const Context& context, Range rows, int64_t width, int64_t pitch, int64_t ids, A* table)
      : origin_(rows.begin),
        height_(rows.end - rows.begin),
        width_(width),
        pitch_(pitch),
        sums_(table != nullptr ? table + origin_ * width
                               : context.scratch<A>(height_ * width + kWordsApart)),
        running_(pitch_ == width ? sums_ : context.scratch<A>(height_ * pitch_ + kWordsApart)),
        terms_(context.scratch<uint8_t>(height_ + kWordsApart)),
        aside_(context.scratch<A>(ids / kSegmentChunk * pitch_)),
        aside_ids_(context.scratch<int64_t>(ids / kSegmentChunk)) {}

  // Ids [first, last), of which only some name its rows unless it has `all`.
  template <class T, class I>
  void add(const I* ids, const Rows& source, int64_t first, int64_t last, bool all) const {
    std::fill_n(running_, height_ * pitch_, A{0});
    std::fill_n(terms_, height_, 0);
    visit_row<D>(width_, [&]<class R>(R) HWY_ATTR {
      take_back(add_rows<R, T>(ids, source, first, last, all));
      for (int64_t i = 0; running_ != sums_ && i < height_; ++i)
        R::template move<false>(running_ + i * pitch_, pitch_, sums_ + i * width_, width_);
    });
  }

  const A* sums() const { return sums_; }

 private:
  using D = hn::ScalableTag<A>;
  static_assert(kSegmentChunk == UINT8_MAX + 1);

  // Returns how many pieces it set aside.
  template <class R, class T, class I>
  HWY_NOINLINE int64_t add_rows(const I* ids, const Rows source, int64_t first, int64_t last,
                                bool all) const {
    const Tally own = *this;  // A store of a byte could seem to change the members.
    const int64_t pitch = R::kExact ? R::kPadded : own.pitch_;
    int64_t pieces = 0;
    const auto take = [&](int64_t i) HWY_ATTR __attribute__((always_inline)) {
      const int64_t id = ids[i] - own.origin_;
      R::template move<true>(static_cast<const T*>(source.data) + i * source.stride, own.width_,
                             own.running_ + id * pitch, pitch);
      if (HWY_UNLIKELY(++own.terms_[id] == 0)) set_aside(id, pieces++);
    };
    for (; all && first < last; ++first) take(first);
    for (const Range rows = {origin_, origin_ + height_, 0}; first < last; first += kMostListed) {
      int16_t room[kMostListed];
      const int64_t count = std::min(kMostListed, last - first);
      for (const int64_t i : list_within(ids + first, count, rows, room)) take(first + i);
    }
    return pieces;
  }

  HWY_NOINLINE void set_aside(int64_t id, int64_t piece) const {
    std::copy_n(running_ + id * pitch_, pitch_, aside_ + piece * pitch_);
    std::fill_n(running_ + id * pitch_, pitch_, A{0});
    aside_ids_[piece] = id;
  }

  // Adds each row's pieces from first to last, which gives the bits of a sparse gradient. The last
  // changes places with the first, and waits there for the others.
  HWY_NOINLINE void take_back(int64_t count) const {
    const auto piece = [&](int64_t i) { return aside_ + i * pitch_; };
    const auto row = [&](int64_t i) { return running_ + aside_ids_[i] * pitch_; };
    const auto add_piece = [&](int64_t i) {
      std::transform(row(i), row(i) + pitch_, piece(i), row(i), std::plus());
    };
    for (int64_t i = 0; i < count; ++i) terms_[aside_ids_[i]] = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (std::exchange(terms_[aside_ids_[i]], 1) == 0) {
        std::swap_ranges(piece(i), piece(i + 1), row(i));
      } else {
        add_piece(i);
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      if (std::exchange(terms_[aside_ids_[i]], 0) == 1) add_piece(i);
    }
  }

  int64_t origin_;
  int64_t height_;
  int64_t width_;
  int64_t pitch_;  // Of the running sums and the pieces.
  A* sums_;
  A* running_;
  uint8_t* terms_;
  A* aside_;
  int64_t* aside_ids_;
};

template <class T>
void tally_as(const Context& context, IndexSpan ids, const Rows& source, const MutableRows& table,
              int64_t chunks) {
  using A = Widened<T>;
  const int64_t cells = table.count * table.width;
  A* first_sums =
      kIsHalf<T> ? context.scratch<A>(cells + kWordsApart) : static_cast<A*>(table.data);
  // One large chunk is shared among threads by bands of rows, which changes no sum. A lone thread
  // then runs their loop too, as the other might keep another NaN.
  const bool banded =
      chunks == 1 && ids.size() >= 2 * kIdsPerThread &&
      (cells * int64_t{sizeof(A)} >= kBandedBytes || ids.size() >= 8 * kIdsPerThread);
  const int64_t bands = banded ? context.parts(ids.size(), kIdsPerThread) : 1;
  const int64_t chunk_ids = ceil_div(ids.size(), chunks);
  const int64_t pitch = visit_row<hn::ScalableTag<A>>(table.width, [&]<class R>(R) HWY_ATTR {
    return chunk_ids >= kCrowded * table.count ? R::kPadded : table.width;
  });
  auto* tallies = context.scratch<Tally<A>>(chunks * bands);
  for (int64_t i = 0; i < chunks * bands; ++i) {
    const int64_t band = i % bands;
    const Range rows = {table.count * band / bands, table.count * (band + 1) / bands, 0};
    std::construct_at(tallies + i, context, rows, table.width, pitch, chunk_ids,
                      i < bands ? first_sums : nullptr);
  }
  context.parallel_for(chunks * bands, 1, [&](Range range) HWY_ATTR {
    for (int64_t i = range.begin; i < range.end; ++i) {
      const int64_t chunk = i / bands;
      ids.visit([&](const auto* data) HWY_ATTR {
        tallies[i].template add<T>(data, source, ids.size() * chunk / chunks,
                                   ids.size() * (chunk + 1) / chunks, !banded);
      });
    }
  });
  if (chunks == 1 && !kIsHalf<T>) return;
  // Threads share whole blocks, since the loop for a last few cells may keep another NaN.
  const int64_t blocks = ceil_div(cells, kBlockCells);
  context.parallel_for(
      blocks, chunks * bands == 1 ? blocks : kBlocksPerThread, [&](Range range) HWY_ATTR {
        const hn::ScalableTag<A> d;
        const int64_t first = range.begin * kBlockCells;
        const int64_t last = std::min(range.end * kBlockCells, cells);
        simd::for_each_vector(d, last - first, [&](int64_t i, auto count) HWY_ATTR {
          auto total = hn::Zero(d);
          for (int64_t chunk = 0; chunk < chunks; ++chunk) {
            total = hn::Add(total, simd::load_widened(d, tallies[chunk].sums() + first + i, count));
          }
          simd::store_narrowed(d, total, static_cast<T*>(table.data) + first + i, count);
        });
      });
}

void tally_chunks(const Context& context, IndexSpan ids, const Rows& source,
                  const MutableRows& table, int64_t chunks) {
  visit_float(table.dtype, [&]<class T>(T) { tally_as<T>(context, ids, source, table, chunks); });
}

}  // namespace
}  // namespace oploom::kernels::embedding_dense_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::embedding_dense_grad {
namespace {

HWY_EXPORT(tally_chunks);

constexpr int64_t kCachedBytes = 1 << 20;

// A further chunk must repay its table.
constexpr int64_t kIdsPerRow = 2;
constexpr int64_t kIdsPerChunk = 4096;
constexpr int64_t kMostChunks = 16;

}  // namespace

bool suits_tally(int64_t ids, const MutableRows& table) {
  const DType widened = widened_dtype(table.dtype);
  const int64_t bytes = table.width * size_of(widened);
  if (bytes == 0 || bytes > kWidestTally) return false;
  // All the sums must be cleared, and rounded if they are not the result itself.
  const int64_t repaid = widened == table.dtype ? kCachedBytes + 256 * ids : 48 * ids;
  return table.count * bytes <= std::min(repaid, (bytes <= 2 * kCacheLine ? 20 : 1) * kCachedBytes);
}

void tally(const Context& context, IndexSpan ids, const Rows& source, int64_t padding,
           const MutableRows& table) {
  const auto worth = [&](int64_t ids_per_row) {
    return ids.size() / std::max(kIdsPerChunk, ids_per_row * table.count);
  };
  // More than two may outnumber the threads, so they must be nearly free.
  const auto chunks = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(worth(16 * kIdsPerRow), worth(kIdsPerRow) >= 2 ? 2 : 1, kMostChunks)));
  HWY_DYNAMIC_DISPATCH(tally_chunks)(context, ids, source, table, chunks);
  if (padding >= 0) std::memset(table.at(padding), 0, table.row_bytes());
}

}  // namespace oploom::kernels::embedding_dense_grad
#endif
