#include "oploom/graph/backward.h"

#include "oploom/graph/graph.h"
#include "oploom/runtime/autograd.h"
#include "oploom/runtime/overlap.h"

namespace oploom {
namespace {

[[noreturn]] void throw_computed_outside(std::string_view caller, const Tensor& held) {
  throw Error(concat(caller, ": the loss depends on a ", held,
                     " that was computed from parameters outside the program, and would not "
                     "follow them as they change; compute it inside, or detach it"));
}

}  // namespace

void graph::check_trainable(const Tensor& loss, const std::vector<Tensor>& parameters) {
  const auto storage = [](const Tensor& tensor) { return elements_of(tensor).impl().storage; };
  for (const Tensor& held : Program::of(loss).parameters()) {
    if (held.is_leaf() || !depends_on(loss, {held})[0]) continue;
    const std::vector<bool> sources = depends_on(held, parameters);
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (sources[i] && storage(parameters[i]) != storage(held))
        throw_computed_outside("minimize", held);
    }
  }
}

std::vector<ParameterGradient> append_backward(const Tensor& loss, std::vector<Tensor> parameters) {
  const Program program = Program::of(loss);
  const Recording recording(program);
  const bool chosen = !parameters.empty();
  if (!chosen) parameters = program.parameters();

  std::vector<Tensor> reached;
  const std::vector<bool> depends = depends_on(loss, parameters);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!depends[i]) continue;
    if (!chosen && !parameters[i].is_leaf())
      throw_computed_outside("append_backward", parameters[i]);
    reached.push_back(parameters[i]);
  }
  if (reached.empty()) {
    throw ValueError(concat("append_backward: ", graph::in_quotes(variable_name(loss)),
                            " depends on no parameter that requires grad"));
  }

  const std::vector<Tensor> gradients = grad(loss, reached, {}, false);
  std::vector<ParameterGradient> pairs;
  pairs.reserve(reached.size());
  for (size_t i = 0; i < reached.size(); ++i) pairs.push_back({reached[i], gradients[i]});
  return pairs;
}

}  // namespace oploom
