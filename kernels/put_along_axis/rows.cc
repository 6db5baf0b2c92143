// Putting whole rows: they are grouped by where they go, and each row that is hit is written once.
#include <algorithm>

#include "kernels/common/convert.h"
#include "kernels/common/group_by_key.h"
#include "kernels/common/place_walk.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/segment_reduce.h"
#include "kernels/put_along_axis/scatter.h"

namespace oploom::kernels::put_along_axis {
namespace {

// Fewer places do not repay the grouping.
constexpr int64_t kFewestPlaces = 1024;

// Rows are reduced this many columns at a time.
constexpr int64_t kColumns = 1024;
using Buffer = int64_t[kColumns];

// So few rows would not share out evenly, so threads share their columns.
constexpr int64_t kFewRows = 64;
constexpr int64_t kWideRow = 8 * kColumns;

constexpr int64_t kElementsPerThread = 32768;

bool is_scalar(const AlongAxis& places) {
  return std::ranges::all_of(places.value_strides, [](int64_t stride) { return stride == 0; });
}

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
    if (is_scalar(scatter.places)) {
      void* row = context.scratch<char>(width_ * bytes_);
      context.copy({values_, dtype_, {width_}, {0}}, {row, dtype_, {width_}, {1}});
      values_ = row;
    }
    group();
  }

  void run() const {
    copy_missed_rows();
    const bool sums = scatter_.reduce == Reduce::kAdd || scatter_.reduce == Reduce::kMean;
    if (scatter_.reduce == Reduce::kAssign) {
      assign();
    } else if (groups_.entries() <= kFewRows && width_ >= kWideRow) {
      fold_by_columns();
    } else if (sums && is_float(dtype_)) {
      add_floats();
    } else {
      fold_by_groups();
    }
  }

 private:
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

  const void* old(int64_t group, int64_t column, int64_t count) const {
    const int64_t cell = groups_.keys[group] * width_ + column;
    return scatter_.old(cell, cell + count);
  }

  // Copies the rows of `arr` that nothing hits.
  void copy_missed_rows() const {
    if (scatter_.arr == scatter_.y.data) return;
    const int64_t* last_key = groups_.keys + groups_.count;
    context_.parallel_for(
        scatter_.y.size() / width_, kElementsPerThread / width_, [&](Range range) {
          const int64_t* key = std::lower_bound(groups_.keys, last_key, range.begin);
          for (int64_t row = range.begin; row < range.end; ++key) {
            const int64_t hit = key != last_key ? std::min(*key, range.end) : range.end;
            if (hit > row) scatter_.copy(row * width_, hit * width_);
            row = hit + 1;
          }
        });
  }

  void assign() const {
    context_.parallel_for(groups_.count, kElementsPerThread / width_, [&](Range range) {
      for (int64_t group = range.begin; group < range.end; ++group) {
        if (group + kRowsAhead < range.end) {
          fetch(source(groups_.offsets[group + kRowsAhead + 1] - 1), width_);
        }
        memcpy(element_at(scatter_.y.data, groups_.keys[group] * width_, bytes_),
               source(groups_.offsets[group + 1] - 1), width_ * bytes_);
      }
    });
  }

  // Combines a run of the result's dtype into `sums`.
  void take(void* sums, const void* run, int64_t count) const {
    Buffer wide;
    const bool widen = arithmetic_.dtype != dtype_;
    if (widen) convert_run(run, dtype_, wide, arithmetic_.dtype, count);
    arithmetic_.combine(sums, widen ? wide : run, count);
  }

  // Writes `count` columns of a group's row, from its finished `sums`.
  void finish(int64_t group, int64_t column, int64_t count, void* sums) const {
    const int64_t cell = groups_.keys[group] * width_ + column;
    if (arithmetic_.divide != nullptr) {
      Buffer hits;
      const int64_t values = groups_.offsets[group + 1] - groups_.offsets[group];
      std::fill_n(hits, count, values + (scatter_.include_self ? 1 : 0));
      arithmetic_.divide(sums, hits, count);
    }
    convert_run(sums, arithmetic_.dtype, element_at(scatter_.y.data, cell, bytes_), dtype_, count);
  }

  void add_floats() const {
    const int64_t height = scatter_.values.size() / width_;
    reduce_segments(context_, {values_, dtype_, height, width_, stride_},
                    {.count = groups_.count, .offsets = groups_.offsets, .rows = sources_}, {},
                    [&](int64_t first, int64_t count, const void* results) {
                      Buffer sums;
                      for (int64_t i = 0; i < count; ++i) {
                        for (int64_t column = 0; column < width_; column += kColumns) {
                          const int64_t columns = std::min(kColumns, width_ - column);
                          memcpy(sums, element_at(results, i * width_ + column, arithmetic_.bytes),
                                 columns * arithmetic_.bytes);
                          if (scatter_.include_self)
                            take(sums, old(first + i, column, columns), columns);
                          finish(first + i, column, columns, sums);
                        }
                      }
                    });
  }

  // Reduces a block of a group's columns, one entry after another.
  void fold(int64_t group, int64_t column) const {
    Buffer sums;
    const int64_t entries = groups_.entries();
    const int64_t columns = std::min(kColumns, width_ - column);
    const int64_t end = groups_.offsets[group + 1];
    int64_t entry = groups_.offsets[group];
    convert_run(scatter_.include_self ? old(group, column, columns) : source(entry++, column),
                dtype_, sums, arithmetic_.dtype, columns);
    if (arithmetic_.dtype == dtype_) {
      arithmetic_.combine_rows(sums, element_at(values_, column, bytes_), sources_ + entry, stride_,
                               end - entry, entries - entry, columns);
    } else {
      for (; entry < end; ++entry) {
        fetch(source(std::min(entry + kRowsAhead, entries - 1), column), columns);
        take(sums, source(entry, column), columns);
      }
    }
    finish(group, column, columns, sums);
  }

  // Threads get even shares of the entries, and own the groups that start there.
  void fold_by_groups() const {
    context_.parallel_for(groups_.entries(), kElementsPerThread / width_, [&](Range range) {
      const int64_t* starts = groups_.offsets;
      for (int64_t group = std::lower_bound(starts, starts + groups_.count, range.begin) - starts;
           starts[group] < range.end; ++group) {
        for (int64_t column = 0; column < width_; column += kColumns) fold(group, column);
      }
    });
  }

  void fold_by_columns() const {
    const int64_t grain = kElementsPerThread / kColumns / groups_.entries();
    context_.parallel_for(ceil_div(width_, kColumns), grain, [&](Range blocks) {
      for (int64_t group = 0; group < groups_.count; ++group) {
        for (int64_t block = blocks.begin; block < blocks.end; ++block)
          fold(group, block * kColumns);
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
  Groups groups_ = {};

  // Entry `j` of the groups is the row of values at `sources_[j] * stride_`.
  const int64_t* sources_ = nullptr;
  int64_t stride_ = 1;
};

bool has_rows(const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  return row_width(places) >= kNarrowestRow && places.size() >= kFewestPlaces &&
         has_whole_rows(places, scatter.y.size()) && std::ranges::min(places.value_strides) >= 0 &&
         (places.value_strides.back() == 1 || is_scalar(places));
}

}  // namespace

bool put_rows(const Context& context, const Scatter& scatter) {
  if (!has_rows(scatter) || puts_narrow_rows(scatter)) return false;
  RowScatter(context, scatter).run();
  return true;
}

}  // namespace oploom::kernels::put_along_axis
