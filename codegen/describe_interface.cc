// An op's signatures, and the kernel's view of them.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "codegen/code.h"
#include "codegen/describe.h"
#include "codegen/names.h"

namespace oploom::codegen {
namespace {

using Words = std::vector<std::string>;

std::string api_type(const Param& param) {
  if (param.or_scalar) return "const TensorOrScalar&";
  if (param.from_tensor) return "const IntOrTensor&";
  const std::string type = cpp_type(type_of(param));
  if (param.is_tensor()) return "const Tensor&";
  const std::string held = param.optional ? "std::optional<" + type + ">" : type;
  return param.type == "ints" ? "const " + held + "&" : held;
}

std::string python_type(const Param& param) {
  static const std::map<std::string, std::string> kTypes = {
      {"tensor", "TensorLike"}, {"int", "int"},           {"axis", "int"},
      {"float", "float"},       {"bool", "bool"},         {"ints", "Sequence[int]"},
      {"dtype", "DTypeLike"},   {"device", "DeviceLike"},
  };
  Words choices;
  for (const std::string& choice : param.choices) choices.push_back(string_literal(choice));
  Words options = {choices.empty() ? kTypes.at(param.type) : "Literal[" + join(choices) + "]"};
  if (param.or_scalar) options.emplace_back("Scalar");
  if (param.from_tensor) options.emplace_back("TensorLike");
  if (param.optional) options.emplace_back("None");
  return join(options, " | ");
}

std::string layout_enumerator(const std::string& layout) {
  return "Layout::k" + camel_case(layout);
}

// The designated initialisers of a runtime Param that differ from its defaults, in its order.
Words param_fields(const Spec& spec, const Param& param) {
  const int grad = index_of(spec.grad, param.name);
  const bool stops_gradient = grad >= 0 && spec.grad[grad].value.is_name("None");
  Words fields = {".name = " + string_literal(param.name)};
  const auto add = [&](bool differs, const std::string& field, const std::string& value = "true") {
    if (differs) fields.push_back("." + field + " = " + value);
  };
  add(!param.is_tensor(), "type",
      "ParamType::k" + (param.type == "dtype" ? "DType" : camel_case(param.type)));
  add(param.dtype_variable >= 0, "dtype_variable", std::to_string(param.dtype_variable));
  add(param.axis_of >= 0, "axis_of", std::to_string(param.axis_of));
  add(!param.choices.empty(), "choices", "k" + camel_case(param.name) + "Choices");
  add(param.layout != "dense", "layout", layout_enumerator(param.layout));
  add(param.optional, "optional");
  add(param.keyword_only, "keyword_only");
  add(param.from_tensor, "from_tensor");
  add(param.or_scalar, "or_scalar");
  add(param.shape_only, "shape_only");
  add(param.strided, "strided");
  add(param.mutated, "mutated");
  add(grad >= 0 && !stops_gradient, "differentiable");
  add(stops_gradient, "stops_gradient");
  if (param.default_value) {
    add(true, "default_value",
        "[] { return Value(" +
            (param.default_value->python == "None" ? "" : param.default_value->cpp) + "); }");
  }
  return fields;
}

Json describe_param(const Spec& spec, const Param& param) {
  // C++ has defaults only at the end, where Python has them before keyword-only arguments too.
  const bool trailing =
      std::all_of(&param, spec.params.data() + spec.params.size(),
                  [](const Param& later) { return later.default_value.has_value(); });
  Json json;
  json["name"] = param.name;
  json["doc"] = param.doc;
  json["type_name"] = camel_case(param.name);
  json["keyword_only"] = param.keyword_only;
  json["choices"] = param.choices;
  json["dtype"] = param.is_tensor() ? spec.dtype_variables[param.dtype_variable].name : "";
  json["layout"] = param.layout;
  json["cpp_type"] = api_type(param);
  json["python_type"] = python_type(param);
  json["cpp_default"] = trailing ? param.default_value.value_or(Constant()).cpp : "";
  json["python_default"] = param.default_value.value_or(Constant()).python;
  json["fields"] = param_fields(spec, param);
  return json;
}

Json describe_output(const Output& output) {
  Words fields = {".name = " + string_literal(output.name)};
  if (output.layout != "dense") fields.push_back(".layout = " + layout_enumerator(output.layout));
  if (output.sized_by_kernel) fields.emplace_back(".sized_by_kernel = true");
  if (output.strided) fields.emplace_back(".strided = true");
  Json json;
  json["name"] = output.name;
  json["doc"] = output.doc;
  json["dtype"] = output.dtype.source;
  json["shape"] = output.shape.source;
  json["fields"] = fields;
  return json;
}

Json describe_dtype_variable(const DTypeVariable& variable) {
  Words enumerators;
  for (const std::string& dtype : variable.dtypes)
    enumerators.push_back(find_dtype(dtype)->enumerator);
  Json json;
  json["name"] = variable.name;
  json["dtypes"] = variable.dtypes;
  json["is_fixed"] = variable.is_fixed();
  json["enumerators"] = enumerators;
  json["fallback"] = find_dtype(variable.fallback())->enumerator;
  return json;
}

bool is_dispatched(const DTypeVariable& variable) {
  return !variable.is_fixed() && variable.dispatch != "none";
}

// The element type of a view whose dtype is called `dtype`.
std::string element_type(const Spec& spec, const std::string& dtype) {
  if (const DTypeName* fixed = find_dtype(dtype)) return fixed->element;
  const int variable = index_of(spec.dtype_variables, dtype);
  return variable >= 0 && is_dispatched(spec.dtype_variables[variable]) ? dtype : "void";
}

Json member(const std::string& type, const std::string& name, const std::string& value) {
  Json json;
  json["type"] = type;
  json["name"] = name;
  json["value"] = value;
  return json;
}

Json input_member(const Spec& spec, const Param& param, const std::string& index) {
  if (spec.is_view)
    return member("const " + cpp_type(type_of(param)) + "&", param.name,
                  "call.args[" + index + "]" + (param.or_scalar ? "" : ".tensor()"));
  const bool table = param.layout != "dense";
  const std::string element = (param.mutated ? "" : "const ") +
                              element_type(spec, spec.dtype_variables[param.dtype_variable].name);
  const std::string getter =
      param.mutated ? (table ? "mutated_table" : "mutated") : (table ? "table" : "input");
  return member((table ? "TableView<" : "View<") + element + ">", param.name,
                "call." + getter + "(" + index + ")" +
                    (element.ends_with("void") ? "" : ".as<" + element + ">()"));
}

Json attr_member(const Spec& spec, const Param& param, const std::string& index) {
  static const std::map<std::string, std::string> kGetters = {
      {"float", "real"}, {"ints", "dims"}, {"dtype", "dtype"}};
  std::string type = param.type == "enum"   ? camel_case(param.name)
                     : param.type == "axis" ? "int"
                                            : cpp_type(type_of(param));
  // A view is given the whole call, and reads its attrs as a kernel would.
  const std::string source = spec.is_view ? "attrs." : "call.";
  std::string value = source +
                      (kGetters.contains(param.type) ? kGetters.at(param.type) : "integer") + "(" +
                      index + ")";
  if (param.type == "enum" || param.type == "axis" || param.type == "bool")
    value = "static_cast<" + type + ">(" + value + ")";
  if (param.optional) {
    type = "std::optional<" + type + ">";
    value = source + "is_none(" + index + ") ? " + type + "() : " + value;
  }
  return member(type, param.name, value);
}

Json output_member(const Spec& spec, const Output& output, const std::string& index) {
  const std::string element = element_type(spec, output.dtype.source);
  if (output.layout != "dense")
    return member("SparseOutput<" + element + ">", output.name, "{call, " + index + "}");
  if (output.sized_by_kernel)
    return member("SizedOutput<" + element + ">", output.name, "{call, " + index + "}");
  return member("View<" + element + ">", output.name,
                "call.output(" + index + ")" + (element == "void" ? "" : ".as<" + element + ">()"));
}

// A `switch` over one variable: for each C++ type, the dtypes that lead to it.
Json describe_dispatch(const DTypeVariable& variable, size_t index) {
  Json json;
  json["variable"] = variable.name;
  json["index"] = index;
  std::map<std::string, Words> cases;
  for (const std::string& name : variable.dtypes) {
    const DTypeName& dtype = *find_dtype(name);
    cases[variable.dispatch == "size" ? dtype.same_size : dtype.element].push_back(
        dtype.enumerator);
  }
  json["cases"] = cases;
  return json;
}

template <class Items, class Describe>
Json array_of(const Items& items, const Describe& describe) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(describe(item));
  return array;
}

}  // namespace

Json describe_interface(const Spec& spec) {
  Json op;
  op["name"] = spec.name;
  op["type_name"] = camel_case(spec.name);
  op["doc"] = spec.doc;
  op["public"] = spec.is_public;
  op["hook"] = camel_case(spec.hook);
  op["is_view"] = spec.is_view;
  op["is_composite"] = spec.is_composite();
  op["in_place"] = spec.in_place >= 0 ? Json(spec.in_place) : Json();
  op["has_out_form"] = spec.has_out_form();
  op["takes_floats"] = std::ranges::any_of(spec.params, [&](const Param& param) {
    return param.is_tensor() && !param.shape_only &&
           find_dtype(spec.dtype_variables[param.dtype_variable].dtypes.back())->group == "floats";
  });
  op["is_method"] = spec.params[0].is_tensor();
  op["dtype_variables"] = array_of(spec.dtype_variables, describe_dtype_variable);
  op["params"] =
      array_of(spec.params, [&](const Param& param) { return describe_param(spec, param); });
  op["outputs"] = array_of(spec.outputs, describe_output);
  const auto as_written = [](const Binding& binding) {
    return Words{binding.name, binding.value.source};
  };
  op["lets"] = array_of(spec.lets, as_written);
  op["grad"] = array_of(spec.grad, as_written);
  op["composite"] = array_of(spec.composite, as_written);
  return op;
}

Json describe_kernel(const Spec& spec) {
  Json kernel;
  kernel["backends"] = spec.backends;
  kernel["scratch"] = spec.scratch;
  kernel["elementwise"] = spec.elementwise;
  Json& members = kernel["members"] = Json::array();
  for (size_t i = 0; i < spec.params.size(); ++i) {
    const Param& param = spec.params[i];
    if (param.type == "device" || (param.shape_only && !spec.is_view)) continue;
    members.push_back(
        (param.is_tensor() ? input_member : attr_member)(spec, param, std::to_string(i)));
  }
  for (size_t i = 0; !spec.is_view && i < spec.outputs.size(); ++i)
    members.push_back(output_member(spec, spec.outputs[i], std::to_string(i)));
  if (spec.is_view) {
    // The output's shape takes the place of an attr of the same name.
    members.erase(std::remove_if(members.begin(), members.end(),
                                 [](const Json& other) { return other["name"] == "shape"; }),
                  members.end());
    members.push_back(member("Dims", "shape", "call.outputs[0].shape"));
  }
  kernel["enums"] = Json::object();
  for (const Param& param : spec.params) {
    for (const std::string& choice : param.choices)
      kernel["enums"][camel_case(param.name)].push_back("k" + camel_case(choice));
  }
  kernel["dispatch"] = Json::array();
  for (size_t i = 0; !spec.is_view && i < spec.dtype_variables.size(); ++i) {
    if (is_dispatched(spec.dtype_variables[i]))
      kernel["dispatch"].push_back(describe_dispatch(spec.dtype_variables[i], i));
  }
  return kernel;
}

}  // namespace oploom::codegen
