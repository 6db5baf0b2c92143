// Top-k of evenly spaced lines on the CPU, in the order of order_key.h: best first, and ties to the
// lower index. It is behind every op that selects or sorts.
//
//   const auto rows = Selection::of_rows(DType::kFloat32, tokens, experts, 2);
//   select(rows, scores, best_scores, best_experts, context.scratch<std::byte>(scratch_bytes(rows)));
#pragma once

#include <cstddef>
#include <cstdint>

#include "oploom/runtime/context.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels {

// The input is a matrix of `lines` by `length`, and both outputs are `lines` by `k`.
struct Selection {
  DType dtype;
  bool largest;
  int64_t lines;
  int64_t length;
  int64_t k;  // From 1 to `length`.
  MatrixStrides input;
  MatrixStrides output;

  // The largest of each row of a contiguous matrix.
  static Selection of_rows(DType dtype, int64_t rows, int64_t length, int64_t k) {
    return {dtype, true, rows, length, k, {length, 1}, {k, 1}};
  }
};

// A longer line is sorted whole, whatever `k` is.
inline constexpr int64_t kLongestFilteredLine = int64_t{1} << 30;

// Lines that are interleaved in memory are best passed in multiples of this.
inline constexpr int64_t kLinesAtOnce = 16;

// Enough for fewer lines too. It is a multiple of 64.
int64_t scratch_bytes(const Selection& selection);

// Runs on the calling thread, which shares long sorts with the threads of `team` if there is one.
// `scratch` is 64-byte aligned.
void select(const Selection& selection, const void* input, void* values, int64_t* indices,
            std::byte* scratch, const Context* team = nullptr);

}  // namespace oploom::kernels
