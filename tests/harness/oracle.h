// What a call must give, by the op's reference loop, and how closely.
#pragma once

#include <string>
#include <vector>

#include "oploom/testing/calls.h"

namespace oploom::testing {

// `op` with its reference loop for a CPU kernel. A view or a composite is its own reference.
OpDef reference_of(const OpDef& op);

// `op` computed by its `composite`.
OpDef decomposition_of(const OpDef& op);

class Oracle {
 public:
  // Runs the reference on a CPU copy of `args`, and lets its errors through. `tolerance` is a
  // spec's.
  Oracle(const OpDef& op, const Args& args, double tolerance);

  const Results& results() const { return results_; }

  // Throws CheckFailure unless `actual` is the reference's, within the tolerance.
  void verify(const Results& actual) const;

  // The same for two other results of this call, as numbers: dtypes, layouts and zeros' signs aside.
  void verify_numbers(const Results& actual, const Results& expected) const;

 private:
  const std::vector<double>& magnitudes(size_t result) const;
  void add_mixed_signs(size_t result) const;

  // Runs the reference on the inputs' magnitudes with one choice of signs, and returns its results.
  std::vector<std::vector<double>> add_magnitudes(int negated, int64_t bits) const;

  OpDef reference_;
  Args args_;
  double tolerance_;
  Results results_;
  mutable std::vector<std::vector<double>> magnitudes_;
};

struct Rejection {
  std::string type;  // "ValueError", for instance; empty if nothing was thrown.
  std::string message;
};

// The oploom error that `body` throws, at once or when the GPU has caught up.
Rejection rejection_of(FunctionRef<void()> body);

}  // namespace oploom::testing
