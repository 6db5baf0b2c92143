// Gradients in a program. They come from the engine that serves eager tensors, so that within a
// Recording `oploom::grad` works too.
#pragma once

#include <vector>

#include "oploom/graph/program.h"

namespace oploom {

struct ParameterGradient {
  Tensor parameter;
  Tensor gradient;  // Symbolic. It is SelectedRows when the eager one would be.
};

// Adds the gradients of `loss` to its program, for those of `parameters` that it depends on: by
// default, every tensor that the program holds and that requires grad. Throws ValueError if that
// leaves none.
std::vector<ParameterGradient> append_backward(const Tensor& loss,
                                               std::vector<Tensor> parameters = {});

namespace graph {
// Throws if `loss` depends on a tensor that was computed from `parameters` outside its program,
// unless that is a view, which changes with them.
void check_trainable(const Tensor& loss, const std::vector<Tensor>& parameters);
}  // namespace graph

// Adds the gradients of `loss` and a step of `optimizer` to its program, so that each run trains.
template <class Optimizer>
std::vector<ParameterGradient> minimize(Optimizer&& optimizer, const Tensor& loss) {
  graph::check_trainable(loss, optimizer.parameters());
  std::vector<ParameterGradient> pairs = append_backward(loss, optimizer.parameters());
  const Recording recording(Program::of(loss));
  for (const auto& [parameter, gradient] : pairs) optimizer.update(parameter, gradient);
  return pairs;
}

}  // namespace oploom
