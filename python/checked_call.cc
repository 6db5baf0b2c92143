// A call's shapes and gradient apart from running it: what PyTorch's fake tensors and autograd need.
#include <vector>

#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/gradient.h"
#include "oploom/runtime/overlap.h"
#include "python/bindings.h"

namespace oploom::python {
namespace {

class CheckedCall {
 public:
  CheckedCall(const OpDef& op, const nb::sequence& args) {
    try {
      for (size_t i = 0; i < op.params.size(); ++i)
        args_.push_back(to_value(op.params[i], args[i]));
      call_ = check_call(op, args_);
    } catch (Error& error) {
      error.add_context(op.name);
      throw;
    }
  }
  CheckedCall(const CheckedCall&) = delete;
  CheckedCall& operator=(const CheckedCall&) = delete;

  nb::list outputs() const {
    nb::list placeholders;
    for (size_t i = 0; i < call_.op->outputs.size(); ++i) {
      const Meta& output = call_.outputs[i];
      placeholders.append(wrap(Tensor::placeholder(output.shape, output.dtype, call_.device)));
    }
    return placeholders;
  }

  nb::object dtype_of(size_t param) const {
    return wrap(call_.dtypes.at(call_.op->params[param].dtype_variable));
  }

  // A bit for each argument, and then each output, whose elements the gradient reads.
  uint32_t saved(uint32_t wanted) const {
    const Saved saved = saved_for_gradient(call_, wanted);
    return (saved.args & ((1U << args_.size()) - 1)) | saved.outputs << args_.size();
  }

  nb::list gradient(const nb::sequence& outputs, const nb::sequence& grads, uint32_t wanted) const {
    const size_t count = call_.op->outputs.size();
    std::vector<Tensor> results(count);
    std::vector<Tensor> result_grads(count);
    std::vector<Tensor> arg_grads(args_.size());
    for (size_t i = 0; i < count; ++i) {
      results[i] = own_tensor(outputs[i], "an output");
      if (!grads[i].is_none()) result_grads[i] = own_tensor(grads[i], "a gradient");
    }
    {
      const ReleasedGil unlocked;
      compute_gradient(call_, results, result_grads, wanted, arg_grads);
    }
    nb::list list;
    for (Tensor& grad : arg_grads) list.append(wrap(std::move(grad)));
    return list;
  }

 private:
  std::vector<Value> args_;
  Call call_;
};

}  // namespace

void bind_checked_call(nb::module_& module) {
  nb::class_<CheckedCall>(module, "CheckedCall")
      .def(nb::init<const OpDef&, const nb::sequence&>())
      .def_prop_ro("outputs", &CheckedCall::outputs)
      .def("dtype_of", &CheckedCall::dtype_of)
      .def("saved", &CheckedCall::saved)
      .def("gradient", &CheckedCall::gradient);

  module.def("placeholder", [](nb::handle shape, nb::handle dtype, nb::handle device) {
    return wrap(Tensor::placeholder(to_dims(shape, "shape", /*allow_unknown=*/true),
                                    to_dtype(dtype), to_device(device)));
  });
  module.def("overlaps_itself", overlaps_itself);
}

}  // namespace oploom::python
