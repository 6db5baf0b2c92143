// Cuts each line into chunks by its shape alone. A chunk is summed from zero and added to the carry
// of the chunks before it, so threads that first find the chunks' totals get the same bits as one
// thread that goes straight through.
#include <hwy/cache_control.h>

#include <algorithm>
#include <utility>

#include "kernels/cumsum/staging.h"
#include "oploom/kernels/cumsum.h"
#include "oploom/runtime/matrix_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cumsum/cpu.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cumsum/scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {
namespace {

// The least work worth a thread, in bytes of sums.
constexpr int64_t kGrainBytes = 96 * 1024;

// One thread's means of summing boxes, and its carry.
template <class T, class In = T>
class Scanner {
 public:
  using Sum = Widened<T>;
  using Scan = BlockScan<T, In>;
  static constexpr int64_t kLanes = Scan::kLanes;
  static constexpr int64_t kBlock = 16384 / sizeof(Sum);    // Elements.
  static constexpr int64_t kStrip = kBlock / kSettleEvery;  // The widest that is staged at once.
  static constexpr int64_t kFewestRows = 32;                // Of a chunk, to repay its carry.

  static int64_t chunk_rows(int64_t inner) {
    if (PackedRows<T, In>::packs_rows(inner)) return kBlock / kLanes * (kLanes / inner);
    return std::max<int64_t>(kBlock / kSettleEvery / inner * kSettleEvery, kFewestRows);
  }
  static int64_t carry_size(int64_t width) { return round_up(width, 16); }

  static bool reads_directly(const Problem& p) {
    const bool slabs = PackedRows<T, In>::packs_slabs(p);
    // In place, loads would wait for the masked stores that they overlap.
    return p.x_dtype == kDTypeOf<In> && p.x != p.y && p.column_stride == 1 &&
           (p.row_stride == p.inner || !(slabs || PackedRows<T, In>::packs_rows(p.inner))) &&
           (p.slab_stride == p.length * p.inner || !slabs);
  }

  // In elements, for slabs cut into panels of `width` columns.
  static int64_t scratch_size(const Problem& p, int64_t width) {
    return buffers_size(p) + (p.length > chunk_rows(p.inner) ? 3 * carry_size(width) : 0);
  }

  Scanner(const Problem& p, int64_t width, Sum* scratch)
      : scan_(p),
        p_(p),
        chunk_rows_(chunk_rows(p.inner)),
        reads_directly_(reads_directly(p)),
        staged_(reinterpret_cast<In*>(scratch)),
        spare_(reinterpret_cast<T*>(scratch + buffers_size(p) / 2)),
        carry_(scratch + buffers_size(p)),
        carry_size_(carry_size(width)) {}

  ~Scanner() {
    if (p_.streams) hwy::FlushStream();
  }

  // A chunk's first row, and how many it has.
  std::pair<int64_t, int64_t> rows_of(int64_t chunk) const {
    const int64_t rows = std::min(chunk_rows_, p_.length - chunk * chunk_rows_);
    return {p_.reverse ? p_.length - chunk * chunk_rows_ - rows : chunk * chunk_rows_, rows};
  }

  // Slabs that are no larger than a block.
  void scan_slabs(int64_t begin, int64_t end) {
    const int64_t most = kBlock / (p_.length * p_.inner);
    for (int64_t slab = begin; slab < end; slab += most) {
      scan_box({slab, std::min(most, end - slab), 0, p_.length, 0, p_.inner}, nullptr, nullptr,
               true);
    }
  }

  // All chunks of a panel.
  void scan_panel(int64_t slab, int64_t column, int64_t width) {
    if (p_.length <= chunk_rows_) return scan_chunk(slab, column, width, 0, nullptr, nullptr, true);
    std::fill_n(carry_, 2 * carry_size_, Sum{0});
    scan_chunks(slab, column, width, 0, ceil_div(p_.length, chunk_rows_));
  }

  // Chunks [begin, end) of a slab, given an earlier `state` and the totals of the `between` chunks
  // since.
  void resume(int64_t slab, int64_t begin, int64_t end, const Sum* state, const Sum* totals,
              int64_t between) {
    std::copy_n(state, 2 * carry_size_, carry_);
    for (int64_t i = 0; i < between; ++i) carry(carry_, totals + i * carry_size_, p_.inner);
    scan_chunks(slab, 0, p_.inner, begin, end);
  }

  // The first `count` chunks of a slab, and the state after them.
  void begin(int64_t slab, int64_t count, Sum* state) {
    std::fill_n(carry_, 2 * carry_size_, Sum{0});
    scan_chunks(slab, 0, p_.inner, 0, count);
    std::copy_n(carry_, 2 * carry_size_, state);
  }

  // The next chunk of one of several lines that take turns, each with 2 * carry_size(1) of `state`.
  void scan_in_turn(int64_t slab, int64_t chunk, Sum* state) {
    if (chunk == 0) std::fill_n(state, 2 * carry_size_, Sum{0});
    Sum* totals = carry_ + 2 * carry_size_;
    scan_chunk(slab, 0, 1, chunk, state, totals, true);
    carry(state, totals, 1);
  }

  void total_chunks(int64_t slab, int64_t begin, int64_t end, Sum* totals) {
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      scan_chunk(slab, 0, p_.inner, chunk, nullptr, totals + (chunk - begin) * carry_size_, false);
    }
  }

 private:
  static bool writes_directly(const Problem& p) { return p.y_dtype == p.scan_dtype; }

  static int64_t buffers_size(const Problem& p) {
    if (reads_directly(p) && writes_directly(p)) return 0;
    const int64_t most = std::max(kBlock, chunk_rows(p.inner) * std::min(p.inner, kStrip));
    return 2 * carry_size(std::min(most, p.outer * p.length * p.inner) * 8 / sizeof(Sum));
  }

  void carry(Sum* state, const Sum* totals, int64_t width) const {
    const typename Scan::D d;
    for (int64_t i = 0; i < width; i += kLanes) {
      auto high = hn::Load(d, state + i);
      auto low = hn::Add(hn::Load(d, state + carry_size_ + i), hn::Load(d, totals + i));
      settle(d, high, low);
      hn::Store(high, d, state + i);
      hn::Store(low, d, state + carry_size_ + i);
    }
  }

  void scan_chunks(int64_t slab, int64_t column, int64_t width, int64_t begin, int64_t end) {
    Sum* totals = carry_ + 2 * carry_size_;
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      scan_chunk(slab, column, width, chunk, carry_, totals, true);
      carry(carry_, totals, width);
    }
  }

  void scan_chunk(int64_t slab, int64_t column, int64_t width, int64_t chunk, const Sum* base,
                  Sum* totals, bool write) {
    const auto [row, rows] = rows_of(chunk);
    const int64_t strip = buffers_size(p_) == 0 ? Columns<T, In>::kWidest : kStrip;
    for (int64_t i = 0; i < width; i += strip) {
      scan_box({slab, 1, row, rows, column + i, std::min(strip, width - i)},
               base != nullptr ? base + i : nullptr, totals != nullptr ? totals + i : nullptr,
               write);
    }
  }

  void scan_box(const Box& box, const Sum* base, Sum* totals, bool write) {
    Block<const In> x{staged_, box.rows * box.width, box.width};
    Block<T> y{write ? spare_ : nullptr, x.slab_pitch, x.row_pitch};
    if (reads_directly_) {
      x = {reinterpret_cast<const In*>(p_.x) + box.x_offset(p_), p_.slab_stride, p_.row_stride};
    } else {
      stage_in(p_, box, staged_, spare_);
    }
    if (write && writes_directly(p_)) {
      y = {reinterpret_cast<T*>(p_.y) + box.y_offset(p_), p_.y_slab_stride, p_.inner};
    }
    scan_.run(x, y, box.slabs, box.rows, box.width, base, totals);
    if (write && !writes_directly(p_)) stage_out(p_, box, spare_);
  }

  const Scan scan_;
  const Problem& p_;
  const int64_t chunk_rows_;
  const bool reads_directly_;
  In* const staged_;
  T* const spare_;
  Sum* const carry_;  // Its high parts, its low parts, and the latest chunk's totals.
  const int64_t carry_size_;
};

// Cuts each slab into a lead and a piece for each thread. The last thread sums the lead while the
// others find their pieces' totals, and then each sums its piece. So no two read the same memory,
// and each reads mostly what it would have written in the op before.
template <class T, class In>
void scan_in_two_passes(const Context& context, const Problem& p, int64_t chunks, int64_t grain) {
  using Sum = Widened<T>;
  const int parts = context.parts(chunks, grain);
  // Totals take about two thirds as long as sums, or a third if they need no shuffles.
  const int64_t thirds = kIsFloat<T> || !PackedRows<T, In>::packs_rows(p.inner) ? 2 : 1;
  const int64_t lead = thirds * chunks / (3 * parts + thirds);
  const auto start = [&](int64_t piece) { return lead + (chunks - lead) * piece / parts; };
  const int64_t size = Scanner<T, In>::scratch_size(p, p.inner);
  const int64_t carry_size = Scanner<T, In>::carry_size(p.inner);
  Sum* scratch = context.scratch<Sum>(parts * size);
  Sum* totals = context.scratch<Sum>((start(parts - 1) - lead) * carry_size);
  Sum* state = context.scratch<Sum>(2 * carry_size);
  for (int64_t slab = 0; slab < p.outer; ++slab) {
    context.parallel_for(parts, 1, [&](Range range) HWY_ATTR {
      Scanner<T, In> scanner(p, p.inner, scratch + range.part * size);
      if (range.part == parts - 1) return scanner.begin(slab, lead, state);
      const int64_t first = start(range.part);
      scanner.total_chunks(slab, first, start(range.part + 1),
                           totals + (first - lead) * carry_size);
    });
    context.parallel_for(parts, 1, [&](Range range) HWY_ATTR {
      const int64_t first = start(range.part);
      Scanner<T, In>(p, p.inner, scratch + range.part * size)
          .resume(slab, first, start(range.part + 1), state, totals, first - lead);
    });
  }
}

// Transposes a chunk of several neighbouring lines at a time, and sums it while it is in cache.
template <class T>
void scan_planes(const Context& context, const Problem& p, const Planes& planes) {
  using Sum = Widened<T>;
  const int64_t item = size_of(p.x_dtype);
  const int64_t rows = std::min(p.length, Scanner<T>::chunk_rows(1));
  const int64_t chunks = ceil_div(p.length, rows);
  const int64_t plane_count = planes.shape.product();
  const int64_t sharers = plane_count < context.threads() ? context.threads() : 1;
  const int64_t most = std::max<int64_t>(Scanner<T>::kBlock / rows / 16, 1) * 16;
  const int64_t lines = std::min(most, ceil_div(p.outer, sharers));
  const int64_t count = ceil_div(p.outer, lines) * plane_count;

  Problem transposed = p;
  transposed.slab_stride = round_up(rows, 16) + (rows % 256 == 0 ? 16 : 0);
  transposed.row_stride = 1;
  transposed.outer = lines;
  const int64_t state_size = 2 * Scanner<T>::carry_size(1);
  const int64_t states_at = Scanner<T>::scratch_size(transposed, 1);
  const int64_t buffer_at = states_at + (chunks > 1 ? lines * state_size : 0);
  const int64_t size = buffer_at + Scanner<T>::carry_size(ceil_div(
                                       lines * transposed.slab_stride * item, sizeof(Sum)));
  const int64_t grain = ceil_div(kGrainBytes / 2 / sizeof(Sum), lines * p.length);
  Sum* all_scratch = context.scratch<Sum>(context.parts(count, grain) * size);

  context.parallel_for(count, grain, [&](Range range) HWY_ATTR {
    Sum* scratch = all_scratch + range.part * size;
    Problem own = transposed;
    own.x = reinterpret_cast<const std::byte*>(scratch + buffer_at);
    Scanner<T> scanner(own, 1, scratch);
    for (int64_t i = range.begin; i < range.end; ++i) {
      const int64_t first = i / plane_count * lines;
      const int64_t taken = std::min(lines, p.outer - first);
      const int64_t from =
          offset_of(i % plane_count, planes.shape, planes.x_strides) + first * p.slab_stride;
      const int64_t to =
          offset_of(i % plane_count, planes.shape, planes.y_strides) + first * p.y_slab_stride;
      own.y = p.y + to * size_of(p.y_dtype);
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        const auto [row, height] = scanner.rows_of(chunk);
        copy_matrix(p.x + (from + row * p.row_stride) * item, {p.slab_stride, p.row_stride},
                    scratch + buffer_at, {own.slab_stride, 1}, taken, height, item);
        own.first_row = row;
        if (chunks == 1) scanner.scan_slabs(0, taken);
        for (int64_t line = 0; chunks > 1 && line < taken; ++line) {
          scanner.scan_in_turn(line, chunk, scratch + states_at + line * state_size);
        }
      }
    }
  });
}

template <class T, class In = T>
void scan_as(const Context& context, const Problem& p) {
  using Sum = Widened<T>;
  constexpr int64_t kGrain = kGrainBytes / sizeof(Sum);
  constexpr int64_t kBlock = Scanner<T, In>::kBlock;
  // Any narrower, and threads would keep prefetching each other's columns.
  constexpr int64_t kNarrowestPanel = 8192 / sizeof(T);
  const int64_t slab = p.length * p.inner;
  const int64_t rows = Scanner<T, In>::chunk_rows(p.inner);
  const int64_t chunks = ceil_div(p.length, rows);
  const bool whole_slabs = chunks == 1 && slab <= kBlock;

  // Panels keep the carry in cache, and give threads that have no slab a share of one.
  const int64_t threads = context.parts(p.outer * slab, kGrain);
  const int64_t sharers = p.outer % threads == 0 || p.outer >= 4 * threads ? 1 : threads;
  const int64_t most_panels = std::max<int64_t>(p.inner / kNarrowestPanel, 1);
  // Up to twice that width, they still lose to two passes over data that stays in cache.
  const int64_t wide_panels = std::max<int64_t>(most_panels / (p.prefetches ? 1 : 2), 1);
  if (2 * p.outer * wide_panels <= threads && slab >= 6 * kGrain && chunks >= 2 * threads) {
    return scan_in_two_passes<T, In>(context, p, chunks, ceil_div(kGrain, rows * p.inner));
  }
  const int64_t wanted = std::min(ceil_div(p.inner, kBlock * sharers) * sharers, most_panels);
  const int64_t width =
      whole_slabs || wanted == 1 ? p.inner : Scanner<T, In>::carry_size(ceil_div(p.inner, wanted));
  const int64_t panels = ceil_div(p.inner, width);

  const int64_t grain = ceil_div(kGrain, p.length * width);
  const int64_t size = Scanner<T, In>::scratch_size(p, width);
  Sum* scratch =
      size > 0 ? context.scratch<Sum>(context.parts(p.outer * panels, grain) * size) : nullptr;
  context.parallel_for(p.outer * panels, grain, [&](Range range) HWY_ATTR {
    Scanner<T, In> scanner(p, width, scratch + range.part * size);
    if (whole_slabs) return scanner.scan_slabs(range.begin, range.end);
    for (int64_t i = range.begin; i < range.end; ++i) {
      const int64_t column = i % panels * width;
      scanner.scan_panel(i / panels, column, std::min(width, p.inner - column));
    }
  });
}

void scan_problem(const Context& context, const Problem& problem, const Planes& planes) {
  const bool int32s =
      problem.scan_dtype == DType::kInt64 && Scanner<int64_t, int32_t>::reads_directly(problem);
  if (int32s && planes.shape.empty()) return scan_as<int64_t, int32_t>(context, problem);
  visit_dtype(problem.scan_dtype, [&]<class Given>(Given) {
    using T = std::conditional_t<kIsFloat<Given>, Given, int64_t>;
    planes.shape.empty() ? scan_as<T>(context, problem) : scan_planes<T>(context, problem, planes);
  });
}

}  // namespace
}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::cumsum {

HWY_EXPORT(scan_problem);

void cpu(const Context& context, const Args& args) {
  if (args.y.size() == 0) return;
  Planes planes;
  const Problem problem = describe(context, args, planes);
  HWY_DYNAMIC_DISPATCH(scan_problem)(context, problem, planes);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::cumsum
#endif
