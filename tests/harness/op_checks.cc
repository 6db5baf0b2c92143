#include "oploom/testing/op_checks.h"

#include <algorithm>
#include <cmath>

#include "oploom/runtime/cpu.h"
#include "oploom/testing/conditions.h"
#include "oploom/testing/oracle.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

Args with_attrs_as_tensors(const OpDef& op, Args args, Device device, Rng& rng) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (op.params[i].from_tensor && args[i].kind() == Value::Kind::kInt && rng.chance(0.2)) {
      args[i] = tensor<int64_t>({args[i].get<int64_t>()}, rng.pick({Dims{}, Dims{1}})).to(device);
    }
  }
  return args;
}

size_t position_of(std::string_view name, const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw CheckFailure(concat("the call has no result called ", name));
  return found - names.begin();
}

// Examples are written in decimal, to a few digits where the op is not exact.
void expect_as_written(std::string_view name, const Tensor& actual, const Tensor& written,
                       bool exact) {
  // Nested lists cannot spell every empty shape.
  if (actual.size() == 0 && written.size() == 0) return;
  if (written.is_selected_rows() && !actual.is_selected_rows()) {
    throw CheckFailure(concat(name, " is dense, not SelectedRows"));
  }
  expect_near(name, actual, written, [&](int64_t, double value) {
    const double spacing = spacing_at(value, actual.dtype());
    if (exact) return size_of(actual.dtype()) == 2 ? spacing / 2 : 2 * spacing;
    return spacing + 1e-5 * std::abs(value) + 1e-6;
  });
}

void check_example_gradients(const OpDef& op, const Args& args, const Example& example) {
  const Differentiable call(op, args);
  Tensors ones;
  for (const Tensor& output : call.function(call.inputs)) {
    if (!is_float(output.dtype())) continue;
    ones.push_back(
        generate(output.shape(), output.dtype(), [](int64_t) { return 1.0; }).to(output.device()));
  }
  const Tensors parts = gradients(call.function, call.inputs, ones);
  for (const Named& expected : example.grad) {
    const size_t first = position_of(expected.name, call.names) * ones.size();
    Tensor total = parts.at(first);
    for (size_t output = 1; output < ones.size(); ++output) {
      std::vector<double> sum = to_doubles(total);
      std::ranges::transform(sum, to_doubles(parts[first + output]), sum.begin(), std::plus());
      total = from_doubles(sum, total.shape(), total.dtype());
    }
    expect_as_written(concat("the gradient of ", expected.name), total, expected.value.tensor(),
                      /*exact=*/false);
  }
}

}  // namespace

void check_call_on(Device device, const OpDef& op, const Args& args, double tolerance, Rng& rng) {
  const Oracle oracle(op, args, tolerance);
  const auto verify = [&](const Results& actual) {
    for (const Tensor& result : actual) {
      if (result.device() != device) throw CheckFailure(concat("a result is on ", result.device()));
    }
    oracle.verify(actual);
  };
  check_all_conditions([&](const Args& varied) { return run(op, varied); },
                       with_attrs_as_tensors(op, on_device(args, device), device, rng), device,
                       verify, rng);
}

void check_raises_on(Device device, const OpDef& op, const Args& args, std::string_view type) {
  for (const Form form : {Form::kPlain, Form::kInPlace}) {
    if (form == Form::kInPlace && (op.in_place < 0 || !args[op.in_place].is_tensor())) continue;
    const Args moved = on_device(args, device);
    const Rejection rejection = rejection_of([&] {
      Args normalised = moved;
      Results outputs(op.outputs.size());
      dispatch(op, normalised, outputs, form);
    });
    if (rejection.type != type) {
      throw CheckFailure(concat("expected ", type, ", but got ",
                                rejection.type.empty() ? "no error" : rejection.type, " ",
                                rejection.message));
    }
    // A GPU reports bad data later, in the name of the kernel that found it.
    if (device.is_cpu() && !rejection.message.starts_with(op.name)) {
      throw CheckFailure(concat("the error does not name the op: ", rejection.message));
    }
    for (size_t i = 0; i < args.size(); ++i) {
      if (!args[i].is_tensor()) continue;
      expect_same_bits(concat("after the error, ", op.params[i].name), moved[i].tensor(),
                       args[i].tensor());
    }
  }
}

void check_outcome_on(Device device, const OpDef& op, const Args& args, double tolerance,
                      Rng& rng) {
  std::optional<Oracle> oracle;
  const Rejection rejection = rejection_of([&] { oracle.emplace(op, args, tolerance); });
  if (!oracle) {
    const CpuScope scope(rng.pick(instruction_sets()), rng.pick({1, 2, 7}));
    check_raises_on(device, op, args, rejection.type);
    return;
  }
  // The arguments keep their strides, even those of zero.
  Args moved = on_device(args, device);
  for (size_t i = 0; i < args.size(); ++i) {
    if (!args[i].is_tensor() || args[i].tensor().is_selected_rows()) continue;
    const Tensor& original = args[i].tensor();
    Dims strides = moved[i].tensor().strides();
    for (int axis = 0; axis < strides.size(); ++axis) {
      if (original.strides()[axis] == 0) strides[axis] = 0;
    }
    moved[i] = moved[i].tensor().as_strided(original.shape(), strides);
  }
  check_repeatable([&](const Args& varied) { return run(op, varied); }, moved, device,
                   [&](const Results& actual) { oracle->verify(actual); }, rng);
}

void check_example_on(Device device, const OpDef& op, const Example& example, double tolerance) {
  const Poison poison;
  const Args args = named_args(op, example.call);
  in_context([&] { return concat("calling ", describe(op, args)); },
             [&] {
               if (!example.raises.empty()) {
                 check_raises_on(device, op, args, example.raises);
                 return;
               }
               const Args moved = on_device(args, device);
               const Results results = run(op, moved);
               for (const Named& expected : example.gives) {
                 expect_as_written(expected.name,
                                   results.at(position_of(expected.name, result_names(op))),
                                   expected.value.tensor(), tolerance == 0);
               }
               if (!example.grad.empty()) check_example_gradients(op, moved, example);
             });
}

bool has_gradient(const OpDef& op, const Param& param, const Value& arg) {
  const bool by_parts = op.is_transparent() && !param.stops_gradient && !param.shape_only;
  return (param.differentiable || by_parts) && arg.is_tensor() && is_float(arg.tensor().dtype());
}

Differentiable::Differentiable(const OpDef& op, const Args& args) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < args.size(); ++i) {
    const Param& param = op.params[i];
    if (has_gradient(op, param, args[i])) {
      positions.push_back(i);
      names.push_back(param.name);
      inputs.push_back(elements_of(args[i].tensor()));
    }
  }
  function = [&op, args, positions](const Tensors& varied) {
    Args changed = args;
    for (size_t i = 0; i < positions.size(); ++i) {
      changed[positions[i]] = with_elements(args[positions[i]].tensor(), varied[i]);
    }
    return run(op, changed);
  };
}

}  // namespace oploom::testing
