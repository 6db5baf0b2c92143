// The checks of one call of an op, which the generated tests and OpTest share.
#pragma once

#include "oploom/testing/calls.h"
#include "oploom/testing/checks.h"

namespace oploom::testing {

// Throughout, `args` are on the CPU and are moved to `device`, and `tolerance` is a spec's.

// Against the reference, under all conditions.
void check_call_on(Device device, const OpDef& op, const Args& args, double tolerance, Rng& rng);

// `out=` and the in-place form, where the op has them.
void check_forms_on(Device device, const OpDef& op, const Args& args, double tolerance, Rng& rng);

// Every form throws an error of this type that names the op, and changes no argument.
void check_raises_on(Device device, const OpDef& op, const Args& args, std::string_view type);

// For a call whose data may be bad: it raises what the reference raises, or gives what it gives.
void check_outcome_on(Device device, const OpDef& op, const Args& args, double tolerance, Rng& rng);

// The results, or the error, and the gradients that an example states.
void check_example_on(Device device, const OpDef& op, const Example& example, double tolerance);

bool has_gradient(const OpDef& op, const Param& param, const Value& arg);

// A call as a function of the inputs that have a gradient.
struct Differentiable {
  Differentiable(const OpDef& op, const Args& args);

  std::vector<std::string_view> names;
  Tensors inputs;  // Dense floats.
  Function function;
};

}  // namespace oploom::testing
