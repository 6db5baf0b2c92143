#include "oploom/testing/oracle.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "oploom/runtime/cpu.h"
#include "oploom/runtime/selected_rows.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/conditions.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

bool is_float_tensor(const Value& arg) { return arg.is_tensor() && is_float(arg.tensor().dtype()); }

// The float tensors' finite magnitudes. Argument `negated` is turned negative, wherever an element's
// position has all of `bits`.
Args magnitudes_of(Args args, int negated, int64_t bits = 0) {
  for (int i = 0; i < std::ssize(args); ++i) {
    if (!is_float_tensor(args[i])) continue;
    int64_t position = 0;
    args[i] = mapped(args[i].tensor(), args[i].tensor().dtype(), [&](double value) {
      const bool negative = (position++ & bits) == bits && i == negated;
      return std::isfinite(value) ? std::copysign(value, negative ? -1 : 1) : 0;
    });
  }
  return args;
}

bool same_integers(const Results& a, const Results& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return is_float(x.dtype()) || to_doubles(x) == to_doubles(y);
  });
}

// Whether an op that both computes and chooses, as a gate does, met a near-tie: its choices differ
// from the reference's, but are those for inputs within the tolerance. Equal inputs stay equal, so
// a true tie has one answer.
bool met_a_near_tie(const OpDef& reference, const Args& args, double tolerance,
                    const Results& actual, const Results& expected) {
  constexpr int kAttempts = 32;
  const auto is_computed = [](const Tensor& result) { return is_float(result.dtype()); };
  if (std::ranges::none_of(expected, is_computed) || same_integers(actual, expected)) return false;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Args nudged = with_floats(reference, args, DType::kFloat64);
    for (Value& arg : nudged) {
      if (!is_float_tensor(arg)) continue;
      arg = mapped(arg.tensor(), arg.tensor().dtype(), [&](double value) {
        const double share = random_unit(bit_cast<uint64_t>(value), attempt);
        return value * (1 - share * tolerance * epsilon_of(DType::kFloat32));
      });
    }
    if (same_integers(actual, run(reference, nudged))) return true;
  }
  return false;
}

}  // namespace

OpDef reference_of(const OpDef& op) {
  OpDef reference = op;
  reference.cpu = op.reference;
  return reference;
}

OpDef decomposition_of(const OpDef& op) {
  OpDef decomposition = op;
  decomposition.reference = decomposition.cpu = decomposition.cuda = nullptr;
  return decomposition;
}

Oracle::Oracle(const OpDef& op, const Args& args, double tolerance)
    : reference_(reference_of(op)), args_(on_device(args, Device::cpu())), tolerance_(tolerance) {
  const CpuScope scope(get_instruction_set(), 1);
  const Poison poison(Poison::kOracle);
  results_ = run(reference_, args_);
}

void Oracle::verify(const Results& actual) const {
  const std::vector<std::string_view> names = result_names(reference_);
  for (size_t i = 0; i < results_.size(); ++i) {
    if (tolerance_ == 0 || actual[i].dtype() != results_[i].dtype() ||
        actual[i].is_selected_rows() != results_[i].is_selected_rows()) {
      expect_equal(names[i], actual[i], results_[i]);
    }
  }
  if (tolerance_ > 0 && !met_a_near_tie(reference_, args_, tolerance_, actual, results_)) {
    verify_numbers(actual, results_);
  }
}

void Oracle::verify_numbers(const Results& actual, const Results& expected) const {
  const std::vector<std::string_view> names = result_names(reference_);
  for (size_t i = 0; i < expected.size(); ++i) {
    // Magnitudes are kept for the stored rows alone, but two layouts are compared as dense tables.
    const bool densified = results_[i].is_selected_rows() &&
                           actual[i].is_selected_rows() != expected[i].is_selected_rows();
    std::vector<int64_t> rows;
    if (densified) rows = SelectedRows(results_[i]).rows().to_vector<int64_t>();
    const DType dtype = actual[i].dtype();
    const DType accumulator = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
    const double underflow = spacing_at(0, accumulator) / epsilon_of(accumulator);
    const auto allowed = [&](int64_t position, double value) {
      if (tolerance_ == 0) return 0.0;
      double magnitude = std::abs(value);
      if (densified) {
        const int64_t width = results_[i].shape().product(1);
        const auto row = std::ranges::find(rows, position / width);
        if (row == rows.end()) return 0.0;
        position = (row - rows.begin()) * width + position % width;
      }
      magnitude = std::max(magnitude, magnitudes(i).at(position));
      return tolerance_ * (epsilon_of(accumulator) * magnitude + underflow) +
             spacing_at(value, dtype);
    };
    try {
      expect_near(names[i], actual[i], expected[i], allowed);
    } catch (const CheckFailure&) {
      add_mixed_signs(i);
      expect_near(names[i], actual[i], expected[i], allowed);
    }
  }
}

// Rounding errors follow the terms, not their sum. Positive inputs keep a sum from cancelling, and
// negating each input in turn does the same for a difference.
const std::vector<double>& Oracle::magnitudes(size_t result) const {
  if (!magnitudes_.empty()) return magnitudes_[result];
  for (const Tensor& tensor : results_) magnitudes_.emplace_back(elements_of(tensor).size());
  for (int negated = -1; negated < std::ssize(args_); ++negated) {
    if (negated < 0 || is_float_tensor(args_[negated])) add_magnitudes(negated, 0);
  }
  return magnitudes_[result];
}

// An op that is linear in an input may also subtract some of its elements from others. No choice of
// their signs gives more than the sum of its terms' magnitudes. This is slow, and seldom needed.
void Oracle::add_mixed_signs(size_t result) const {
  if (magnitudes_.empty()) return;
  const std::vector<double> positive = add_magnitudes(-1, 0)[result];
  for (int arg = 0; arg < std::ssize(args_); ++arg) {
    if (!is_float_tensor(args_[arg]) ||
        !std::ranges::equal(add_magnitudes(arg, 0)[result], positive, {}, std::negate())) {
      continue;
    }
    const int64_t size = elements_of(args_[arg].tensor()).size();
    for (int64_t bit = 1; bit < size; bit *= 2) add_magnitudes(arg, bit);
  }
}

std::vector<std::vector<double>> Oracle::add_magnitudes(int negated, int64_t bits) const {
  const Args wide = with_floats(reference_, args_, DType::kFloat64);
  Results results;
  // An op may refuse these inputs, which then say nothing about its errors.
  rejection_of([&] { results = run(reference_, magnitudes_of(wide, negated, bits)); });
  std::vector<std::vector<double>> values(results_.size());
  for (size_t i = 0; i < results.size(); ++i) {
    values[i] = to_doubles(elements_of(results[i]));
    if (values[i].size() != magnitudes_[i].size()) continue;
    for (size_t j = 0; j < values[i].size(); ++j) {
      if (std::isfinite(values[i][j])) {
        magnitudes_[i][j] = std::max(magnitudes_[i][j], std::abs(values[i][j]));
      }
    }
  }
  return values;
}

Rejection rejection_of(FunctionRef<void()> body) {
  try {
    body();
    if (cuda_device_count() > 0) synchronize();
    return {};
  } catch (const TypeError& error) {
    return {"TypeError", error.what()};
  } catch (const ValueError& error) {
    return {"ValueError", error.what()};
  } catch (const IndexError& error) {
    return {"IndexError", error.what()};
  } catch (const MemoryError& error) {
    return {"MemoryError", error.what()};
  } catch (const Error& error) {
    return {"RuntimeError", error.what()};
  }
}

}  // namespace oploom::testing
