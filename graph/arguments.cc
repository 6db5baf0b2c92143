#include "oploom/graph/arguments.h"

#include "oploom/graph/graph.h"

namespace oploom::graph {

std::vector<Value> default_args(const OpDef& op) {
  std::vector<Value> args;
  args.reserve(op.params.size());
  for (const Param& param : op.params) {
    args.push_back(param.default_value != nullptr ? param.default_value() : Value());
  }
  return args;
}

void check_required(const OpDef& op, uint32_t given) {
  for (size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    if ((given >> i & 1U) == 0 && !param.optional && param.default_value == nullptr) {
      throw TypeError(concat(op.name, ": the argument ", in_quotes(param.name), " is missing"));
    }
  }
}

int param_named(const OpDef& op, std::string_view name) {
  if (const int position = op.find_param(name); position >= 0) return position;
  std::string known;
  for (const Param& param : op.params) known += concat(known.empty() ? "" : ", ", param.name);
  throw TypeError(
      concat(op.name, ": there is no argument ", in_quotes(name), "; it takes ", known));
}

int find_output(const OpDef& op, std::string_view name) {
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    if (op.outputs[i].name == name) return i;
  }
  return -1;
}

std::string_view choice_named(const Param& param, std::string_view name) {
  for (const std::string_view choice : param.choices) {
    if (choice == name) return choice;
  }
  throw ValueError(
      concat(param.name, " must be ", join(param.choices, "or"), ", but is ", in_quotes(name)));
}

}  // namespace oploom::graph
