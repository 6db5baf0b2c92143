// Python's side of DLPack: capsules, and the handshake about versions and streams.
#include "oploom/runtime/dlpack.h"

#include <dlpack/dlpack.h>
#include <nanobind/stl/pair.h>

#include <utility>

#include "oploom/runtime/gpu.h"
#include "python/arrays.h"

namespace oploom::python::dlpack {
namespace {

// How the protocol numbers CUDA streams.
constexpr intptr_t kDoNotWait = -1;
constexpr intptr_t kDefaultStream = 1;

template <class Managed>
constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* kFresh = kVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsed = kVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

template <class Managed>
Tensor consume(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), kFresh<Managed>) == 0) {
    throw_wrong_type("the result of __dlpack__", "an unused DLPack capsule", capsule);
  }
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kFresh<Managed>));
  PyCapsule_SetName(capsule.ptr(), kUsed<Managed>);
  if constexpr (kVersioned<Managed>) {
    // What was written to a copy would never reach the array.
    if ((managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0) {
      managed->flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
    }
  }
  return from_dlpack(managed);
}

template <class Managed>
nb::object offer(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, kFresh<Managed>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kFresh<Managed>) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, kFresh<Managed>));
    unused->deleter(unused);
  });
  if (capsule == nullptr) {
    managed->deleter(managed);
    nb::raise_python_error();
  }
  return nb::steal(capsule);
}

nb::object request(nb::handle object) {
  nb::object stream = nb::none();
  const auto type = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
  if (type == kDLCUDA || type == kDLCUDAManaged) {
    const auto current = reinterpret_cast<intptr_t>(current_stream());
    stream = nb::int_(current != 0 ? current : kDefaultStream);
  }
  const nb::object method = object.attr("__dlpack__");
  try {
    const nb::tuple version = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
    return method(nb::arg("stream") = stream, nb::arg("max_version") = version);
  } catch (const nb::python_error& error) {
    // This is how producers older than DLPack 1.0 answer.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method(nb::arg("stream") = stream);
}

// The stream that is to wait for an exported tensor, or kDoNotWait.
intptr_t waiting_stream(nb::handle stream, Device device) {
  intptr_t number = device.is_cpu() ? kDoNotWait : kDefaultStream;
  if (!stream.is_none() && !nb::try_cast(stream, number)) {
    throw_wrong_type("__dlpack__: stream", "an int or None", stream);
  }
  if (device.is_cpu() ? number != kDoNotWait : number < kDoNotWait) {
    throw ValueError(concat("__dlpack__: ", device, " has no stream ", number));
  }
  return number;
}

bool knows_versions(nb::handle max_version) {
  std::pair<int, int> version;
  if (!max_version.is_none() && !nb::try_cast(max_version, version)) {
    throw_wrong_type("__dlpack__: max_version", "a pair of ints or None", max_version);
  }
  return version.first >= 1;
}

}  // namespace

Tensor share(nb::handle object, std::string_view name) {
  try {
    const nb::object capsule = request(object);
    return PyCapsule_IsValid(capsule.ptr(), kFresh<DLManagedTensor>) != 0
               ? consume<DLManagedTensor>(capsule)
               : consume<DLManagedTensorVersioned>(capsule);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    throw TypeError(concat(name, " cannot be shared: ", nb::str(error.value()).c_str()));
  } catch (Error& error) {
    error.add_context(name);
    throw;
  }
}

nb::tuple device_of(const Tensor& tensor) {
  const Device device = tensor.device();
  return nb::make_tuple(int{device.is_cpu() ? kDLCPU : kDLCUDA}, device.index);
}

nb::object capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                   nb::handle dl_device, nb::handle copy) {
  if (tensor.is_selected_rows() || tensor.is_symbolic()) {
    throw nb::buffer_error("DLPack cannot describe SelectedRows or a program's variable");
  }
  const bool must_copy = nb::cast<bool>(nb::bool_(copy));
  const bool may_copy = must_copy || copy.is_none();
  Device device = tensor.device();
  if (!dl_device.is_none() && !dl_device.equal(device_of(tensor))) {
    if (!may_copy || !dl_device.equal(nb::make_tuple(int{kDLCPU}, 0))) {
      throw nb::buffer_error("a tensor can be exported on its own device, or copied to the CPU");
    }
    device = Device::cpu();
  }
  const intptr_t waiting = waiting_stream(stream, device);
  Tensor exported = tensor.detach().to(device);
  const bool copied = must_copy || device != tensor.device();
  if (copied && device == tensor.device()) exported = exported.clone();

  if (waiting != kDoNotWait) {
    gpu(device).order(device, current_stream(),
                      waiting == kDefaultStream ? nullptr : reinterpret_cast<Stream>(waiting));
  }
  if (!knows_versions(max_version)) {
    if (exported.is_read_only()) {
      throw nb::buffer_error("a read-only tensor can only be exported with DLPack 1.0 or later");
    }
    return offer(to_unversioned_dlpack(exported));
  }
  DLManagedTensorVersioned* managed = to_dlpack(exported);
  if (copied) managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  return offer(managed);
}

}  // namespace oploom::python::dlpack
