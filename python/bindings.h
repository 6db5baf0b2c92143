// What the parts of the extension module `oploom._core` share: conversions, and their entry points.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "oploom/runtime/op.h"
#include "oploom/runtime/selected_rows.h"

// A Tensor that a bound function returns becomes a SelectedRows if it is one.
template <>
struct nanobind::detail::type_hook<oploom::Tensor> {
  static const std::type_info* get(oploom::Tensor* tensor) {
    const bool sparse = tensor != nullptr && tensor->defined() && tensor->is_selected_rows();
    return sparse ? &typeid(oploom::SelectedRows) : &typeid(oploom::Tensor);
  }
};

namespace oploom::python {

namespace nb = nanobind;

// Lets other threads run Python while it lives. Unlike nanobind's, it does not abort the process
// when a daemon thread comes back to an interpreter that is exiting.
class ReleasedGil {
 public:
  ReleasedGil();
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  // Makes `os.fork` wait until no thread has one.
  static void guard_forks();

 private:
  PyThreadState* state_ = nullptr;
};

// From Python. `name` is what an error calls the argument.

// An oploom tensor, and no other.
const Tensor& own_tensor(nb::handle object, std::string_view name);

// An oploom tensor as it is, or another library's array without a copy.
Tensor to_tensor(nb::handle object, std::string_view name);
DType to_dtype(nb::handle object, std::string_view name = "dtype");
Device to_device(nb::handle object, std::string_view name = "device");

// An integer or a sequence of them. None becomes kUnknown where that is allowed.
Dims to_dims(nb::handle object, std::string_view name, bool allow_unknown = false);

// An argument of an op. An enum's text is borrowed from `object`.
Value to_value(const Param& param, nb::handle object);

// Throws TypeError: "`name` must be `expected`, but it is" and then `object`.
[[noreturn]] void throw_wrong_type(std::string_view name, std::string_view expected,
                                   nb::handle object);

// To Python. An undefined tensor and an unknown extent become None.
nb::object wrap(Tensor tensor);
nb::object wrap(DType dtype);
nb::object wrap(const Dims& dims);
nb::object wrap_value(const Value& value);

// A NumPy array that shares a dense CPU tensor's memory.
nb::object to_numpy(Tensor tensor, bool writable);

inline bool passes_gradient(const Param& param) {
  return param.type == ParamType::kTensor && !param.shape_only && !param.stops_gradient;
}

// Null unless `object` is an oploom tensor.
const Tensor* held_tensor(nb::handle object);

// `x[key]`
nb::object get_item(const Tensor& x, nb::handle key);

// Raises the exception being handled in Python, for code that nanobind does not wrap.
void raise_in_python() noexcept;

void bind_tensor(nb::module_& module);
void bind_op_def(nb::module_& module);
void bind_op(nb::module_& module);
void bind_checked_call(nb::module_& module);
void bind_torch(nb::module_& module);
void bind_nn(nb::module_& module);
void bind_testing(nb::module_& module);
void bind_static(nb::module_& module);

}  // namespace oploom::python
