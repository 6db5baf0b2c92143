// Putting whole rows: they are grouped by where they go, and each row that is hit is written once.
#include <algorithm>
#include <ranges>

#include "kernels/common/convert.h"
#include "kernels/common/group_by_key.h"
#include "kernels/common/place_walk.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/segment_reduce.h"
#include "kernels/common/streaming.h"
#include "kernels/put_along_axis/scatter.h"

namespace oploom::kernels::put_along_axis {
namespace {

// Fewer places do not repay the grouping.
constexpr int64_t kFewestPlaces = 1024;

// Rows are reduced this many columns at a time.
constexpr int64_t kColumns = 1024;
using Buffer = int64_t[kColumns];
static_assert(sizeof(Buffer) <= ResultWriter::kLargestPiece);

// So few rows would not share out evenly, so threads share their columns.
constexpr int64_t kFewRows = 64;
constexpr int64_t kWideRow = 8 * kColumns;

// A row with no more entries than this is reduced in registers.
constexpr int64_t kFewEntries = 8;

constexpr int64_t kElementsPerThread = 32768;

class RowScatter {
 public:
  RowScatter(const Context& context, const Scatter& scatter)
      : context_(context),
        scatter_(scatter),
        arithmetic_(scatter.arithmetic),
        dtype_(scatter.y.dtype),
        bytes_(size_of(dtype_)),
        width_(row_width(scatter.places)),
        values_(scatter.values.data) {
    if (is_scalar(scatter.places)) values_ = repeated(values_, width_);
    if (scatter.uniform) uniform_run_ = repeated(scatter.arr, std::min(width_, kColumns));
    group();
  }

  void run() const {
    const bool sums = scatter_.reduce == Reduce::kAdd || is_mean(scatter_);
    // Long segments have their own, tuned sums, which several threads can share.
    const bool crowded = groups_.entries() > kFewEntries / 2 * groups_.count;
    if (groups_.entries() <= kFewRows && width_ >= kWideRow) {
      copy_missed_rows();
      fold_by_columns();
    } else if (crowded && sums && is_float(dtype_)) {
      copy_missed_rows();
      add_floats();
    } else {
      write_in_order();
    }
  }

 private:
  const void* repeated(const void* value, int64_t count) const {
    void* run = context_.scratch<char>(count * bytes_);
    fill_run(run, value, count, bytes_);
    return run;
  }

  // Sorts the rows of values by the row of the result that they go to.
  void group() {
    const AlongAxis rows = whole_rows(scatter_.places);
    const int64_t count = rows.size();
    groups_ = group_by_key(context_, {cells_of(context_, rows, scatter_.indices), count});

    Dims shape = rows.shape;
    Dims strides = rows.value_strides;
    coalesce(shape, {&strides});
    if (shape.size() == 1) {
      sources_ = groups_.positions;
      stride_ = strides[0];
      return;
    }
    // Rows that are not evenly spaced go by their offsets.
    int64_t* offsets = context_.scratch<int64_t>(count);
    context_.parallel_for(count, kPlacesPerThread, [&](Range range) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        offsets[i] = offset_of(groups_.positions[i], shape, strides);
      }
    });
    sources_ = offsets;
  }

  const void* source(int64_t entry, int64_t column = 0) const {
    return element_at(values_, sources_[entry] * stride_ + column, bytes_);
  }

  [[gnu::always_inline]] void fetch(const void* run, int64_t count) const {
    prefetch(run, 0, std::min(count * bytes_, kPrefetchedBytes));
  }

  int64_t cell_of(int64_t group, int64_t column) const {
    return groups_.keys[group] * width_ + column;
  }

  const void* old(int64_t group, int64_t column) const {
    return scatter_.uniform ? uniform_run_
                            : element_at(scatter_.arr, cell_of(group, column), bytes_);
  }

  void* result(int64_t group, int64_t column) const {
    return element_at(scatter_.y.data, cell_of(group, column), bytes_);
  }

  int64_t group_from(int64_t row) const {
    return std::lower_bound(groups_.keys, groups_.keys + groups_.count, row) - groups_.keys;
  }

  // Calls `on_gap(first, last)` for each run of `rows` that nothing hits and `on_group(group)` for
  // each other row, in order.
  template <class OnGap, class OnGroup>
  void walk(Range rows, const OnGap& on_gap, const OnGroup& on_group) const {
    int64_t row = rows.begin;
    for (int64_t group = group_from(row), end = group_from(rows.end); group < end; ++group) {
      if (groups_.keys[group] > row) on_gap(row, groups_.keys[group]);
      on_group(group);
      row = groups_.keys[group] + 1;
    }
    if (rows.end > row) on_gap(row, rows.end);
  }

  void copy_missed_rows() const {
    if (scatter_.arr == scatter_.y.data) return;
    context_.parallel_for(scatter_.y.size() / width_, kElementsPerThread / width_, [&](Range rows) {
      walk(
          rows, [&](int64_t first, int64_t last) { scatter_.copy(first * width_, last * width_); },
          [](int64_t /*group*/) {});
    });
  }

  // Threads get even shares of the rows that they must read, of `arr` and of the values.
  void write_in_order() const {
    const bool in_place = scatter_.arr == scatter_.y.data;
    const int64_t height = scatter_.y.size() / width_;
    const auto work_before = [&](int64_t row) {
      const int64_t group = group_from(row);
      return (in_place ? 0 : row) +
             (scatter_.reduce == Reduce::kAssign ? group : groups_.offsets[group]);
    };
    const auto row_at = [&](int64_t work) {
      return *std::ranges::lower_bound(std::views::iota(int64_t{0}, height + 1), work, {},
                                       work_before);
    };
    context_.parallel_for(work_before(height), 2 * kElementsPerThread / width_, [&](Range work) {
      const Range rows = {row_at(work.begin), row_at(work.end), work.part};
      ResultWriter writer(element_at(scatter_.y.data, rows.begin * width_, bytes_),
                          scatter_.streams());
      walk(
          rows,
          [&](int64_t first, int64_t last) {
            if (!in_place) scatter_.copy(first * width_, last * width_, writer);
          },
          [&](int64_t group) {
            for (int64_t column = 0; column < width_; column += kColumns) {
              const int64_t columns = std::min(kColumns, width_ - column);
              write(group, column, columns,
                    in_place ? result(group, column) : writer.next(columns * bytes_));
            }
          });
    });
  }

  // Writes some columns of a group's row to `to`.
  void write(int64_t group, int64_t column, int64_t count, void* to) const {
    const int64_t first = groups_.offsets[group];
    const int64_t end = groups_.offsets[group + 1];
    if (scatter_.reduce == Reduce::kAssign) {
      const int64_t coming = std::min(group + rows_ahead(), groups_.count - 1);
      fetch(source(groups_.offsets[coming + 1] - 1, column), count);
      memcpy(to, source(end - 1, column), count * bytes_);
    } else if (end - first > kFewEntries || arithmetic_.fold_runs == nullptr) {
      fold(group, column, count, to);
    } else {
      const void* runs[kFewEntries + 1];
      size_t size = 0;
      if (scatter_.include_self) runs[size++] = old(group, column);
      for (int64_t entry = first; entry < end; ++entry) {
        fetch(source(std::min(entry + rows_ahead(), groups_.entries() - 1), column), count);
        runs[size++] = source(entry, column);
      }
      arithmetic_.fold_runs(to, {runs, size}, count,
                            is_mean(scatter_) ? static_cast<int64_t>(size) : 1);
    }
  }

  int64_t rows_ahead() const {
    return width_ * bytes_ > kPrefetchedBytes ? kRowsAhead / 8 : kRowsAhead;
  }

  // Combines a run of the result's dtype into `sums`.
  void take(void* sums, const void* run, int64_t count) const {
    Buffer wide;
    const bool widen = arithmetic_.dtype != dtype_;
    if (widen) convert_run(run, dtype_, wide, arithmetic_.dtype, count);
    arithmetic_.combine(sums, widen ? wide : run, count);
  }

  // Writes `count` columns of a group's row, from its finished `sums`.
  void finish(int64_t group, int64_t count, void* sums, void* to) const {
    if (arithmetic_.divide != nullptr) {
      Buffer hits;
      const int64_t values = groups_.offsets[group + 1] - groups_.offsets[group];
      std::fill_n(hits, count, values + (scatter_.include_self ? 1 : 0));
      arithmetic_.divide(sums, hits, count);
    }
    convert_run(sums, arithmetic_.dtype, to, dtype_, count);
  }

  void add_floats() const {
    const int64_t height = std::min(scatter_.values.size() / width_, groups_.entries());
    reduce_segments(context_, {values_, dtype_, height, width_, stride_},
                    {.count = groups_.count, .offsets = groups_.offsets, .rows = sources_}, {},
                    [&](int64_t first, int64_t count, const void* results) {
                      Buffer sums;
                      for (int64_t i = 0; i < count; ++i) {
                        for (int64_t column = 0; column < width_; column += kColumns) {
                          const int64_t columns = std::min(kColumns, width_ - column);
                          memcpy(sums, element_at(results, i * width_ + column, arithmetic_.bytes),
                                 columns * arithmetic_.bytes);
                          if (scatter_.include_self) take(sums, old(first + i, column), columns);
                          finish(first + i, columns, sums, result(first + i, column));
                        }
                      }
                    });
  }

  // Reduces a block of a group's columns, one entry after another.
  void fold(int64_t group, int64_t column, int64_t columns, void* to) const {
    Buffer sums;
    const int64_t entries = groups_.entries();
    const int64_t end = groups_.offsets[group + 1];
    int64_t entry = groups_.offsets[group];
    convert_run(scatter_.include_self ? old(group, column) : source(entry++, column), dtype_, sums,
                arithmetic_.dtype, columns);
    if (arithmetic_.dtype == dtype_) {
      arithmetic_.combine_rows(sums, element_at(values_, column, bytes_), sources_ + entry, stride_,
                               end - entry, entries - entry, columns);
    } else {
      for (; entry < end; ++entry) {
        fetch(source(std::min(entry + kRowsAhead, entries - 1), column), columns);
        take(sums, source(entry, column), columns);
      }
    }
    finish(group, columns, sums, to);
  }

  void fold_by_columns() const {
    const int64_t grain = kElementsPerThread / kColumns / groups_.entries();
    context_.parallel_for(ceil_div(width_, kColumns), grain, [&](Range blocks) {
      for (int64_t group = 0; group < groups_.count; ++group) {
        for (int64_t block = blocks.begin; block < blocks.end; ++block) {
          const int64_t column = block * kColumns;
          write(group, column, std::min(kColumns, width_ - column), result(group, column));
        }
      }
    });
  }

  const Context& context_;
  const Scatter& scatter_;
  const Arithmetic& arithmetic_;
  DType dtype_;
  int64_t bytes_;
  int64_t width_;
  const void* values_;
  const void* uniform_run_ = nullptr;
  Groups groups_ = {};

  // Entry `j` of the groups is the row of values at `sources_[j] * stride_`.
  const int64_t* sources_ = nullptr;
  int64_t stride_ = 1;
};

}  // namespace

bool put_rows(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const bool has_rows = row_width(places) > 1 && places.size() >= kFewestPlaces &&
                        has_whole_rows(places, scatter.y.size()) &&
                        std::ranges::min(places.value_strides) >= 0 &&
                        (places.value_strides.back() == 1 || is_scalar(places));
  if (!has_rows) return false;
  if (assign_rows(context, scatter)) return true;
  if (row_width(places) < kNarrowestRow || puts_narrow_rows(scatter)) return false;
  RowScatter(context, scatter).run();
  return true;
}

}  // namespace oploom::kernels::put_along_axis
