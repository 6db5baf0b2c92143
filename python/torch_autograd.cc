// The steps of PyTorch's autograd that run on every tracked call, and so must cost little.
#include <algorithm>
#include <optional>
#include <vector>

#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/gradient.h"
#include "oploom/runtime/overlap.h"
#include "python/arrays.h"

namespace oploom::python {
namespace {

// Shares torch's tensors, and while it lives uses PyTorch's threads, stream and allocator.
class TorchScope {
 public:
  TorchScope() { torch::follow_thread_count(); }

  Tensor share(nb::handle object) {
    Tensor tensor = torch::share(object, "tensor", loans_);
    if (!gpu_ && !tensor.device().is_cpu()) gpu_.emplace(tensor.device());
    return tensor;
  }

 private:
  Loans loans_;
  std::optional<torch::GpuScope> gpu_;
};

// As with PyTorch's own ops, a gradient may be stretched, or be an output's gradient or a stretched
// view of it. Those are `upstream`, and `objects` as torch's tensors.
nb::object gradient_to_torch(const Tensor& grad, std::span<const Tensor> upstream,
                             const nb::list& objects) {
  if (!grad.defined()) return nb::none();
  if (grad.is_selected_rows()) return torch::wrap_exclusive(grad);
  if (torch::is_exclusive(grad)) return torch::wrap(grad);
  // A leaf would adopt any other view, and add to it in place. Read-only elements may be a copy, whose
  // strides are not those of torch's.
  const bool can_view = overlaps_itself(grad) && !grad.is_read_only() &&
                        std::ranges::all_of(grad.strides(), [](int64_t s) { return s >= 0; });
  for (size_t i = 0; i < upstream.size(); ++i) {
    if (grad.is(upstream[i])) return objects[i];
    if (can_view && upstream[i].defined() && grad.impl().storage == upstream[i].impl().storage &&
        grad.impl().data == upstream[i].impl().data)
      return objects[i].attr("as_strided")(wrap(grad.shape()), wrap(grad.strides()));
  }
  return torch::wrap(grad.clone());
}

// Calls `function` with a list in which torch's tensors are oploom's, and gives the list that it
// returns as torch's. Neither autograd sees it.
nb::list run_on_torch(const nb::callable& function, const nb::sequence& values) {
  TorchScope scope;
  nb::list shared;
  for (const nb::handle value : values)
    shared.append(library_of(value) == Library::kTorch ? wrap(scope.share(value))
                                                       : nb::borrow(value));
  nb::list results;
  for (const nb::handle result : function(shared))
    results.append(result.is_none() ? nb::none()
                                    : torch::wrap_exclusive(own_tensor(result, "a result")));
  return results;
}

// The gradient of each argument, from what `join_graph` kept. None unless all the tensors are plain.
nb::object plain_gradient(const OpDef& op, const nb::tuple& tensors, const nb::list& others,
                          const nb::list& grads, uint32_t wanted) {
  const auto is_plain = [](nb::handle x) { return x.is_none() || !torch::is_subclass(x); };
  if (!std::all_of(tensors.begin(), tensors.end(), is_plain) ||
      !std::all_of(grads.begin(), grads.end(), is_plain))
    return nb::none();

  TorchScope scope;
  const size_t params = op.params.size();
  std::vector<Value> args(params);
  for (size_t i = 0; i < params; ++i)
    args[i] = tensors[i].is_none() ? to_value(op.params[i], others[i]) : scope.share(tensors[i]);
  std::vector<Tensor> outputs(grads.size());
  std::vector<Tensor> output_grads(grads.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const nb::handle saved = tensors[params + i];
    outputs[i] = saved.is_none() ? own_tensor(others[params + i], "an output") : scope.share(saved);
    if (!grads[i].is_none()) output_grads[i] = scope.share(grads[i]);
  }
  std::vector<Tensor> arg_grads(params);
  {
    const ReleasedGil unlocked;
    compute_gradient(check_call(op, args), outputs, output_grads, wanted, arg_grads);
  }
  nb::list results;
  for (const Tensor& grad : arg_grads) results.append(gradient_to_torch(grad, output_grads, grads));
  return results;
}

}  // namespace

nb::object torch::join_graph(nb::handle apply, const OpDef& op, std::span<PyObject* const> given,
                             std::span<Value> args, std::span<const Tensor> outputs,
                             uint32_t wanted) {
  const Saved saved = saved_for_gradient(check_call(op, args), wanted);
  // Both have an entry for each argument and output. Autograd saves the first.
  nb::list tensors;
  nb::list others;
  const auto keep = [&](const Tensor& tensor, nb::handle object, bool is_saved) {
    tensors.append(is_saved ? object : nb::none());
    others.append(is_saved ? nb::none() : python::wrap(without_elements(tensor)));
  };
  nb::list inputs;
  for (size_t i = 0; i < args.size(); ++i) {
    inputs.append(nb::handle((wanted >> i & 1U) != 0 ? given[i] : Py_None));
    if (args[i].is_tensor()) {
      const Tensor& tensor = args[i].tensor();
      const bool is_saved = (saved.args >> i & 1U) != 0;
      // Autograd would not notice a write to another library's array.
      const bool copies = is_saved && !is_tensor(given[i]);
      keep(tensor, copies ? torch::wrap(tensor.clone()) : nb::borrow(given[i]), is_saved);
    } else {
      tensors.append(nb::none());
      others.append(wrap_value(args[i]));
    }
  }
  nb::list results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const nb::object result = wrap_exclusive(outputs[i]);
    keep(outputs[i], result, (saved.outputs >> i & 1U) != 0);
    results.append(result);
  }
  return apply(nb::make_tuple(nb::tuple(results), tensors, others), wanted, *inputs);
}

void bind_torch(nb::module_& module) {
  module.def("load_torch", torch::load);
  module.def("from_torch", [](nb::handle tensor) {
    if (!torch::is_tensor(tensor)) throw_wrong_type("tensor", "a torch tensor", tensor);
    Loans loans;
    return wrap(torch::share(tensor, "tensor", loans));
  });
  module.def("to_torch", torch::wrap_exclusive);
  module.def("is_torch_tracing", torch::is_tracing);
  module.def("run_on_torch", run_on_torch);
  module.def("plain_gradient", plain_gradient);
}

}  // namespace oploom::python
