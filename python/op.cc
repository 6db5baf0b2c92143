// The one type that makes every op callable. It reads the arguments as the op's params say, and
// calls the dispatcher. It is written against Python's C API, since tiny calls must cost little.
#include <algorithm>
#include <array>
#include <vector>

#include "oploom/graph/program.h"
#include "oploom/runtime/autograd.h"
#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/recorder.h"
#include "python/arrays.h"

// After Python.h, which it needs.
#include <structmember.h>

namespace oploom::python {
namespace {

// A call has a slot for each param, and then these.
constexpr int kOutSlot = kMaxParams;
constexpr int kNameSlot = kMaxParams + 1;
constexpr int kSlots = kMaxParams + 2;

// Ops never go away, as their definitions never do, so they do not count their references.
struct Op {
  PyObject object;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* weak_references;
  const OpDef* def;
  bool in_place;
  // The form behind torch.ops: every param may be positional, None stands for a default, and the
  // results are torch tensors with memory of their own. It ignores autograd, unless `torch_apply` is set.
  bool is_torch_kernel;
  int positional;
  uint32_t written;           // A bit for each param that the call overwrites.
  PyTypeObject* result_type;  // A named tuple, if there are several outputs.
  PyObject* keywords[kSlots];
  PyObject* torch_apply;  // What `torch::join_graph` needs, if this op has one.
};

// Room for any call's arguments, of which only those in use cost anything.
class Values {
 public:
  Values() {}
  ~Values() { std::destroy_n(values_, count_); }

  template <class Make>
  void append(const Make& make) {
    new (&values_[count_]) Value(make());
    ++count_;
  }
  const Value& operator[](int i) const { return values_[i]; }
  std::span<Value> all() { return {values_, count_}; }

 private:
  union {
    Value values_[kMaxParams];
  };
  size_t count_ = 0;
};

// One call of an op.
class Invocation {
 public:
  explicit Invocation(const Op& op)
      : op_(op), def_(*op.def), params_(static_cast<int>(def_.params.size())) {}

  void match(PyObject* const* args, Py_ssize_t count, PyObject* keywords);

  // Returns false if the call is for PyTorch's dispatcher.
  bool convert();
  void run();
  nb::object results();

 private:
  int slot_of(PyObject* keyword) const;
  void match_out(PyObject* out);
  Tensor take(nb::handle array, Library library, std::string_view name, int slot);
  bool can_skip_dispatcher(nb::handle array, int slot, bool is_first);
  Value take_argument(int param);
  void check_gradients() const;
  bool is_large() const;
  nb::object result(size_t output);

  const Op& op_;
  const OpDef& def_;
  int params_;
  Form form_ = Form::kPlain;
  Library library_ = Library::kNone;
  bool for_torch_ = false;
  uint32_t torch_tracked_ = 0;  // A bit for each param that PyTorch's autograd must follow.
  Device torch_device_;
  std::optional<torch::GpuScope> gpu_;  // It lasts, since a result may need a copy.
  std::vector<nb::handle> written_torch_;
  uint32_t foreign_targets_ = 0;  // A bit for each of `targets_` that is not oploom's.
  std::array<PyObject*, kSlots> given_ = {};
  std::array<nb::object, kMaxOutputs> targets_;  // What the outputs are written to.
  Loans loans_;                                  // Before the tensors, so that it sees them gone.
  Values args_;
  std::array<Tensor, kMaxOutputs> outputs_;
};

int Invocation::slot_of(PyObject* keyword) const {
  const std::span keywords(op_.keywords);
  auto found = std::ranges::find(keywords, keyword);
  if (found == keywords.end()) {
    found = std::ranges::find_if(keywords, [&](PyObject* known) {
      return known != nullptr && PyUnicode_Compare(known, keyword) == 0;
    });
  }
  if (found == keywords.end()) {
    throw TypeError(concat("has no argument ", nb::repr(keyword).c_str()));
  }
  return static_cast<int>(found - keywords.begin());
}

void Invocation::match(PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  if (count > op_.positional) {
    throw TypeError(
        concat("takes at most ", op_.positional, " positional arguments, but got ", count));
  }
  for (Py_ssize_t i = 0; i < count; ++i) given_[i] = args[i];
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
    PyObject*& slot = given_[slot_of(keyword)];
    if (slot != nullptr) throw TypeError(concat("got ", nb::repr(keyword).c_str(), " twice"));
    slot = args[count + i];
  }
  PyObject*& name = given_[kNameSlot];
  if (name == Py_None) name = nullptr;
  if (name != nullptr && !PyUnicode_Check(name)) throw_wrong_type("name", "a str", name);
  if (PyObject* out = given_[kOutSlot]; out != nullptr && out != Py_None) match_out(out);
}

void Invocation::match_out(PyObject* out) {
  form_ = Form::kOut;
  const size_t count = def_.outputs.size();
  const bool several = PyTuple_Check(out) || (count > 1 && PyList_Check(out));
  if (count == 1 && !several) {
    targets_[0] = nb::borrow(out);
  } else if (several && static_cast<size_t>(PySequence_Fast_GET_SIZE(out)) == count) {
    for (size_t i = 0; i < count; ++i) targets_[i] = nb::borrow(PySequence_Fast_GET_ITEM(out, i));
  } else {
    const std::string expected =
        count == 1 ? "one tensor" : concat("a tuple of ", count, " tensors");
    if (!several) throw_wrong_type("out", expected, out);
    throw TypeError(concat("out must be ", expected, ", but it has ", nb::len(out)));
  }
}

Tensor Invocation::take(nb::handle array, Library library, std::string_view name, int slot) {
  const bool is_first = library != library_;
  library_ = std::max(library_, library);
  if (library == Library::kOploom) return *held_tensor(array);
  reject_in_program(array, name);
  if (library == Library::kNumPy) return numpy::share(array, name, loans_);
  if (library == Library::kOther) return dlpack::share(array, name);
  if (op_.is_torch_kernel) {
    if (op_.torch_apply != nullptr && torch::is_tracked(array)) torch_tracked_ |= 1U << slot;
  } else if (!can_skip_dispatcher(array, slot, is_first)) {
    for_torch_ = true;
    return {};
  }
  try {
    Tensor tensor = torch::share(array, name, loans_);
    if (!tensor.device().is_cpu()) torch_device_ = tensor.device();
    if (slot == kOutSlot || (op_.written >> slot & 1U) != 0) written_torch_.push_back(array);
    return tensor;
  } catch (const TypeError&) {
    if (torch_tracked_ == 0 || op_.is_torch_kernel) throw;
    for_torch_ = true;  // A meta tensor has no memory, and yet a gradient.
    return {};
  }
}

bool Invocation::can_skip_dispatcher(nb::handle array, int slot, bool is_first) {
  if (torch::is_subclass(array)) return false;
  if (is_first && (torch::is_forward_mode() || torch::is_tracing())) return false;
  if (!torch::is_tracked(array) || !is_grad_enabled()) return true;
  if (op_.torch_apply == nullptr || form_ != Form::kPlain) return false;
  if (torch_tracked_ == 0 && torch::is_intercepted()) return false;
  torch_tracked_ |= 1U << slot;
  return true;
}

Value Invocation::take_argument(int param) {
  const Param& spec = def_.params[param];
  const nb::handle object = given_[param];
  if (!object || (op_.is_torch_kernel && object.is_none())) {
    if (spec.default_value != nullptr) return spec.default_value();
    if (!spec.optional) throw TypeError(concat("needs the argument ", spec.name));
    return {};
  }
  if (spec.type != ParamType::kTensor && !spec.from_tensor) return to_value(spec, object);
  Library library = library_of(object);
  if (library == Library::kNone && spec.type == ParamType::kTensor && !spec.or_scalar &&
      numpy::is_scalar(object)) {
    library = Library::kNumPy;
  }
  if (library == Library::kNone) return to_value(spec, object);
  return take(object, library, spec.name, param);
}

bool Invocation::convert() {
  for (int i = 0; i < params_; ++i) args_.append([&] { return take_argument(i); });
  for (int i = 0; op_.is_torch_kernel && i < params_; ++i) {
    if (args_[i].kind() == Value::Kind::kDevice) torch_device_ = args_[i].get<Device>();
  }
  if (op_.in_place) {
    form_ = Form::kInPlace;
    targets_[0] = nb::borrow(given_[def_.in_place]);
    if (held_tensor(targets_[0]) == nullptr) foreign_targets_ = 1;
  }
  for (size_t i = 0; form_ == Form::kOut && i < def_.outputs.size(); ++i) {
    const Library library = library_of(targets_[i]);
    if (library == Library::kNone) throw_wrong_type("out", "a tensor", targets_[i]);
    outputs_[i] = take(targets_[i], library, "out", kOutSlot);
    if (library != Library::kOploom) foreign_targets_ |= 1U << i;
  }
  if (library_ == Library::kOploom) check_gradients();
  return !for_torch_;
}

void Invocation::check_gradients() const {
  if (for_torch_ || torch_tracked_ != 0) {
    throw TypeError(
        "an ol.Tensor is mixed with a torch tensor that PyTorch tracks, whose gradient would be "
        "lost: detach it, or pass torch tensors only");
  }
  if (foreign_targets_ == 0 || !is_grad_enabled()) return;
  bool float_target = false;
  for (size_t i = 0; i < def_.outputs.size(); ++i) {
    if ((foreign_targets_ >> i & 1U) == 0) continue;
    const Tensor& target = op_.in_place ? args_[def_.in_place].tensor() : outputs_[i];
    float_target = float_target || is_float(target.dtype());
  }
  for (int i = 0; float_target && i < params_; ++i) {
    if (!args_[i].is_tensor() || !args_[i].tensor().requires_grad()) continue;
    throw TypeError(concat(def_.params[i].name,
                           " requires grad, which would be lost in another library's array: "
                           "write to an ol.Tensor, or use ol.no_grad()"));
  }
}

// Whether the call may take long enough to be worth releasing the GIL. Small arguments can make a
// large result, but none with more elements than the product of their sizes.
bool Invocation::is_large() const {
  constexpr int64_t kLargeArgument = 1 << 13;
  constexpr double kLargeProduct = 1 << 20;
  if (def_.view != nullptr) return false;
  double product = 1;
  for (int i = 0; i < params_; ++i) {
    int64_t size = 0;
    if (args_[i].is_tensor()) {
      const Tensor& tensor = args_[i].tensor();
      size = tensor.size();
      if (size >= kLargeArgument || !tensor.device().is_cpu()) return true;
    } else if (args_[i].kind() == Value::Kind::kDims) {
      size = args_[i].get<Dims>().product();
    } else if (args_[i].kind() == Value::Kind::kInt) {
      size = args_[i].get<int64_t>();
    }
    if (size > 1) product *= static_cast<double>(size);
  }
  return product >= kLargeProduct;
}

void Invocation::run() {
  const std::span outputs(outputs_.data(), def_.outputs.size());
  if (!torch_device_.is_cpu()) gpu_.emplace(torch_device_);
  {
    std::optional<ReleasedGil> unlocked;
    if (is_large() && current_recorder() == nullptr) {
      if (library_ == Library::kTorch) torch::follow_thread_count();
      unlocked.emplace();
    }
    dispatch(def_, args_.all(), outputs, form_);
  }
  for (const nb::handle tensor : written_torch_) torch::mark_changed(tensor);
  if (given_[kNameSlot] != nullptr && current_recorder() != nullptr) {
    name_results(outputs, nb::borrow<nb::str>(given_[kNameSlot]).c_str());
  }
}

nb::object Invocation::result(size_t output) {
  if (form_ != Form::kPlain) return std::move(targets_[output]);
  Tensor& tensor = outputs_[output];
  if (op_.is_torch_kernel) return torch::wrap_exclusive(tensor);
  if (tensor.defined() && !tensor.is_selected_rows()) {
    if (library_ == Library::kNumPy) return to_numpy(std::move(tensor), true);
    if (library_ == Library::kTorch) return torch::wrap(tensor);
  }
  return wrap(std::move(tensor));
}

nb::object Invocation::results() {
  const size_t count = def_.outputs.size();
  uint32_t wanted = 0;
  for (int i = 0; torch_tracked_ != 0 && i < params_; ++i) {
    if (passes_gradient(def_.params[i])) wanted |= torch_tracked_ & 1U << i;
  }
  const nb::object joined = wanted == 0
                                ? nb::object()
                                : torch::join_graph(op_.torch_apply, def_, given_, args_.all(),
                                                    {outputs_.data(), count}, wanted);
  const auto item = [&](size_t i) { return joined ? nb::object(joined[i]) : result(i); };
  if (count < 2) return count == 0 ? nb::none() : item(0);
  nb::object tuple =
      nb::steal(PyType_GenericAlloc(op_.result_type, static_cast<Py_ssize_t>(count)));
  if (!tuple.is_valid()) nb::raise_python_error();
  for (size_t i = 0; i < count; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, item(i).release().ptr());
  return tuple;
}

PyObject* call_op(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  const Op& op = *reinterpret_cast<const Op*>(self);
  try {
    Invocation invocation(op);
    bool ours = false;
    try {
      invocation.match(args, PyVectorcall_NARGS(count), keywords);
      ours = invocation.convert();
    } catch (Error& error) {
      error.add_context(concat(op.def->name, op.in_place ? "_" : ""));
      throw;
    }
    if (!ours) {
      const nb::object through_torch = nb::handle(self).attr("_through_torch");
      return PyObject_Vectorcall(through_torch.ptr(), args, count, keywords);
    }
    invocation.run();
    return invocation.results().release().ptr();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

PyObject* bind_as_method(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                    : PyMethod_New(self, instance);
}

nb::handle make_op_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Op, call), READONLY, nullptr},
      {"_torch_apply", T_OBJECT, offsetof(Op, torch_apply), 0, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Op, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Op, weak_references), READONLY, nullptr},
      {}};
  static PyMethodDef methods[] = {
      // Pickled by name, like a function.
      {"__reduce__",
       [](PyObject* self, PyObject*) { return PyObject_GetAttrString(self, "__name__"); },
       METH_NOARGS, nullptr},
      {}};
  const reprfunc repr = [](PyObject* self) {
    const Op& op = *reinterpret_cast<const Op*>(self);
    return PyUnicode_FromString(
        concat("<op oploom.", op.def->name, op.in_place ? "_>" : ">").c_str());
  };
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_descr_get, reinterpret_cast<void*>(bind_as_method)},
                         {Py_tp_repr, reinterpret_cast<void*>(repr)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec = {"oploom._core.Op", sizeof(Op), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                          Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE |
                          Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  const nb::handle type = PyType_FromSpec(&spec);
  if (!type) nb::raise_python_error();
  return type;
}

nb::object make_op(nb::handle type, const OpDef& def, bool in_place, nb::handle result_type,
                   bool is_torch_kernel) {
  if (in_place && def.in_place < 0) throw ValueError(concat(def.name, " has no in-place form"));
  if (!result_type.is_type() ||
      PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(result_type.ptr()), &PyTuple_Type) == 0) {
    throw_wrong_type("result_type", "a type of tuple", result_type);
  }
  PyObject* object = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0);
  if (object == nullptr) nb::raise_python_error();
  Op& op = *reinterpret_cast<Op*>(object);
  op.call = call_op;
  op.def = &def;
  op.in_place = in_place;
  op.is_torch_kernel = is_torch_kernel;
  op.written = in_place ? 1U << def.in_place : 0;
  op.result_type = reinterpret_cast<PyTypeObject*>(result_type.inc_ref().ptr());
  for (size_t i = 0; i < def.params.size(); ++i) {
    const Param& param = def.params[i];
    op.keywords[i] = PyUnicode_InternFromString(std::string(param.name).c_str());
    if (!param.keyword_only || is_torch_kernel) ++op.positional;
    if (param.mutated) op.written |= 1U << i;
  }
  if (def.has_out_form() && !in_place) op.keywords[kOutSlot] = PyUnicode_InternFromString("out");
  op.keywords[kNameSlot] = PyUnicode_InternFromString("name");
  return nb::borrow(object);
}

}  // namespace

void bind_op(nb::module_& module) {
  const nb::handle type = make_op_type();
  module.attr("Op") = type;
  module.def(
      "make_op",
      [type](const OpDef& def, bool in_place, nb::handle result_type, bool is_torch_kernel) {
        return make_op(type, def, in_place, result_type, is_torch_kernel);
      },
      nb::arg("definition"), nb::arg("in_place"), nb::arg("result_type"),
      nb::arg("is_torch_kernel") = false);
}

}  // namespace oploom::python
