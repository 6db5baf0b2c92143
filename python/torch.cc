// PyTorch's tensors, through DLPack's table of C functions, so that one binary serves any PyTorch.
#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <unordered_map>

#include "oploom/runtime/cpu.h"
#include "oploom/runtime/dlpack.h"
#include "oploom/runtime/storage.h"
#include "python/arrays.h"

namespace oploom::python::torch {
namespace {

struct Api {
  PyTypeObject* tensor_type = nullptr;
  nb::handle parameter_type;
  nb::handle requires_grad;  // The descriptor.
  nb::handle is_grad_enabled;
  nb::handle forward_ad;  // The module's dict, and the key of its level.
  nb::handle level_key;
  nb::handle dispatch_modes;  // Likewise, and the key of whether any is on.
  nb::handle any_mode_key;
  nb::handle is_jit_tracing;  // Null in a PyTorch with no torch.jit.trace.
  nb::handle is_transforming;
  nb::handle get_num_threads;
  nb::handle increment_version;
  const DLPackExchangeAPI* exchange = nullptr;
  std::array<uint32_t, kNumDTypes> types = {};  // The bits of each dtype's DLDataType.
} api;

const int kDefaultThreads = get_num_threads();

nb::handle imported_module() { return PyDict_GetItemString(PyImport_GetModuleDict(), "torch"); }

}  // namespace

void load() {
  const nb::handle module = imported_module();
  nb::object type = module.attr("Tensor");
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) {
    throw TypeError(concat("oploom needs PyTorch 2.10 or later, but this is ",
                           nb::str(module.attr("__version__")).c_str()));
  }
  api.exchange = static_cast<const DLPackExchangeAPI*>(nb::cast<nb::capsule>(capsule).data());
  if (const uint32_t major = api.exchange->header.version.major; major != DLPACK_MAJOR_VERSION) {
    throw TypeError(concat("this PyTorch speaks DLPack ", major, ", which needs a newer oploom"));
  }
  api.parameter_type = nb::getattr(module.attr("nn"), "Parameter").release();
  api.requires_grad = nb::getattr(type, "requires_grad").release();
  api.is_grad_enabled = nb::getattr(module, "is_grad_enabled").release();
  api.forward_ad = nb::getattr(module.attr("autograd").attr("forward_ad"), "__dict__").release();
  api.level_key = PyUnicode_InternFromString("_current_level");
  api.dispatch_modes =
      nb::getattr(nb::module_::import_("torch.utils._python_dispatch"), "__dict__").release();
  api.any_mode_key = PyUnicode_InternFromString("_is_in_torch_dispatch_mode");
  if (nb::hasattr(module.attr("jit"), "trace")) {
    api.is_jit_tracing = nb::getattr(module.attr("_C"), "_is_tracing").release();
  }
  api.is_transforming =
      nb::getattr(module.attr("_C"), "_are_functorch_transforms_active").release();
  api.get_num_threads = nb::getattr(module, "get_num_threads").release();
  api.increment_version = nb::getattr(module.attr("_C"), "_increment_version").release();
  for (int i = 0; i < kNumDTypes; ++i) {
    DLManagedTensorVersioned* sample = to_dlpack(Tensor::empty({}, static_cast<DType>(i)));
    api.types[i] = bit_cast<uint32_t>(sample->dl_tensor.dtype);
    sample->deleter(sample);
  }
  api.tensor_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

namespace {

bool requires_grad(nb::handle tensor) {
  PyObject* descriptor = api.requires_grad.ptr();
  const nb::object flag =
      nb::steal(Py_TYPE(descriptor)->tp_descr_get(descriptor, tensor.ptr(), nullptr));
  if (!flag.is_valid()) nb::raise_python_error();
  return flag.is(Py_True);
}

bool is_any_mode_on() {
  return PyDict_GetItemWithError(api.dispatch_modes.ptr(), api.any_mode_key.ptr()) == Py_True;
}

[[noreturn]] void throw_unshareable(std::string_view name) {
  const nb::python_error error;
  const std::string reason = nb::str(error.value()).c_str();
  throw TypeError(concat(name, " cannot be shared: ", reason.substr(0, reason.find('\n'))));
}

// The quick way, for aligned elements on the CPU. Undefined for any others.
Tensor borrow_plain(nb::handle tensor, std::string_view name, Loans& loans) {
  DLTensor dl;
  if (api.exchange->dltensor_from_py_object_no_sync(tensor.ptr(), &dl) != 0)
    throw_unshareable(name);
  const auto* type = std::ranges::find(api.types, bit_cast<uint32_t>(dl.dtype));
  if (dl.device.device_type != kDLCPU || type == api.types.end() || dl.ndim > kMaxRank) return {};
  const auto dtype = static_cast<DType>(type - api.types.begin());
  void* data = static_cast<char*>(dl.data) + dl.byte_offset;
  if (dl.data == nullptr || (reinterpret_cast<uintptr_t>(data) & (size_of(dtype) - 1)) != 0)
    return {};
  return loans.borrow(tensor, data, dtype, dl.ndim, dl.shape, dl.strides, 0, false);
}

Tensor take_over(nb::handle tensor, std::string_view name) try {
  DLManagedTensorVersioned* managed = nullptr;
  if (api.exchange->managed_tensor_from_py_object_no_sync(tensor.ptr(), &managed) != 0) {
    nb::raise_python_error();
  }
  return from_dlpack(managed);
} catch (Error& error) {
  error.add_context(name);
  throw;
}

// Each block is a torch tensor of bytes, which its caching allocator ties to the current stream.
class TorchAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes, Device device, Stream /*stream*/) override {
    auto length = static_cast<int64_t>(std::max<size_t>(bytes, 1));
    DLTensor prototype{nullptr, {kDLCUDA, device.index}, 1, {kDLUInt, 8, 1}, &length, nullptr, 0};
    DLManagedTensorVersioned* managed = nullptr;
    std::string reason;
    const auto keep_reason = [](void* text, const char* /*kind*/, const char* message) {
      *static_cast<std::string*>(text) = message;
    };
    if (api.exchange->managed_tensor_allocator(&prototype, &managed, &reason, keep_reason) != 0) {
      throw MemoryError(concat("PyTorch cannot allocate ", bytes, " bytes: ", reason));
    }
    void* block = static_cast<char*>(managed->dl_tensor.data) + managed->dl_tensor.byte_offset;
    const std::scoped_lock lock(mutex_);
    owners_.emplace(block, managed);
    return block;
  }

  void release(void* block, size_t /*bytes*/, Device /*device*/,
               Stream /*stream*/) noexcept override {
    std::unique_lock lock(mutex_);
    DLManagedTensorVersioned* managed = owners_.extract(block).mapped();
    lock.unlock();
    managed->deleter(managed);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<void*, DLManagedTensorVersioned*> owners_;
};

Allocator& allocator() {
  static auto* const instance = new TorchAllocator;  // Tensors may outlive static objects.
  return *instance;
}

Stream stream_on(Device device) {
  Stream stream = nullptr;
  if (api.exchange->current_work_stream(kDLCUDA, device.index, &stream) != 0) {
    nb::raise_python_error();
  }
  return stream;
}

}  // namespace

bool is_instance(nb::handle object, const char* type) {
  const nb::handle module = imported_module();
  return module && nb::hasattr(module, type) && nb::isinstance(object, module.attr(type));
}

bool is_tensor(nb::handle object) {
  if (api.tensor_type != nullptr) return PyObject_TypeCheck(object.ptr(), api.tensor_type);
  if (!is_instance(object, "Tensor")) return false;
  load();
  return true;
}

bool is_subclass(nb::handle tensor) {
  return Py_TYPE(tensor.ptr()) != api.tensor_type && !tensor.type().is(api.parameter_type);
}

bool is_tracked(nb::handle tensor) {
  return requires_grad(tensor) && api.is_grad_enabled().is(Py_True);
}

bool is_intercepted() { return is_any_mode_on() || api.is_transforming().is(Py_True); }

bool is_forward_mode() {
  PyObject* level = PyDict_GetItemWithError(api.forward_ad.ptr(), api.level_key.ptr());
  return level != nullptr && PyLong_AsLong(level) >= 0;
}

bool is_tracing() {
  if (api.is_jit_tracing && api.is_jit_tracing().is(Py_True)) return true;
  if (!is_any_mode_on()) return false;
  const nb::module_ proxies = nb::module_::import_("torch.fx.experimental.proxy_tensor");
  return !proxies.attr("get_proxy_mode")().is_none();
}

Tensor share(nb::handle tensor, std::string_view name, Loans& loans) {
  Tensor shared = borrow_plain(tensor, name, loans);
  if (!shared.defined()) shared = take_over(tensor, name);
  // The imaginary part of a lazy conjugate is stored with the wrong sign.
  const bool spaced = shared.rank() == 0 || shared.strides().back() != 1;
  if (spaced && tensor.attr("is_neg")().is(Py_True)) {
    throw TypeError(concat(name, " is lazily negated: call .resolve_neg()"));
  }
  return shared;
}

nb::object wrap(const Tensor& tensor) {
  // PyTorch has neither negative strides nor read-only tensors.
  const bool reversed = std::ranges::any_of(tensor.strides(), [](int64_t s) { return s < 0; });
  // No gradient of ours can need this memory, so it is spared the bookkeeping of a writable loan.
  DLManagedTensorVersioned* managed = reversed || tensor.is_read_only()
                                          ? to_dlpack(tensor.clone())
                                          : to_dlpack(tensor, /*read_only=*/true);
  managed->flags = 0;
  void* result = nullptr;
  if (api.exchange->managed_tensor_to_py_object_no_sync(managed, &result) != 0) {
    nb::raise_python_error();
  }
  return nb::steal(static_cast<PyObject*>(result));
}

bool is_exclusive(const Tensor& tensor) {
  const std::shared_ptr<Storage>& storage = tensor.impl().storage;
  return tensor.is_only_handle() && storage.use_count() == 1 && !storage->shared();
}

nb::object wrap_exclusive(const Tensor& tensor) {
  if (tensor.is_selected_rows()) {
    const bool is_last = tensor.is_only_handle();
    const auto part = [&](const Tensor& own) {
      return is_last ? wrap_exclusive(own) : torch::wrap(own.clone());
    };
    return imported_module().attr("sparse_coo_tensor")(
        part(tensor.impl().rows)[nb::none()], part(tensor.impl().value),
        python::wrap(tensor.shape()), nb::arg("is_coalesced") = true,
        nb::arg("check_invariants") = false);
  }
  return torch::wrap(is_exclusive(tensor) && tensor.is_contiguous() ? tensor : tensor.clone());
}

void follow_thread_count() {
  static int last_seen = 0;
  const auto threads = nb::cast<int>(api.get_num_threads());
  const bool changed = last_seen == 0 ? get_num_threads() == kDefaultThreads : threads != last_seen;
  if (changed) set_num_threads(threads);
  last_seen = threads;
}

void mark_changed(nb::handle tensor) { api.increment_version(nb::make_tuple(tensor)); }

GpuScope::GpuScope(Device device)
    : stream_(stream_on(device)), allocator_(DeviceType::kCuda, allocator()) {}

}  // namespace oploom::python::torch
