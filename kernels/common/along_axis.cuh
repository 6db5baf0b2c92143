// What the GPU kernels that put or take along an axis share.
#pragma once

#include "kernels/common/along_axis.h"
#include "kernels/common/index_check.cuh"
#include "kernels/common/index_span.h"
#include "oploom/runtime/cuda/api.cuh"
#include "oploom/runtime/cuda/offsets.cuh"

namespace oploom::cu {

// Indices without the repeats that a stride of zero makes.
struct PackedIndices {
  View<const void> packed;     // Contiguous, with extent 1 in place of each such axis.
  View<const void> stretched;  // The same memory, in the original shape.
};

PackedIndices pack_indices(const Context& context, const View<const void>& indices);

// Where one index moves a dense run of elements, restates `places` in the widest words that fit.
// Returns the size of the unit that `places` then counts in.
int regroup_in_words(kernels::AlongAxis& places, DType dtype, const void* arr, const void* values);

// The places of a call on a contiguous `arr`, as rows that each go whole to one row of `arr`.
// Where the index changes from one element to the next, the rows are one element wide.
class RowPlaces {
 public:
  struct Row {
    int64_t target;  // Which row of `arr`, or -1 if the index is out of range.
    int64_t values;  // The offset of its first value.
  };

  RowPlaces(const kernels::AlongAxis& places, kernels::IndexSpan indices, int64_t arr_size);

  // A row whose index may still be on its way from memory.
  struct Pending {
    int64_t index;
    int64_t line;
    int64_t values;
  };

  __device__ __forceinline__ Pending fetch(int64_t row) const {
    const auto [index_offset, line, values] = offsets_(row).of;
    return {indices_[index_offset], line, values};
  }

  __device__ __forceinline__ Row resolve(Pending row) const {
    const int64_t index = kernels::wrap_index(row.index, length_, wrap_);
    return {index < 0 ? -1 : row.line + index * step_, row.values};
  }

  __device__ __forceinline__ Row operator[](int64_t row) const { return resolve(fetch(row)); }

  // For a row whose index is out of range.
  __device__ __forceinline__ void report(int64_t row, const FaultSite& site,
                                         Verdict verdict) const {
    const int64_t position = offsets_(row).of[0];
    verdict.fail();
    site.report(position, indices_[position], length_);
  }

  int axes;  // How many of the places' axes number the rows.
  int64_t count;
  int64_t width;
  int64_t value_stride;  // Along a row.
  int64_t targets;

 private:
  Offsets<3> offsets_;
  kernels::IndexSpan indices_;
  int64_t length_;
  int64_t wrap_;
  int64_t step_;
};

// Finds, for each target, the last row that goes to it. Scratch: 4 bytes a target, or 8 from 2^32
// rows on, of which it touches at most 16 times as many as there are rows.
class LastRows {
 public:
  LastRows(const Context& context, const RowPlaces& rows);

  // Only for a target that some row goes to.
  __device__ __forceinline__ int64_t operator[](int64_t target) const {
    return wide_ ? static_cast<const int64_t*>(rows_)[target]
                 : static_cast<const uint32_t*>(rows_)[target];
  }

 private:
  bool wide_;
  const void* rows_;
};

}  // namespace oploom::cu
