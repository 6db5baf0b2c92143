// Python objects as the runtime's values, and back.
#include <array>

#include "oploom/runtime/recorder.h"
#include "python/arrays.h"

namespace oploom::python {
namespace {

std::string_view text_of(nb::handle string) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (text == nullptr) nb::raise_python_error();
  return {text, static_cast<size_t>(size)};
}

// Scalars and strings by value. Anything else may be huge, so by type alone.
std::string describe(nb::handle object) {
  PyObject* raw = object.ptr();
  if (const Tensor* tensor = held_tensor(object)) return concat("the tensor ", *tensor);
  if (object.is_none() || PyLong_Check(raw) || PyFloat_Check(raw) || PyUnicode_Check(raw) ||
      numpy::is_scalar(object) || object.is_type()) {
    return nb::repr(object).c_str();
  }
  return concat("a ", Py_TYPE(raw)->tp_name);
}

int64_t to_int64(nb::handle integer, std::string_view name) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow != 0) {
    throw ValueError(concat(name, " = ", describe(integer), " does not fit in 64 bits"));
  }
  return value;
}

// None unless `object` is a number, which no array is.
Value to_number(nb::handle object, std::string_view name) {
  PyObject* raw = object.ptr();
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return to_int64(object, name);
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (numpy::is_scalar(object)) {
    const nb::object item = object.attr("item")();
    return numpy::is_scalar(item) ? Value() : to_number(item, name);
  }
  if (library_of(object) != Library::kNone) return {};
  if (nb::hasattr(object, "__index__")) return to_int64(nb::int_(object), name);
  return nb::hasattr(object, "__float__") ? nb::cast<double>(nb::float_(object)) : Value();
}

int64_t to_integer(nb::handle object, std::string_view name, std::string_view expected) {
  const Value number = to_number(object, name);
  if (number.kind() != Value::Kind::kInt) throw_wrong_type(name, expected, object);
  const int64_t value = number.get<int64_t>();
  if (value == kUnknown) throw ValueError(concat(name, " holds ", value, ", which is too small"));
  return value;
}

std::string_view expectation(const Param& param) {
  switch (param.type) {
    case ParamType::kTensor:
      return param.or_scalar ? "a tensor or a number" : "a tensor";
    case ParamType::kFloat:
      return "a number";
    case ParamType::kBool:
      return "a bool";
    default:
      return param.from_tensor ? "an int or a one-element tensor" : "an int";
  }
}

}  // namespace

void throw_wrong_type(std::string_view name, std::string_view expected, nb::handle object) {
  PyObject* raw = object.ptr();
  const bool convertible = PyList_Check(raw) || PyTuple_Check(raw) || PyRange_Check(raw) ||
                           PyLong_Check(raw) || PyFloat_Check(raw);
  const bool hint = convertible && expected.starts_with("a tensor");
  throw TypeError(concat(name, " must be ", expected, ", but it is ", describe(object),
                         hint ? "; ol.tensor(...) makes one" : ""));
}

Library library_of(nb::handle object) {
  if (held_tensor(object) != nullptr) return Library::kOploom;
  if (numpy::is_array(object)) return Library::kNumPy;
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || object.is_none()) {
    return Library::kNone;
  }
  if (torch::is_tensor(object)) return Library::kTorch;
  return nb::hasattr(object.type(), "__dlpack__") ? Library::kOther : Library::kNone;
}

void reject_in_program(nb::handle array, std::string_view name) {
  if (current_recorder() == nullptr) return;
  throw TypeError(concat(name, " is a ", Py_TYPE(array.ptr())->tp_name,
                         ", which a program cannot hold: feed it through ol.static.data, or make "
                         "it a constant with ol.tensor"));
}

const Tensor& own_tensor(nb::handle object, std::string_view name) {
  const Tensor* tensor = held_tensor(object);
  if (tensor == nullptr) throw_wrong_type(name, "an ol.Tensor", object);
  return *tensor;
}

Tensor to_tensor(nb::handle object, std::string_view name) {
  if (const Tensor* tensor = held_tensor(object)) return *tensor;
  if (numpy::is_array(object) || numpy::is_scalar(object)) {
    Loans loans;
    return numpy::share(object, name, loans);
  }
  if (library_of(object) == Library::kNone) throw_wrong_type(name, "a tensor", object);
  // DLPack cannot say that torch's elements are stored with the wrong sign.
  if (torch::is_tensor(object)) return dlpack::share(object.attr("resolve_neg")(), name);
  return dlpack::share(object, name);
}

DType to_dtype(nb::handle object, std::string_view name) {
  if (PyUnicode_Check(object.ptr())) return parse_dtype(text_of(object));
  if (object.is(reinterpret_cast<PyObject*>(&PyFloat_Type))) return DType::kFloat32;
  if (const std::optional<DType> dtype = numpy::dtype_from(object, name)) return *dtype;
  if (!torch::is_instance(object, "dtype")) throw_wrong_type(name, "a dtype", object);
  return parse_dtype(text_of(nb::str(object)).substr(std::string_view("torch.").size()));
}

Device to_device(nb::handle object, std::string_view name) {
  if (!PyUnicode_Check(object.ptr()) && !torch::is_instance(object, "device")) {
    throw_wrong_type(name, "a device such as \"cpu\" or \"cuda:0\"", object);
  }
  return parse_device(text_of(nb::str(object)));
}

Dims to_dims(nb::handle object, std::string_view name, bool allow_unknown) {
  if (numpy::is_array(object)) return to_dims(object.attr("tolist")(), name, allow_unknown);
  PyObject* raw = object.ptr();
  if (PyRange_Check(raw) && nb::len(object) <= kMaxRank) return to_dims(nb::tuple(object), name);
  if (!PyTuple_Check(raw) && !PyList_Check(raw)) {
    return {to_integer(object, name, "an int or a list of ints")};
  }
  if (const Py_ssize_t size = PySequence_Fast_GET_SIZE(raw); size > kMaxRank) {
    throw ValueError(concat(name, " has ", size, " entries, but the most is ", kMaxRank));
  }
  Dims dims;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(raw); ++i) {
    const nb::handle entry = PySequence_Fast_GET_ITEM(raw, i);
    const bool unknown = allow_unknown && entry.is_none();
    dims.push_back(unknown ? kUnknown : to_integer(entry, name, "made of ints"));
  }
  return dims;
}

Value to_value(const Param& param, nb::handle object) {
  if (object.is_none() && param.optional) return {};
  switch (param.type) {
    case ParamType::kInts:
      return to_dims(object, param.name);
    case ParamType::kDType:
      return to_dtype(object, param.name);
    case ParamType::kDevice:
      return to_device(object, param.name);
    case ParamType::kEnum:
      if (!PyUnicode_Check(object.ptr())) throw_wrong_type(param.name, "a str", object);
      return text_of(object);
    default:
      break;
  }
  const bool is_input = param.type == ParamType::kTensor;
  if (is_input && !param.or_scalar) return to_tensor(object, param.name);
  if (Value number = to_number(object, param.name); !number.is_none()) return number;
  if ((is_input || param.from_tensor) && library_of(object) != Library::kNone) {
    return to_tensor(object, param.name);
  }
  throw_wrong_type(param.name, expectation(param), object);
}

nb::object wrap(DType dtype) {
  static std::array<nb::handle, kNumDTypes> members;
  nb::handle& member = members[static_cast<int>(dtype)];
  if (!member) {
    member = nb::module_::import_("oploom._dtype").attr("DType")(to_text(dtype).c_str()).release();
  }
  return nb::borrow(member);
}

nb::object wrap(const Dims& dims) {
  nb::object tuple = nb::steal(PyTuple_New(dims.size()));
  if (!tuple.is_valid()) nb::raise_python_error();
  for (int i = 0; i < dims.size(); ++i) {
    nb::object entry = dims[i] == kUnknown ? nb::none() : nb::cast(dims[i]);
    PyTuple_SET_ITEM(tuple.ptr(), i, entry.release().ptr());
  }
  return tuple;
}

nb::object wrap_value(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor:
      return wrap(value.tensor());
    case Value::Kind::kBool:
      return nb::bool_(value.get<bool>());
    case Value::Kind::kInt:
      return nb::int_(value.get<int64_t>());
    case Value::Kind::kFloat:
      return nb::float_(value.get<double>());
    case Value::Kind::kDims:
      return wrap(value.get<Dims>());
    case Value::Kind::kDType:
      return wrap(value.get<DType>());
    case Value::Kind::kDevice:
      return nb::str(to_text(value.get<Device>()).c_str());
    case Value::Kind::kChoice:
      return nb::str(std::string(value.get<std::string_view>()).c_str());
    case Value::Kind::kNone:
      break;
  }
  return nb::none();
}

}  // namespace oploom::python
