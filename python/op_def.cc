// The registry of ops as data, from which Python makes functions, signatures and PyTorch's schemas.
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "python/bindings.h"

namespace oploom::python {
namespace {

template <class Items, class Convert>
nb::list list_of(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

template <class T>
nb::object by_reference(const T& item) {
  return nb::cast(&item, nb::rv_policy::reference);
}

std::string_view type_name(const Param& param) {
  // In the order of ParamType.
  constexpr std::string_view kNames[] = {"tensor", "int",   "axis",   "float", "bool",
                                         "ints",   "dtype", "device", "enum"};
  return kNames[static_cast<int>(param.type)];
}

bool needs_selected_rows(const OpDef& op) {
  const auto sparse = [](const auto& tensor) { return tensor.layout == Layout::kSelectedRows; };
  return std::ranges::any_of(op.params, sparse) || std::ranges::any_of(op.outputs, sparse);
}

}  // namespace

void bind_op_def(nb::module_& module) {
  nb::class_<Param>(module, "Param")
      .def_ro("name", &Param::name)
      .def_prop_ro("type", type_name)
      .def_ro("optional", &Param::optional)
      .def_ro("keyword_only", &Param::keyword_only)
      .def_ro("from_tensor", &Param::from_tensor)
      .def_ro("or_scalar", &Param::or_scalar)
      .def_ro("mutated", &Param::mutated)
      .def_prop_ro("passes_gradient", passes_gradient)
      .def_prop_ro(
          "required",
          [](const Param& param) { return !param.optional && param.default_value == nullptr; })
      .def_prop_ro("default", [](const Param& param) {
        return wrap_value(param.default_value != nullptr ? param.default_value() : Value());
      });

  nb::class_<OpDef>(module, "OpDef")
      .def_ro("name", &OpDef::name)
      .def_ro("doc", &OpDef::doc)
      .def_ro("is_public", &OpDef::is_public)
      .def_ro("in_place", &OpDef::in_place)
      .def_prop_ro("has_out_form", &OpDef::has_out_form)
      .def_prop_ro("is_transparent", &OpDef::is_transparent)
      .def_prop_ro("needs_selected_rows", needs_selected_rows)
      .def_prop_ro("is_view", [](const OpDef& op) { return op.view != nullptr; })
      .def_prop_ro("params",
                   [](const OpDef& op) { return list_of(op.params, by_reference<Param>); })
      .def_prop_ro("outputs", [](const OpDef& op) {
        return list_of(op.outputs, [](const Output& output) { return output.name; });
      });

  module.def("registered_ops", [] {
    return list_of(registered_ops(), [](const OpDef* op) { return by_reference(*op); });
  });
}

}  // namespace oploom::python
