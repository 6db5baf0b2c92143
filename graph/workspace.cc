#include "oploom/graph/workspace.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "oploom/graph/listing.h"
#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/engine.h"
#include "oploom/runtime/gradient.h"
#include "oploom/runtime/selected_rows.h"
#include "oploom/runtime/storage.h"

namespace oploom::graph {
namespace {

using Kind = Plan::Task::Kind;

// INT64_MAX on overflow.
int64_t byte_count(const Meta& meta) {
  if (std::ranges::find(meta.shape, 0) != meta.shape.end()) return 0;
  int64_t bytes = size_of(meta.dtype);
  for (const int64_t extent : meta.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return INT64_MAX;
  }
  return bytes;
}

bool same_layout(const TensorImpl& a, const TensorImpl& b) {
  return a.shape == b.shape && a.strides == b.strides && a.dtype == b.dtype &&
         a.device == b.device && a.read_only == b.read_only;
}

// The position of a call's only tensor argument.
int only_tensor(const Plan::Task& task) {
  const auto present = [](int slot) { return slot != kAbsent; };
  if (std::ranges::count_if(task.args, present) != 1) return kAbsent;
  return *std::ranges::find_if(task.args, present);
}

// The dispatcher swaps a strided or overlapping argument for a copy, which must not last into the
// next run.
void run_update(const OpDef& op, std::span<const Value> args) {
  std::array<Value, kMaxParams> own;
  std::ranges::copy(args, own.begin());
  dispatch(op, std::span(own).first(args.size()), {});
}

}  // namespace

Workspace::Workspace(const Graph& graph, const Plan& plan, Device device,
                     std::span<const Tensor> held)
    : graph_(graph),
      plan_(plan),
      device_(device),
      slots_(plan.slots.size()),
      buffers_(plan.buffer_count),
      prepared_(plan.tasks.size()) {
  for (Slot& slot : slots_) slot.tensor = Tensor(std::make_shared<TensorImpl>());
  for (size_t i = 0; i < held.size(); ++i) publish(plan.held[i], held[i]);
  for (size_t i = 0; i < prepared_.size(); ++i) {
    const Plan::Task& task = plan.tasks[i];
    if (task.kind == Kind::kGradient) continue;
    prepared_[i].args.resize(task.args.size());
    prepared_[i].base = only_tensor(task);
    for (size_t k = 0; k < task.outputs.size(); ++k) {
      prepared_[i].outputs[k] = slots_[task.outputs[k]].tensor;
    }
  }
}

std::vector<Tensor> Workspace::run(std::span<const Tensor> inputs) {
  ++run_;
  pool_.begin_run(current_allocator(Device::cpu()));
  try {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Plan::Slot& slot = plan_.slots[plan_.inputs[i]];
      const Tensor placed = inputs[i].to(device_of(slot, device_));
      publish(plan_.inputs[i], slot.updated ? placed.clone() : placed);
    }
    run_tasks();
    std::vector<Tensor> results = take_results();
    pool_.end_run();
    return results;
  } catch (...) {
    abandon_run();
    throw;
  }
}

void Workspace::run_tasks() {
  const AllocatorScope temporaries(DeviceType::kCpu, pool_);
  for (size_t i = 0; i < prepared_.size(); ++i) {
    const Plan::Task& task = plan_.tasks[i];
    try {
      run_task(task, prepared_[i]);
    } catch (Error& error) {
      const auto guard = graph_.lock();
      error.add_context(concat("in `", describe(graph_, *task.step), "`"));
      throw;
    }
    for (const int slot : task.released) release(slot);
  }
}

void Workspace::run_task(const Plan::Task& task, Prepared& prepared) {
  if (task.kind != Kind::kGradient && needs_check(task, prepared)) check(task, prepared);
  if (task.kind == Kind::kKernel) return run_kernel(task, prepared);

  // A result made in the pool would have to be copied out of it.
  std::optional<AllocatorScope> lasting;
  if (task.fetched) lasting.emplace(DeviceType::kCpu, pool_.source());
  switch (task.kind) {
    case Kind::kView:
      return run_view(task, prepared);
    case Kind::kUpdate:
      return run_update(*task.step->op, prepared.args);
    case Kind::kAccumulate:
      return run_accumulate(task, prepared);
    case Kind::kGradient:
      return run_gradient(task);
    default:
      return run_dispatched(task, prepared);
  }
}

bool Workspace::needs_check(const Plan::Task& task, const Prepared& prepared) const {
  if (!prepared.checked || task.reads_attrs) return true;
  return std::ranges::any_of(
      task.args, [this](int slot) { return slot != kAbsent && slots_[slot].changed_in == run_; });
}

void Workspace::check(const Plan::Task& task, Prepared& prepared) {
  const OpDef& op = *task.step->op;
  for (size_t i = 0; i < task.args.size(); ++i) {
    if (task.args[i] != kAbsent) {
      prepared.args[i] = slots_[task.args[i]].tensor;
    } else if (op.params[i].type == ParamType::kDevice) {
      prepared.args[i] =
          task.outputs.empty() ? device_ : device_of(plan_.slots[task.outputs[0]], device_);
    } else {
      prepared.args[i] = task.step->args[i].constant;
    }
  }
  prepared.call = check_call(op, prepared.args);
  prepared.shares_base = false;
  if (task.kind == Kind::kKernel) {
    prepared.kernel = kernel_for(prepared.call);
    for (size_t k = 0; k < task.outputs.size(); ++k) {
      fit_buffer(task.outputs[k], prepared.call.outputs[k], prepared.call.device);
    }
  }
  prepared.checked = true;
}

void Workspace::fit_buffer(int slot, const Meta& meta, Device device) {
  if (plan_.slots[slot].buffer == kAbsent) return;
  Buffer& buffer = buffers_[plan_.slots[slot].buffer];
  if (const int64_t bytes = byte_count(meta); !buffer.storage || bytes > buffer.bytes) {
    const AllocatorScope lasting(DeviceType::kCpu, pool_.source());
    const Tensor grown = Tensor::empty(meta.shape, meta.dtype, device);
    buffer = {grown.impl().storage, grown.impl().data, bytes};
  }
  TensorImpl& impl = slots_[slot].tensor.impl();
  if (impl.storage && impl.shape == meta.shape && impl.dtype == meta.dtype) return;
  impl.shape = meta.shape;
  impl.strides = contiguous_strides(meta.shape);
  impl.dtype = meta.dtype;
  impl.device = device;
  slots_[slot].changed_in = run_;
}

void Workspace::run_kernel(const Plan::Task& task, Prepared& prepared) {
  const size_t count = task.outputs.size();
  uint32_t sized_by_kernel = 0;
  for (size_t k = 0; k < count; ++k) {
    const Output& output = task.step->op->outputs[k];
    if (const int buffer = plan_.slots[task.outputs[k]].buffer; buffer != kAbsent) {
      TensorImpl& impl = prepared.outputs[k].impl();
      if (impl.storage == buffers_[buffer].storage) continue;
      impl.storage = buffers_[buffer].storage;
      impl.data = buffers_[buffer].data;
    } else if (output.sized_by_kernel || output.layout != Layout::kDense) {
      sized_by_kernel |= 1U << k;
    } else {
      const AllocatorScope lasting(DeviceType::kCpu, pool_.source());
      const Meta& meta = prepared.call.outputs[k];
      publish(task.outputs[k], Tensor::empty(meta.shape, meta.dtype, prepared.call.device));
    }
  }
  if (sized_by_kernel == 0) {
    return launch(prepared.kernel, prepared.call, std::span(prepared.outputs).first(count));
  }

  std::array<Tensor, kMaxOutputs> outputs;
  for (size_t k = 0; k < count; ++k) {
    if ((sized_by_kernel >> k & 1U) == 0) outputs[k] = prepared.outputs[k];
  }
  const AllocatorScope scope(DeviceType::kCpu, task.fetched ? pool_.source() : pool_);
  launch(prepared.kernel, prepared.call, std::span(outputs).first(count));
  for (size_t k = 0; k < count; ++k) {
    if ((sized_by_kernel >> k & 1U) != 0) publish(task.outputs[k], outputs[k]);
  }
}

void Workspace::run_view(const Plan::Task& task, Prepared& prepared) {
  TensorImpl& view = prepared.outputs[0].impl();
  if (prepared.shares_base) {
    const TensorImpl& base = slots_[prepared.base].tensor.impl();
    view.storage = base.storage;
    view.data = static_cast<char*>(base.data) + prepared.offset;
    return;
  }
  publish(task.outputs[0], task.step->op->view(prepared.call));
  if (prepared.base == kAbsent) return;
  const TensorImpl& base = slots_[prepared.base].tensor.impl();
  if (view.storage != base.storage) return;
  prepared.shares_base = true;
  prepared.offset = static_cast<char*>(view.data) - static_cast<char*>(base.data);
}

// Adding zeros would turn -0.0 into 0.0, and a sparse gradient into a dense one.
void Workspace::run_accumulate(const Plan::Task& task, Prepared& prepared) {
  const Slot& a = slots_[task.args[0]];
  const Slot& b = slots_[task.args[1]];
  slots_[task.outputs[0]].zero = a.zero && b.zero;
  if (a.zero || b.zero) return publish(task.outputs[0], a.zero ? b.tensor : a.tensor);
  run_dispatched(task, prepared);
}

void Workspace::run_dispatched(const Plan::Task& task, Prepared& prepared) {
  std::array<Tensor, kMaxOutputs> outputs;
  dispatch(*task.step->op, prepared.args, std::span(outputs).first(task.outputs.size()));
  for (size_t k = 0; k < task.outputs.size(); ++k) publish(task.outputs[k], outputs[k]);
}

void Workspace::run_gradient(const Plan::Task& task) {
  const Prepared& forward = prepared_[task.forward];
  const size_t output_count = task.args.size();
  std::array<Tensor, kMaxOutputs> output_grads;
  bool any = false;
  for (size_t k = 0; k < output_count; ++k) {
    if (task.args[k] == kAbsent || slots_[task.args[k]].zero) continue;
    output_grads[k] = slots_[task.args[k]].tensor;
    if (output_grads[k].shape() != forward.outputs[k].shape()) {
      throw ValueError(
          concat("the gradient of a ", forward.outputs[k], " cannot be a ", output_grads[k]));
    }
    any = true;
  }
  uint32_t wanted = 0;
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (task.outputs[i] != kAbsent) wanted |= 1U << i;
  }

  std::array<Tensor, kMaxParams> arg_grads;
  if (any) {
    compute_gradient(forward.call, std::span(forward.outputs).first(output_count),
                     std::span(output_grads).first(output_count), wanted,
                     std::span(arg_grads).first(task.outputs.size()));
  }
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (task.outputs[i] == kAbsent) continue;
    const bool zero = !arg_grads[i].defined();
    slots_[task.outputs[i]].zero = zero;
    publish(task.outputs[i], zero ? filled_like(forward.args[i].tensor(), 0) : arg_grads[i]);
  }
}

void Workspace::publish(int slot, const Tensor& value) {
  Slot& target = slots_[slot];
  TensorImpl& impl = target.tensor.impl();
  const bool sparse = value.is_selected_rows();
  if (sparse || target.sparse || !same_layout(impl, value.impl())) target.changed_in = run_;
  target.sparse = sparse;
  impl = value.impl();
  impl.edge = {};
}

void Workspace::release(int slot) {
  TensorImpl& impl = slots_[slot].tensor.impl();
  impl.storage.reset();
  impl.data = nullptr;
  impl.rows = {};
  impl.value = {};
}

void Workspace::abandon_run() {
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    if (plan_.slots[slot].variable->role != Variable::Role::kHeld) release(slot);
  }
  for (Prepared& prepared : prepared_) prepared.checked = false;
}

std::vector<Tensor> Workspace::take_results() {
  std::vector<Tensor> results;
  results.reserve(plan_.fetches.size());
  for (const int slot : plan_.fetches) results.push_back(slots_[slot].tensor.detach());
  for (const int slot : plan_.released_at_end) release(slot);
  for (Tensor& result : results) make_exclusive(result);
  return results;
}

// A result may be a feed, a parameter, another result, or a view of one of those or of a buffer.
void Workspace::make_exclusive(Tensor& result) const {
  TensorImpl& impl = result.impl();
  if (result.is_selected_rows()) {
    Tensor rows = std::exchange(impl.rows, {}).detach();
    Tensor value = std::exchange(impl.value, {}).detach();
    make_exclusive(rows);
    make_exclusive(value);
    result = SelectedRows::unchecked(rows, value, impl.shape[0]);
  } else if (impl.storage.use_count() > 1 || pool_.owns(impl.storage->block()) || impl.read_only ||
             !result.is_contiguous()) {
    result = result.clone();
  }
}

}  // namespace oploom::graph
