// The classes Tensor and SelectedRows. Their ops, operators and indexing are added in Python.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "oploom/graph/program.h"
#include "oploom/runtime/autograd.h"
#include "oploom/runtime/expression.h"
#include "oploom/runtime/recorder.h"
#include "python/arrays.h"

namespace oploom::python {
namespace {

using nb::arg;

PyTypeObject* tensor_type = nullptr;
nb::handle selected_rows_type;

Tensor optional_tensor(nb::handle object, std::string_view name) {
  return object.is_none() ? Tensor() : to_tensor(object, name);
}

nb::object item(const Tensor& tensor) {
  if (is_float(tensor.dtype())) return nb::float_(tensor.item<double>());
  if (is_integer(tensor.dtype())) return nb::int_(tensor.item<int64_t>());
  return nb::bool_(tensor.item<bool>());
}

// As a Python int, since a SelectedRows may stand for more than 2^63 elements.
nb::object size(const Tensor& tensor) {
  nb::object count = nb::int_(1);
  for (const int64_t extent : tensor.shape()) {
    if (extent == kUnknown) return nb::none();
    count = count * nb::int_(extent);
  }
  return count;
}

nb::object name(const Tensor& tensor) {
  return tensor.is_symbolic() ? nb::cast(std::string(variable_name(tensor))) : nb::none();
}

Tensor clone(const Tensor& tensor) {
  const ReleasedGil unlocked;
  return tensor.clone();
}

Tensor to(const Tensor& tensor, nb::handle device) {
  const Device target = to_device(device);
  const ReleasedGil unlocked;
  return tensor.to(target);
}

template <bool kBroadcasts>
void copy_from(const Tensor& target, nb::handle source) {
  Tensor from = to_tensor(source, "source");
  if (is_grad_enabled() && (target.requires_grad() || from.requires_grad())) {
    throw Error("copy_from passes no gradient on: call it under ol.no_grad()");
  }
  if (current_recorder() != nullptr) throw Error("copy_from cannot be recorded in a program");
  if (kBroadcasts && from.dtype() == target.dtype() &&
      expr::broadcasts_to(from.shape(), target.shape())) {
    from = from.as_strided(target.shape(),
                           broadcast_strides(from.shape(), from.view().strides, target.shape()));
  }
  const ReleasedGil unlocked;
  target.copy_from(from);
}

void backward(const Tensor& y, nb::handle grad, bool retain_graph) {
  const Tensor y_grad = optional_tensor(grad, "grad");
  const ReleasedGil unlocked;
  y.backward(y_grad, retain_graph);
}

nb::list grad_of(nb::handle y, nb::handle inputs, nb::handle y_grad, bool create_graph) {
  if (!nb::isinstance<nb::list>(inputs) && !nb::isinstance<nb::tuple>(inputs)) {
    throw_wrong_type("grad: inputs", "a list of ol.Tensor", inputs);
  }
  const Tensor root = own_tensor(y, "grad: y");
  const Tensor seed = optional_tensor(y_grad, "grad: grad");
  std::vector<Tensor> tensors;
  for (const nb::handle input : inputs) tensors.push_back(own_tensor(input, "grad: each input"));
  {
    const ReleasedGil unlocked;
    tensors = grad(root, tensors, seed, create_graph);
  }
  nb::list grads;
  for (Tensor& tensor : tensors) grads.append(wrap(std::move(tensor)));
  return grads;
}

void init_selected_rows(SelectedRows* self, nb::handle rows, nb::handle value, int64_t height) {
  const bool listed = nb::isinstance<nb::list>(rows) || nb::isinstance<nb::tuple>(rows);
  std::vector<int64_t> numbers;
  if (listed && !nb::try_cast(rows, numbers)) {
    throw_wrong_type("SelectedRows: rows", "made of ints", rows);
  }
  new (self) SelectedRows(listed ? tensor(numbers) : to_tensor(rows, "SelectedRows: rows"),
                          to_tensor(value, "SelectedRows: value"), height);
}

void bind_dense(nb::module_& module) {
  nb::class_<Tensor> type(module, "Tensor",
                          "A strided array on a device. ol.tensor copies data into one, and "
                          "ol.from_dlpack shares it.");
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def_prop_ro("shape", [](const Tensor& t) { return wrap(t.shape()); })
      .def_prop_ro(
          "strides", [](const Tensor& t) { return wrap(t.strides()); }, "In elements.")
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("size", size, "The number of elements.")
      .def_prop_ro("dtype", [](const Tensor& t) { return wrap(t.dtype()); })
      .def_prop_ro("device", [](const Tensor& t) { return to_text(t.device()); })
      .def_prop_ro("name", name, "The name of a program's variable, and otherwise None.")
      .def_prop_ro("is_symbolic", &Tensor::is_symbolic, "Whether it is a program's variable.")
      .def_prop_ro("is_leaf", &Tensor::is_leaf, "Whether no recorded op made it.")
      .def_prop_rw(
          "requires_grad", &Tensor::requires_grad,
          [](const Tensor& t, bool wanted) { t.set_requires_grad(wanted); },
          "Whether gradients flow to it. Setting it is ignored on integers.")
      .def_prop_rw(
          "grad", [](const Tensor& t) { return wrap(t.grad()); },
          [](const Tensor& t, nb::handle grad) { t.set_grad(optional_tensor(grad, "grad")); },
          nb::for_setter(arg("grad").none()), "A leaf's accumulated gradient, or None.")
      .def("clear_grad", &Tensor::clear_grad, "Sets `grad` to None.")
      .def("backward", backward, arg("grad").none() = nb::none(), arg("retain_graph") = false,
           "Adds this tensor's gradient, all ones unless given, to `grad` of each leaf behind it.")
      .def("detach", &Tensor::detach, "The same elements, with no gradient.")
      .def("_clone", clone)
      .def("_assign", copy_from<true>, arg("source"))
      .def("copy_from", copy_from<false>, arg("source"),
           "Overwrites the elements with those of a tensor of the same shape and dtype.")
      .def("to", to, arg("device"), "This tensor on `device`: a copy, unless it is there already.")
      .def("item", item, "The only element, as a Python number.")
      .def(
          "numpy", [](const Tensor& t) { return to_numpy(t, false); },
          "A read-only NumPy view of a CPU tensor.")
      .def("__getitem__", get_item, arg("key").none())
      .def("__dlpack__", dlpack::capsule, nb::kw_only(), arg("stream").none() = nb::none(),
           arg("max_version").none() = nb::none(), arg("dl_device").none() = nb::none(),
           arg("copy").none() = nb::none())
      .def("__dlpack_device__", dlpack::device_of);
}

void bind_selected_rows(nb::module_& module) {
  nb::class_<SelectedRows, Tensor> type(
      module, "SelectedRows",
      "Some rows of a table of `height` rows: `value[i]` is row `rows[i]`, and the others count "
      "as zero.");
  selected_rows_type = type;
  type.def("__init__", init_selected_rows, arg("rows"), arg("value"), arg("height"))
      .def_prop_ro("rows", [](const SelectedRows& table) { return table.rows(); })
      .def_prop_ro("value", &SelectedRows::value)
      .def_prop_ro("height", &SelectedRows::height)
      .def("to_dense", &SelectedRows::to_dense, nb::call_guard<ReleasedGil>(), "The whole table.");
}

}  // namespace

const Tensor* held_tensor(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), tensor_type)) return nullptr;
  if (!nb::inst_ready(object)) throw TypeError("the tensor was never initialised");
  return nb::inst_ptr<Tensor>(object);
}

nb::object wrap(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  const bool sparse = tensor.is_selected_rows();
  nb::object object =
      nb::inst_alloc(sparse ? selected_rows_type : reinterpret_cast<PyObject*>(tensor_type));
  if (sparse) {
    new (nb::inst_ptr<SelectedRows>(object)) SelectedRows(tensor);
  } else {
    new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  }
  nb::inst_mark_ready(object);
  return object;
}

void bind_tensor(nb::module_& module) {
  bind_dense(module);
  bind_selected_rows(module);
  module.def(
      "from_dlpack",
      [](nb::handle array) { return to_tensor(array, "from_dlpack: array").detach(); },
      arg("array").none(), "A tensor that shares the memory of another library's array.");
  module.def("grad", grad_of, arg("y").none(), arg("inputs").none(),
             arg("grad").none() = nb::none(), nb::kw_only(), arg("create_graph") = true,
             "The gradient of `y` with respect to each of `inputs`. No tensor's `grad` changes.\n\n"
             "With `create_graph` the results can be differentiated in turn; without it, what the "
             "ops saved is freed.");
}

}  // namespace oploom::python
