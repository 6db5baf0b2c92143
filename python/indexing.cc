// NumPy's basic indexing, as a chain of views.
#include <algorithm>
#include <optional>

#include "oploom/expand_dims.h"
#include "oploom/slice.h"
#include "oploom/slice_at.h"
#include "python/bindings.h"

namespace oploom::python {
namespace {

// Any position beyond an axis means the same, however large, so it is clamped.
int64_t position_from(nb::handle index) {
  PyObject* raw = index.ptr();
  const bool is_int =
      PyLong_CheckExact(raw) || (PyIndex_Check(raw) != 0 && !PyBool_Check(raw) &&
                                 nb::getattr(index, "ndim", nb::int_(0)).equal(nb::int_(0)));
  if (!is_int) {
    throw TypeError(concat(
        "a tensor is indexed by ints, slices, None and ..., not by a ", Py_TYPE(raw)->tp_name,
        ": for tensors of indices there are ol.take_along_axis and ol.embedding"));
  }
  const Py_ssize_t position = PyNumber_AsSsize_t(raw, nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return std::clamp<int64_t>(position, -(int64_t{1} << 62), int64_t{1} << 62);
}

std::optional<int64_t> bound_from(PyObject* bound) {
  return bound == Py_None ? std::nullopt : std::optional(position_from(bound));
}

Tensor sliced(const Tensor& x, int axis, const PySliceObject& range) {
  if (range.start == Py_None && range.stop == Py_None && range.step == Py_None) return x;
  return slice(x, axis, bound_from(range.start), bound_from(range.stop),
               bound_from(range.step).value_or(1));
}

Tensor selected(const Tensor& x, int axis, int64_t position, int source_axis) {
  const int64_t extent = x.shape()[axis];
  if (extent != kUnknown && (position < -extent || position >= extent)) {
    throw IndexError(
        concat("index ", position, " is out of range for axis ", source_axis, " of size ", extent));
  }
  return slice_at(x, axis, position);
}

}  // namespace

nb::object get_item(const Tensor& x, nb::handle key) {
  PyObject* only = key.ptr();
  const std::span<PyObject*> entries =
      PyTuple_Check(only) ? std::span(&PyTuple_GET_ITEM(only, 0), PyTuple_GET_SIZE(only))
                          : std::span(&only, 1);
  const auto ellipses = std::ranges::count(entries, Py_Ellipsis);
  const auto indexed = std::ssize(entries) - ellipses - std::ranges::count(entries, Py_None);
  if (ellipses > 1) throw IndexError("an index can have only one ...");
  if (indexed > x.rank()) throw IndexError(concat(indexed, " indices are too many for ", x));

  Tensor result = x;
  int axis = 0;  // Of `result`, and then the same one of `x`.
  int source_axis = 0;
  for (PyObject* entry : entries) {
    if (PySlice_Check(entry)) {
      result = sliced(result, axis++, *reinterpret_cast<PySliceObject*>(entry));
      ++source_axis;
    } else if (entry == Py_None) {
      result = expand_dims(result, axis++);
    } else if (entry == Py_Ellipsis) {
      const int skipped = x.rank() - static_cast<int>(indexed);
      axis += skipped;
      source_axis += skipped;
    } else {
      result = selected(result, axis, position_from(entry), source_axis++);
    }
  }
  // Even `x[:]` is a tensor of its own, whose `requires_grad` can be set apart.
  return wrap(result.is(x) && x.rank() > 0 ? slice(x, 0) : std::move(result));
}

}  // namespace oploom::python
