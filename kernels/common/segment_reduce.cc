#include "kernels/common/segment_reduce.h"

#include <algorithm>

#include "kernels/common/convert.h"
#include "kernels/common/prefetch.h"
#include "kernels/common/segment_fold.h"

namespace oploom::kernels {
namespace {

constexpr int64_t kBatchBytes = 8192;

// Short segments are folded in runs of at most this many, whose offsets are then still in cache.
constexpr int64_t kLongestRun = 1024;

// Shares segments among threads. Work is counted in entries plus segments, so that neither a long
// segment nor a run of empty ones falls to one thread.
class Reducer {
 public:
  Reducer(const Context& context, const Rows& source, const Segments& segments,
          const SegmentReduction& reduction)
      : context_(context),
        segments_(segments),
        input_{source, segments.rows, segments.entries(), reduction},
        loops_(segment_fold(source.dtype, reduction)),
        widened_bytes_(source.width * size_of(widened_dtype(source.dtype))),
        work_(input_.entries + segments.count),
        grain_(segment_grain(source)) {
    widen_weights();
    const bool may_be_long = segments.offsets != nullptr || segments.length > kSegmentChunk;
    if (may_be_long && input_.entries > kSegmentChunk) {
      windows_ = ceil_div(input_.entries, kSegmentChunk);
      partials_ = context.scratch<char>(2 * windows_ * widened_bytes_);
      kept_ = context.scratch<int64_t>(2 * windows_);
      long_segments_ = context.scratch<int64_t>(windows_);
      std::fill_n(long_segments_, windows_, -1);
    }
  }

  void store(const MutableRows& out, const int64_t* targets) {
    const int64_t stride = out.stride * size_of(out.dtype);
    const auto row_of = [&](int64_t segment) {
      return static_cast<char*>(out.at(targets != nullptr ? targets[segment] : segment));
    };
    context_.parallel_for(work_, grain_, [&](Range part) {
      walk(part, kLongestRun, [&](int64_t first, int64_t last) {
        char* rows = static_cast<char*>(out.at(targets != nullptr ? 0 : first));
        loops_.fold(input_, {segments_, first, last, FoldOutput::kRounded, rows, stride, targets});
      });
    });
    merge_long([&](int64_t segment, void* partial, int64_t kept) {
      loops_.finish(input_, partial, kept, row_of(segment), FoldOutput::kRounded);
    });
  }

  void pass_to(SegmentSink sink) {
    const int64_t capacity = std::max<int64_t>(kBatchBytes / widened_bytes_, 1);
    const int64_t batch_bytes = (capacity * widened_bytes_ / kCacheLine + 1) * kCacheLine;
    char* batches = context_.scratch<char>(context_.parts(work_, grain_) * batch_bytes);
    context_.parallel_for(work_, grain_, [&](Range part) {
      char* batch = batches + part.part * batch_bytes;
      walk(part, capacity, [&](int64_t first, int64_t last) {
        loops_.fold(input_, {segments_, first, last, FoldOutput::kWidened, batch, widened_bytes_});
        sink(first, last - first, batch);
      });
    });
    merge_long([&](int64_t segment, void* partial, int64_t kept) {
      loops_.finish(input_, partial, kept, partial, FoldOutput::kWidened);
      sink(segment, 1, partial);
    });
  }

 private:
  // A window of kSegmentChunk entries holds the start of at most two chunks of long segments: one
  // that goes on with a segment, and one that begins the next.
  static int64_t slot_of(int64_t entry, bool begins) {
    return entry / kSegmentChunk * 2 + static_cast<int64_t>(begins);
  }

  void widen_weights() {
    SegmentReduction& reduction = input_.reduction;
    const DType dtype = widened_dtype(input_.source.dtype);
    if (reduction.weights == nullptr || reduction.weights_dtype == dtype) return;
    void* weights = context_.scratch<char>(input_.entries * size_of(dtype));
    convert_on_cpu(context_, {reduction.weights, reduction.weights_dtype, {input_.entries}, {1}},
                   {weights, dtype, {input_.entries}, {1}});
    reduction.weights = weights;
    reduction.weights_dtype = dtype;
  }

  // Whether some neighbouring segments together are longer than a chunk.
  bool are_long(int64_t first, int64_t count) const {
    return segments_.start(first + count) - segments_.start(first) > kSegmentChunk;
  }
  bool is_long(int64_t segment) const { return are_long(segment, 1); }

  // Calls `on_run(first, last)` for runs of up to `most` of the part's segments of one chunk, and
  // folds its chunks of longer ones. A chunk belongs to the part in which it starts.
  void walk(Range part, int64_t most, FunctionRef<void(int64_t, int64_t)> on_run) {
    constexpr int64_t kTogether = 16;
    int64_t segment = segment_at(segments_, part.begin, 1);
    if (segments_.start(segment) + segment < part.begin && !is_long(segment)) ++segment;
    const int64_t end = segment_at(segments_, part.end - 1, 1) + 1;
    while (segment < end) {
      const int64_t first = segment;
      const int64_t limit = std::min(first + most, end);
      while (segment + kTogether <= limit && !are_long(segment, kTogether)) segment += kTogether;
      while (segment < limit && !is_long(segment)) ++segment;
      if (segment > first) {
        on_run(first, segment);
      } else {
        fold_chunks(segment++, part);
      }
    }
  }

  void fold_chunks(int64_t segment, Range part) {
    const int64_t first = segments_.start(segment);
    const int64_t last = segments_.start(segment + 1);
    for (int64_t at = first; at < last && at + segment < part.end; at += kSegmentChunk) {
      if (at + segment < part.begin) continue;
      const int64_t slot = slot_of(at, at == first);
      const int64_t chunk[] = {at, std::min(at + kSegmentChunk, last)};
      kept_[slot] = loops_.fold(input_, {{.count = 1, .offsets = chunk},
                                         0,
                                         1,
                                         FoldOutput::kPartial,
                                         partials_ + slot * widened_bytes_});
      if (at == first) long_segments_[at / kSegmentChunk] = segment;
    }
  }

  void merge_long(FunctionRef<void(int64_t segment, void* partial, int64_t kept)> finish) {
    context_.parallel_for(windows_, 4 * grain_, [&](Range part) {
      for (int64_t window = part.begin; window < part.end; ++window) {
        const int64_t segment = long_segments_[window];
        if (segment < 0) continue;
        const int64_t first = segments_.start(segment);
        const int64_t last = segments_.start(segment + 1);
        char* total = partials_ + slot_of(first, true) * widened_bytes_;
        int64_t kept = kept_[slot_of(first, true)];
        for (int64_t at = first + kSegmentChunk; at < last; at += kSegmentChunk) {
          loops_.merge(input_, partials_ + slot_of(at, false) * widened_bytes_, total);
          kept += kept_[slot_of(at, false)];
        }
        finish(segment, total, kept);
      }
    });
  }

  const Context& context_;
  Segments segments_;
  FoldInput input_;
  SegmentFold loops_;
  int64_t widened_bytes_;
  int64_t work_;
  int64_t grain_;

  int64_t windows_ = 0;
  char* partials_ = nullptr;          // A row for each slot.
  int64_t* kept_ = nullptr;           // How many entries each slot has folded.
  int64_t* long_segments_ = nullptr;  // The one that begins in each window, or -1.
};

}  // namespace

int64_t segment_at(const Segments& segments, int64_t position, int64_t overhead) {
  int64_t low = 0;
  for (int64_t high = segments.count; high - low > 1;) {
    const int64_t middle = low + (high - low) / 2;
    (segments.start(middle) + middle * overhead <= position ? low : high) = middle;
  }
  return low;
}

int64_t segment_grain(const Rows& source) {
  return kRowGrainBytes / std::max(source.row_bytes(), 2 * kCacheLine) + 1;
}

void reduce_segments(const Context& context, const Rows& source, const Segments& segments,
                     const SegmentReduction& reduction, const MutableRows& out,
                     const int64_t* targets) {
  if (source.width > 0) Reducer(context, source, segments, reduction).store(out, targets);
}

void reduce_segments(const Context& context, const Rows& source, const Segments& segments,
                     const SegmentReduction& reduction, SegmentSink sink) {
  if (source.width > 0) Reducer(context, source, segments, reduction).pass_to(sink);
}

}  // namespace oploom::kernels
