// The vector loops behind segment_reduce.h, which decides what each thread folds.
#pragma once

#include "kernels/common/segment_reduce.h"

namespace oploom::kernels {

struct FoldInput {
  Rows source;
  const int64_t* rows;
  int64_t entries;
  SegmentReduction reduction;  // Its weights are widened.
};

// Where a folded row goes, and in what state.
enum class FoldOutput : uint8_t {
  kRounded,  // Finished, as T.
  kWidened,  // Finished, as Widened<T>.
  kPartial,  // As Widened<T>, for `merge` to finish.
};

// Neighbouring segments, each of which is folded in one go. Segment `s` goes to row `targets[s]` of
// `out`, or without targets to row `s - first`.
struct FoldRun {
  Segments segments;
  int64_t first;
  int64_t last;
  FoldOutput form;
  char* out;
  int64_t out_stride = 0;  // In bytes.
  const int64_t* targets = nullptr;

  char* result(int64_t segment) const {
    return out + (targets != nullptr ? targets[segment] : segment - first) * out_stride;
  }
};

struct SegmentFold {
  // Returns how many entries of the run's last segment were not left out.
  int64_t (*fold)(const FoldInput& input, const FoldRun& run);

  // Folds the partial row `from` into the partial row `into`.
  void (*merge)(const FoldInput& input, const void* from, void* into);

  // Finishes the partial row of `count` entries.
  void (*finish)(const FoldInput& input, const void* partial, int64_t count, void* out,
                 FoldOutput form);
};

// The loops for this dtype and reduction, in the instruction set in use.
SegmentFold segment_fold(DType dtype, const SegmentReduction& reduction);

}  // namespace oploom::kernels
