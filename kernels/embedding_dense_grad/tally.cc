#include "kernels/embedding_dense_grad/tally.h"

#include <algorithm>
#include <bit>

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

constexpr int64_t kRowsPerThread = 2048;

// Each row of sums is padded to kBytes, so that whole vectors can be added.
template <class T, int64_t kBytes>
void tally_as(const Context& context, IndexSpan ids, const Rows source, int64_t padding,
              const MutableRows table, int64_t chunks) {
  using A = Widened<T>;
  constexpr int64_t kPitch = kBytes / sizeof(A);
  const hn::CappedTag<A, kPitch> d;
  const int64_t size = table.count * kPitch;
  // Each chunk has totals for the rows with many terms, and then the sums of each row's latest terms.
  const int64_t room = 2 * size;

  A* store = context.scratch<A>(chunks * room);
  auto* all_terms = context.scratch<int64_t>(chunks * (table.count + kCacheLine));
  const auto terms_of = [=](int64_t chunk) {
    return all_terms + chunk * (table.count + kCacheLine);
  };
  context.parallel_for(chunks, 1, [&](Range range) HWY_ATTR {
    const IndexSpan own = ids;
    const Rows rows = source;
    for (int64_t chunk = range.begin; chunk < range.end; ++chunk) {
      A* totals = store + chunk * room;
      A* sums = totals + size;
      int64_t* terms = terms_of(chunk);
      std::fill_n(terms, table.count, 0);
      std::fill_n(sums, size, A{0});
      const auto settle = [=](int64_t row) HWY_ATTR {
        for (int64_t at = row * kPitch; at < (row + 1) * kPitch; at += hn::MaxLanes(d)) {
          const auto earlier = terms[row] > kSegmentChunk ? hn::Load(d, totals + at) : hn::Zero(d);
          hn::Store(hn::Add(earlier, hn::Load(d, sums + at)), d, totals + at);
          hn::Store(hn::Zero(d), d, sums + at);
        }
      };
      const int64_t last = own.size() * (chunk + 1) / chunks;
      for (int64_t i = own.size() * chunk / chunks; i < last; ++i) {
        const T* from = static_cast<const T*>(rows.data) + i * rows.stride;
        const int64_t id = own[i];

#pragma GCC unroll 4
        for (int64_t at = 0; at < kPitch; at += hn::MaxLanes(d)) {
          const auto count = static_cast<size_t>(std::max<int64_t>(rows.width - at, 0));
          A* sum = sums + id * kPitch + at;
          hn::Store(hn::Add(hn::Load(d, sum), simd::load_widened(d, from + at, count)), d, sum);
        }
        if (HWY_UNLIKELY(++terms[id] % kSegmentChunk == 0)) settle(id);
      }
    }
  });
  context.parallel_for(table.count, kRowsPerThread, [&](Range range) HWY_ATTR {
    for (int64_t row = range.begin; row < range.end; ++row) {
      simd::for_each_vector(d, table.width, [&](int64_t at, auto count) HWY_ATTR {
        auto total = hn::Zero(d);
        for (int64_t chunk = 0; chunk < chunks && row != padding; ++chunk) {
          const A* own = store + chunk * room + row * kPitch + at;
          auto sum = hn::Load(d, own + size);
          if (terms_of(chunk)[row] >= kSegmentChunk) sum = hn::Add(hn::Load(d, own), sum);
          total = hn::Add(total, sum);
        }
        simd::store_narrowed(d, total, static_cast<T*>(table.at(row, at)), count);
      });
    }
  });
}

void tally_chunks(const Context& context, IndexSpan ids, const Rows& source, int64_t padding,
                  const MutableRows& table, int64_t chunks) {
  const auto run = visit_float(table.dtype, [&]<class T>(T) {
    const size_t bytes = table.width * sizeof(Widened<T>);
    return bytes <= 32 ? &tally_as<T, 32> : bytes <= 64 ? &tally_as<T, 64> : &tally_as<T, 128>;
  });
  run(context, ids, source, padding, table, chunks);
}

}  // namespace
}  // namespace oploom::kernels::embedding_dense_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::embedding_dense_grad {
namespace {

HWY_EXPORT(tally_chunks);

// A chunk's sums stay in cache, and it has several ids for each.
constexpr int64_t kMostRows = 65536;
constexpr int64_t kIdsPerRow = 4;
constexpr int64_t kIdsPerChunk = 4096;
constexpr int64_t kMostChunks = 16;

}  // namespace

bool suits_tally(int64_t ids, const MutableRows& table) {
  const int64_t bytes = table.width * size_of(widened_dtype(table.dtype));
  // A row of two cache lines gains only as one of a quarter as many would.
  const int64_t rows = bytes <= kCacheLine ? table.count : 4 * table.count;
  return bytes <= 2 * kCacheLine && rows <= kMostRows &&
         ids >= std::max(kIdsPerChunk, kIdsPerRow * rows);
}

void tally(const Context& context, IndexSpan ids, const Rows& source, int64_t padding,
           const MutableRows& table) {
  const int64_t most = ids.size() / std::max(kIdsPerChunk, 8 * kIdsPerRow * table.count);
  const auto chunks = std::bit_floor<uint64_t>(
      std::clamp<int64_t>(most, ids.size() >= 4 * kIdsPerChunk ? 2 : 1, kMostChunks));
  HWY_DYNAMIC_DISPATCH(tally_chunks)(context, ids, source, padding, table,
                                     static_cast<int64_t>(chunks));
}

}  // namespace oploom::kernels::embedding_dense_grad
#endif
