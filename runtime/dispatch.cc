#include "oploom/runtime/dispatch.h"

#include <algorithm>
#include <utility>

#include "oploom/runtime/autograd.h"
#include "oploom/runtime/axis_order.h"
#include "oploom/runtime/gpu.h"
#include "oploom/runtime/gradient.h"
#include "oploom/runtime/node.h"
#include "oploom/runtime/op_node.h"
#include "oploom/runtime/overlap.h"
#include "oploom/runtime/recorder.h"
#include "oploom/runtime/storage.h"

namespace oploom {
namespace {

bool reads(const Call& call, size_t param) {
  return call.args[param].is_tensor() && !call.op->params[param].shape_only;
}

void run_composite(const Call& call, std::span<Tensor> outputs) {
  const OpDef& op = *call.op;
  const GradScope scope(op.is_transparent() && is_grad_enabled());
  const bool into_targets = outputs[0].defined();
  op.composite(call, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Meta& declared = call.outputs[i];
    const auto agree = [](int64_t got, int64_t wanted) {
      return got == wanted || wanted == kUnknown;
    };
    if (outputs[i].dtype() != declared.dtype ||
        !std::ranges::equal(outputs[i].shape(), declared.shape, agree)) {
      throw Error(concat("its composite gives ", op.outputs[i].name, " as ", outputs[i],
                         ", but its spec declares ", declared.dtype, declared.shape));
    }
    // A composite may hand an argument through, whose history must stay its own.
    if (!into_targets && !outputs[i].is_only_handle()) {
      outputs[i] =
          with_edge(outputs[i].detach(), is_grad_enabled() ? outputs[i].impl().edge : Edge());
      if (!outputs[i].is_selected_rows()) mark_as_view(outputs[i]);
    }
  }
}

Tensor run_view(const Call& call) {
  Tensor result = call.op->view(call);
  if (!result.is_only_handle()) result = result.detach();
  if (elements_of(result).impl().storage.use_count() > 1) mark_as_view(result);
  return result;
}

// The plain form. A kernel fills those of `outputs` that are already defined.
void run(const Call& call, std::span<Tensor> outputs) {
  if (call.op->view != nullptr) {
    outputs[0] = run_view(call);
  } else if (call.op->is_composite()) {
    run_composite(call, outputs);
  } else {
    launch(kernel_for(call), call, outputs);
  }
}

void check_writable(std::string_view name, const Tensor& target) {
  elements_of(target).view();
  if (target.is_read_only()) throw ValueError(concat(name, " is read-only"));
  if (overlaps_itself(target)) {
    throw ValueError(concat(name, " overlaps itself, as a broadcast does: its shape is ",
                            target.shape(), " and its strides are ", target.strides()));
  }
}

// Gives tensors of one shape their axes in the order of `target`'s memory, so that a transposed
// one need not be copied.
void follow_memory_of(const Tensor& target, std::span<Value> args) {
  const auto differs = [&](const Value& arg) {
    return arg.is_tensor() &&
           (arg.tensor().is_selected_rows() || arg.tensor().shape() != target.shape());
  };
  if (std::ranges::any_of(args, differs) || target.is_contiguous()) return;
  const Dims order = memory_order(target.shape(), target.strides());
  const Dims shape = reordered(target.shape(), order);
  for (Value& arg : args) {
    if (arg.is_tensor())
      arg = arg.tensor().as_strided(shape, reordered(arg.tensor().strides(), order));
  }
}

// Runs an op with `mutated` inputs.
void mutate(const Call& call, uint32_t tracked) {
  const std::span<const Param> params = call.op->params;
  std::array<Tensor, kMaxParams> targets;
  for (size_t i = 0; i < params.size(); ++i) {
    if ((tracked >> i & 1U) != 0) {
      throw Error(concat(params[i].name, " requires grad, but this op works in place and has no ",
                         "gradient; call it under no_grad"));
    }
    if (!params[i].mutated || call.args[i].is_none()) continue;
    check_writable(params[i].name, call.args[i].tensor());
    if (call.op->elementwise && i == 0) follow_memory_of(Tensor(call.args[0].tensor()), call.args);
    targets[i] = call.args[i].tensor();
    for (size_t j = 0; j < params.size(); ++j) {
      if (j == i || !reads(call, j) || !may_overlap(targets[i], call.args[j].tensor())) continue;
      if (params[j].mutated) throw ValueError(concat(params[i].name, " overlaps ", params[j].name));
      call.args[j] = call.args[j].tensor().clone();
    }
    call.args[i] = targets[i].contiguous();
  }
  launch(kernel_for(call), call, {});
  for (size_t i = 0; i < params.size(); ++i) {
    if (targets[i].defined() && !elements_of(targets[i]).is_contiguous()) {
      elements_of(targets[i]).copy_from(elements_of(call.args[i].tensor()));
    }
  }
}

void check_target(const Call& call, size_t output, const Tensor& target, Form form, bool tracked) {
  const OpDef& op = *call.op;
  const Meta& wanted = call.outputs[output];
  const auto name = [&] {
    if (form == Form::kInPlace) return std::string(op.params[op.in_place].name);
    return op.outputs.size() == 1 ? std::string("out") : concat("out[", output, "]");
  };
  const auto mismatch = [&] {
    return concat(name(), " must be ", wanted.dtype, wanted.shape, ", but is ", target);
  };
  if (!target.defined() || target.is_selected_rows() || target.dtype() != wanted.dtype)
    throw TypeError(mismatch());
  if (target.shape() != wanted.shape) throw ValueError(mismatch());
  if (target.device() != call.device) {
    throw ValueError(concat(name(), " must be on ", call.device, ", but is on ", target.device()));
  }
  check_writable(name(), target);

  if (!is_grad_enabled() || !is_float(wanted.dtype)) return;
  if (form == Form::kInPlace && target.requires_grad() && target.is_leaf()) {
    throw Error(
        concat(name(), " is a leaf that requires grad, so it changes in place only under no_grad"));
  }
  if (target.impl().is_view && (tracked || target.requires_grad())) {
    throw Error(concat(name(), " is a view, and autograd cannot follow a write into one; use the ",
                       "plain form, or no_grad"));
  }
}

// Whether the kernel can write straight to `target`.
bool takes_output(const Call& call, const Tensor& target) {
  const OpDef& op = *call.op;
  bool suits = target.is_contiguous() || (op.elementwise && op.outputs[0].strided);
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!reads(call, i)) continue;
    const Tensor& input = call.args[i].tensor();
    if (!may_overlap(input, target)) continue;
    const bool in_place = static_cast<int>(i) == op.in_place;
    const bool is_target =
        input.impl().data == target.impl().data && input.dtype() == target.dtype() &&
        input.shape() == target.shape() &&
        (target.is_contiguous() ? input.is_contiguous() : input.strides() == target.strides());
    if (!is_target || !(in_place || op.elementwise)) return false;
    suits = suits || (in_place && op.outputs[0].strided && op.params[i].strided);
  }
  return suits;
}

// Gives the gradient its own copy of each input that it needs and the targets are about to change.
void protect_saved_inputs(const Call& call, uint32_t tracked, std::span<const Tensor> targets) {
  const uint32_t saved = saved_for_gradient(call, tracked).args;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if ((saved >> i & 1U) == 0 || !reads(call, i)) continue;
    const Tensor& input = call.args[i].tensor();
    const auto shares_storage = [&](const Tensor& target) {
      return target.impl().storage == elements_of(input).impl().storage;
    };
    if (std::ranges::any_of(targets, shares_storage))
      call.args[i] = with_edge(input.clone(), input.impl().edge);
  }
}

// Runs on a copy of the target, so that a failure that a GPU finds later leaves it unchanged too.
void run_in_place_on_copy(const Call& call, std::span<Tensor> results) {
  Value& arg = call.args[call.op->in_place];
  results[0] = arg.tensor().clone();
  const Value original = std::exchange(arg, results[0]);
  run(call, results);
  arg = original;
}

// The `out` and in-place forms. Under autograd they are the plain form and a copy.
void write_into(const Call& call, uint32_t tracked, std::span<Tensor> targets, Form form) {
  const OpDef& op = *call.op;
  for (size_t i = 0; i < targets.size(); ++i) {
    check_target(call, i, targets[i], form, tracked != 0);
    for (size_t j = 0; j < i; ++j) {
      const bool packed = targets[i].is_contiguous() && targets[j].is_contiguous();
      if (may_overlap(targets[i], targets[j]) &&
          (packed || targets[i].impl().data == targets[j].impl().data)) {
        throw ValueError(concat("out[", j, "] overlaps out[", i, "]"));
      }
    }
  }

  std::array<Tensor, kMaxOutputs> buffer;
  const std::span<Tensor> results(buffer.data(), targets.size());
  if (tracked != 0) protect_saved_inputs(call, tracked, targets);
  for (size_t i = 0; tracked == 0 && !op.is_composite() && i < targets.size(); ++i) {
    if (takes_output(call, targets[i])) results[i] = targets[i];
  }
  // A composite gets all of the targets or none, and may pass them on to the op that it calls.
  const auto is_taken = [&](const Tensor& target) { return takes_output(call, target); };
  if (tracked == 0 && op.is_composite() && op.in_place < 0 &&
      std::ranges::all_of(targets, is_taken)) {
    std::ranges::copy(targets, results.begin());
  }
  if (form == Form::kInPlace && !results[0].defined() && !op.is_composite()) {
    run_in_place_on_copy(call, results);
  } else {
    run(call, results);
  }
  if (tracked != 0 && !op.is_transparent()) attach_gradient(call, tracked, results);

  for (size_t i = 0; i < targets.size(); ++i) {
    const bool direct = results[i].is(targets[i]);
    if (!direct) targets[i].copy_from(results[i]);
    if (is_grad_enabled()) replace_history(targets[i], direct ? Edge() : results[i].impl().edge);
  }
}

void record(Recorder& recorder, const Call& call, uint32_t tracked, std::span<Tensor> outputs,
            Form form) {
  if (form != Form::kPlain) {
    throw ValueError("a program cannot record out= or an in-place form; use the plain one");
  }
  recorder.record(call, outputs);
  if (tracked != 0) attach_recorded_gradient(call, tracked, outputs);
}

void run_or_record(const Call& call, std::span<Tensor> outputs, Form form) {
  const OpDef& op = *call.op;
  const uint32_t tracked = is_grad_enabled() ? tracked_args(call) : 0;
  if (form == Form::kPlain) std::ranges::fill(outputs, Tensor());
  if (Recorder* recorder = current_recorder())
    return record(*recorder, call, tracked, outputs, form);

  for (const Value& arg : call.args) {
    if (arg.is_tensor() && arg.tensor().is_symbolic()) arg.tensor().view();  // Throws.
  }
  if (op.outputs.empty()) return mutate(call, tracked);
  if (form == Form::kInPlace) outputs[0] = call.args[op.in_place].tensor();
  if (form != Form::kPlain) return write_into(call, tracked, outputs, form);
  run(call, outputs);
  if (tracked != 0 && !op.is_transparent()) attach_gradient(call, tracked, outputs);
}

template <class Step>
auto naming_errors(const OpDef& op, Form form, const Step& step) try {
  return step();
} catch (Error& error) {
  error.add_context(concat(op.name, form == Form::kInPlace ? "_" : ""));
  throw;
}

}  // namespace

void dispatch(const OpDef& op, std::span<Value> args, std::span<Tensor> outputs, Form form) {
  const Call call = naming_errors(op, form, [&] { return check_call(op, args); });
  // Such an error is an earlier op's, and names it.
  if (!call.device.is_cpu() && current_recorder() == nullptr)
    gpu(call.device).throw_pending_error();
  naming_errors(op, form, [&] { run_or_record(call, outputs, form); });
}

Tensor dispatch(const OpDef& op, std::initializer_list<Value> args) {
  std::vector<Value> all(args);
  for (size_t i = all.size(); i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    all.push_back(param.default_value != nullptr ? param.default_value() : Value());
  }
  Tensor result;
  dispatch(op, all, {&result, 1});
  return result;
}

}  // namespace oploom
