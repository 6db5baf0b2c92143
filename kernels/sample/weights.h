// The weights of logits, exp((logit - top) * sharpness), on the CPU.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/common/float_at.h"

namespace oploom::kernels::sample {

// Contiguous floats. Those that are weighed are at most 32 bits wide.
struct Logits {
  const void* data;
  DType dtype;

  float operator[](int64_t i) const { return float_at<float>(data, dtype, i); }
  Logits operator+(int64_t i) const {
    return {static_cast<const std::byte*>(data) + i * size_of(dtype), dtype};
  }
};

struct Weighing {
  float top;  // The largest logit, which is finite.
  float sharpness;
  float floor = -INFINITY;  // Logits below this weigh nothing.
};

// The most logits whose weights are summed in one go.
inline constexpr int64_t kBlock = 1024;

// Returns the sum of the weights, and writes them to `weights` unless it is null. That has room for
// kSummitsPerBlock more.
float weigh(Logits logits, int64_t count, const Weighing& weighing, float* weights = nullptr);

// A peak is the largest of this many logits that lie near each other. The last few may be -inf.
inline constexpr int64_t kLogitsPerPeak = 8;
inline constexpr int64_t kPeaksPerBlock = kBlock / kLogitsPerPeak;

// A summit is the largest of some peaks, or -inf. This is also the most lanes that a vector has.
inline constexpr int64_t kSummitsPerBlock = 16;

// For each block, of which the last may be short.
struct Survey {
  float* tops;     // The largest logit.
  float* origins;  // A round number near the top, unless that is -inf.
  float* masses;   // The sum of exp(logit - origin). NaN if a logit is NaN or +inf.
  float* peaks;
  float* summits;

  Survey from(int64_t block) const {
    return {tops + block, origins + block, masses + block, peaks + block * kPeaksPerBlock,
            summits + block * kSummitsPerBlock};
  }
};

void survey(Logits logits, int64_t count, const Survey& found);

// The place of the first logit that reaches `floor`, or 0 if none does.
int64_t first_reaching(Logits logits, int64_t count, float floor);

// Room for `most` logits and their places.
struct Shortlist {
  int64_t most;
  float* logits;
  int32_t* places;
  int32_t* stretches;  // Scratch, with room for kPeaksPerBlock more.
};

// Lists the logits that reach `floor`, in order. Returns how many there are, or -1 if they do not fit.
int64_t list_reaching(Logits logits, int64_t count, const Survey& found, float floor,
                      const Shortlist& list);

}  // namespace oploom::kernels::sample
