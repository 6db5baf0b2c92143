#include "oploom/graph/graph.h"

#include <algorithm>
#include <utility>

#include "oploom/runtime/autograd.h"
#include "oploom/runtime/gradient.h"
#include "oploom/runtime/node.h"

namespace oploom::graph {
namespace {

bool has_bit(uint32_t bits, size_t position) { return (bits >> position & 1U) != 0; }

bool is_control(unsigned char character) { return character < ' ' || character == 0x7f; }

class SecondOrderNode final : public Node {
 public:
  explicit SecondOrderNode(std::vector<Edge> inputs) : Node(std::move(inputs), 1) {}

  void apply(const std::shared_ptr<Node>& /*self*/, std::span<const Tensor> /*output_grads*/,
             uint32_t /*wanted*/, std::span<Tensor> /*input_grads*/) override {
    throw Error("a program cannot differentiate a gradient; detach it, or work eagerly");
  }
};

// With no history at all, the gradients would count as constants without a word.
void refuse_second_order(const Call& call, std::span<const Tensor> output_grads,
                         std::span<Tensor> arg_grads) {
  std::vector<Edge> inputs;
  for (const Value& arg : call.args) {
    if (arg.is_tensor()) inputs.push_back(arg.tensor().impl().edge);
  }
  for (const Tensor& grad : output_grads) {
    if (grad.defined()) inputs.push_back(grad.impl().edge);
  }
  const auto node = std::make_shared<SecondOrderNode>(std::move(inputs));
  for (const Tensor& grad : arg_grads) {
    if (grad.defined()) grad.impl().edge = {node};
  }
}

}  // namespace

const std::shared_ptr<Graph>& Graph::of(const Tensor& tensor) {
  if (!tensor.is_symbolic()) {
    throw TypeError(concat("expected a variable of a program, but got a concrete ", tensor));
  }
  return static_cast<const Symbol*>(tensor.impl().symbol.get())->graph;
}

int Graph::named(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? kAbsent : found->second;
}

int Graph::find(std::string_view name) const {
  const int variable = named(name);
  if (variable == kAbsent) {
    throw ValueError(concat("the program has no variable named ", in_quotes(name)));
  }
  return variable;
}

int Graph::find(const Tensor& tensor) const {
  if (tensor.is_symbolic()) {
    if (of(tensor).get() != this) {
      throw ValueError(concat("the ", tensor, " is a variable of another program"));
    }
    return static_cast<const Symbol*>(tensor.impl().symbol.get())->variable;
  }
  const auto found = by_held_.find(&tensor.impl());
  if (found == by_held_.end()) {
    throw ValueError(concat("the ", tensor, " is not a variable of the program"));
  }
  return found->second;
}

Tensor Graph::add_input(std::string_view name, Dims shape, DType dtype) {
  check_new_name(name);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = kUnknown;
    if (shape[axis] < 0 && shape[axis] != kUnknown) {
      throw ValueError(concat("the shape of ", in_quotes(name), " has a negative extent: ", shape));
    }
  }
  return symbolic(add({std::string(name), Variable::Role::kInput, shape, dtype}));
}

int Graph::find_or_hold(const Tensor& tensor) {
  if (tensor.is_symbolic() || by_held_.contains(&tensor.impl())) return find(tensor);
  if (tensor.is_placeholder()) throw TypeError(concat("the ", tensor, " has no elements"));
  const int variable = add({fresh_name(tensor.requires_grad() ? "parameter" : "constant"),
                            Variable::Role::kHeld, tensor.shape(), tensor.dtype(), tensor});
  by_held_.emplace(&tensor.impl(), variable);
  return variable;
}

void Graph::rename(int variable, std::string_view name) {
  std::string& current = variables_[variable].name;
  if (name == current) return;
  check_new_name(name);
  by_name_.erase(current);
  current = name;
  by_name_.emplace(current, variable);
}

void Graph::rename_all(std::span<const std::string_view> names) {
  by_name_.clear();
  for (int id = 0; id < std::ssize(variables_); ++id) {
    by_name_.emplace(variables_[id].name = names[id], id);
  }
}

std::vector<bool> Graph::needed_steps(std::span<const int> outputs, bool update) const {
  std::vector<bool> needed(steps_.size());
  std::vector<bool> read(variables_.size());
  const auto need = [&](int id) {
    if (id == kAbsent) return;
    const Variable& variable = variables_[id];
    read[variable.base] = true;
    if (variable.step != kAbsent) needed[variable.step] = true;
  };
  for (const int output : outputs) need(output);
  for (size_t i = steps_.size(); i-- > 0;) {
    const Step& step = steps_[i];
    bool writes_held = false;
    bool writes_read = false;
    for (const int target : step.updated) {
      const int base = variables_[target].base;
      writes_held = writes_held || variables_[base].role == Variable::Role::kHeld;
      writes_read = writes_read || read[base];
    }
    if (!step.updated.empty()) needed[i] = writes_held ? update : writes_read;
    if (!needed[i]) continue;
    for (const Argument& arg : step.args) need(arg.variable);
    if (step.is_gradient()) needed[step.forward] = true;
  }
  return needed;
}

void Graph::record(const Call& call, std::span<Tensor> outputs) {
  const auto guard = lock();
  const OpDef& op = *call.op;
  const auto position = static_cast<int>(steps_.size());
  Step step{&op};
  step.args.reserve(call.args.size());
  for (const Value& value : call.args) step.args.push_back(argument(value));

  int base = kAbsent;
  for (size_t i = 0; i < step.args.size(); ++i) {
    const int id = step.args[i].variable;
    if (id == kAbsent) continue;
    const Param& param = op.params[i];
    const Variable& variable = variables_[id];
    if (op.view != nullptr && base == kAbsent) base = variable.base;
    if (param.mutated) {
      step.updated.push_back(id);
      variables_[variable.base].last_update = position;
    }
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const Meta& meta = call.outputs[i];
    step.outputs.push_back(
        add({.name = fresh_name(op.outputs.size() == 1 ? op.name : op.outputs[i].name),
             .shape = meta.shape,
             .dtype = meta.dtype,
             .step = position,
             .base = base}));
    outputs[i] = symbolic(step.outputs.back());
  }
  steps_.push_back(std::move(step));
}

void Graph::record_gradient(const Call& call, std::span<const Tensor> outputs,
                            std::span<const Tensor> output_grads, uint32_t wanted,
                            std::span<Tensor> arg_grads) {
  const auto guard = lock();
  Step step{call.op};
  step.forward = variables_[find(outputs[0])].step;
  step.saved = saved_variables(call, step.forward, wanted);
  const Step& forward = steps_[step.forward];
  for (size_t i = 0; i < forward.outputs.size(); ++i) {
    step.args.push_back(argument(output_grads[i]));
  }
  step.outputs.assign(forward.args.size(), kAbsent);
  for (size_t i = 0; i < forward.args.size(); ++i) {
    if (!has_bit(wanted, i)) continue;
    const Variable& arg = variables_[forward.args[i].variable];
    step.outputs[i] = add({.name = fresh_name("grad"),
                           .shape = arg.shape,
                           .dtype = arg.dtype,
                           .step = static_cast<int>(steps_.size())});
    arg_grads[i] = symbolic(step.outputs[i]);
  }
  if (is_grad_enabled()) refuse_second_order(call, output_grads, arg_grads);
  steps_.push_back(std::move(step));
}

std::vector<int> Graph::saved_variables(const Call& call, int forward, uint32_t wanted) const {
  const Step& step = steps_[forward];
  const Saved saved = saved_for_gradient(call, wanted);
  std::vector<int> variables;
  const auto save = [&](int id, bool reads_elements, Layout layout) {
    if (id == kAbsent) return;
    // A gradient may ask whether a table is sparse, which a released one no longer shows.
    if (reads_elements || layout != Layout::kDense) variables.push_back(id);
    if (reads_elements && variables_[variables_[id].base].last_update > forward) {
      throw Error(concat("the gradient of ", step.op->name, " needs ",
                         in_quotes(variables_[id].name),
                         ", which the program has since changed in place"));
    }
  };
  for (size_t i = 0; i < step.args.size(); ++i) {
    const Param& param = step.op->params[i];
    if (param.type != ParamType::kTensor) continue;
    save(step.args[i].variable, has_bit(saved.args, i), param.layout);
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    save(step.outputs[i], has_bit(saved.outputs, i), step.op->outputs[i].layout);
  }
  return variables;
}

void Graph::check_new_name(std::string_view name) const {
  check_name(name);
  if (by_name_.contains(name)) {
    throw ValueError(concat("the program already has a variable named ", in_quotes(name)));
  }
}

std::string Graph::fresh_name(std::string_view stem) const {
  std::string name = std::string(stem) + '#' + std::to_string(variables_.size());
  while (by_name_.contains(name)) name += '_';
  return name;
}

int Graph::add(Variable variable) {
  const auto id = static_cast<int>(variables_.size());
  if (variable.base == kAbsent) variable.base = id;
  by_name_.emplace(variables_.emplace_back(std::move(variable)).name, id);
  return id;
}

Tensor Graph::symbolic(int variable) {
  return Tensor::placeholder(variables_[variable].shape, variables_[variable].dtype, {},
                             std::make_shared<Symbol>(shared_from_this(), variable));
}

Argument Graph::argument(const Value& value) {
  return value.is_tensor() ? Argument{find_or_hold(value.tensor())} : Argument{kAbsent, value};
}

void check_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes || std::ranges::any_of(name, is_control)) {
    throw ValueError(
        concat("a variable's name must be 1 to ", kMaxNameBytes, " bytes of printable text"));
  }
}

bool shapes_agree(const Dims& a, const Dims& b) {
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return x == y || x == kUnknown || y == kUnknown; });
}

}  // namespace oploom::graph
