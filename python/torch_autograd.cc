// The steps of PyTorch's autograd that run on every tracked call, and so must cost little.
#include <optional>

#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/gradient.h"
#include "python/arrays.h"

namespace oploom::python {
namespace {

// Calls `function` with a list in which torch's tensors are oploom's, and gives the list that it
// returns as torch's. Neither autograd sees it.
nb::list run_on_torch(const nb::callable& function, const nb::sequence& values) {
  Loans loans;
  std::optional<torch::GpuScope> gpu;
  nb::list shared;
  for (const nb::handle value : values) {
    if (library_of(value) != Library::kTorch) {
      shared.append(value);
      continue;
    }
    Tensor tensor = torch::share(value, "tensor", loans);
    if (!gpu && !tensor.device().is_cpu()) gpu.emplace(tensor.device());
    shared.append(wrap(std::move(tensor)));
  }
  torch::follow_thread_count();
  nb::list results;
  for (const nb::handle result : function(shared)) {
    results.append(result.is_none() ? nb::none()
                                    : torch::wrap_exclusive(own_tensor(result, "a result")));
  }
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
}

}  // namespace oploom::python
