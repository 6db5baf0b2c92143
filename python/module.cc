// The extension module `oploom._core`: its errors and settings.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "oploom/graph/graph.h"
#include "oploom/runtime/autograd.h"
#include "oploom/runtime/cpu.h"
#include "oploom/runtime/random.h"
#include "oploom/runtime/recorder.h"
#include "python/arrays.h"

namespace oploom::python {
namespace {

using nb::arg;

PyObject* python_class_of(const std::exception& error) {
  if (dynamic_cast<const TypeError*>(&error) != nullptr) return PyExc_TypeError;
  if (dynamic_cast<const ValueError*>(&error) != nullptr) return PyExc_ValueError;
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return PyExc_IndexError;
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return PyExc_MemoryError;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return PyExc_MemoryError;
  return PyExc_RuntimeError;
}

void set_error(const std::exception& error) {
  // A message may quote bytes from a file or a path.
  const std::string_view text = error.what();
  const nb::object message = nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
  if (message.is_valid()) PyErr_SetObject(python_class_of(error), message.ptr());
}

// Calls `function` at once, even inside a program.
nb::object run_now(const nb::callable& function) {
  const graph::RecorderScope running(nullptr);
  return function();
}

class StreamBlock {
 public:
  explicit StreamBlock(uintptr_t stream) : stream_(reinterpret_cast<Stream>(stream)) {}

  void enter() {
    if (scope_) throw Error("this cuda_stream is in use already");
    scope_.emplace(stream_);
  }
  void exit() { scope_.reset(); }

 private:
  Stream stream_;
  std::optional<StreamScope> scope_;
};

void bind_settings(nb::module_& module) {
  module.def("get_num_threads", get_num_threads, "How many threads an op may use.");
  module.def("set_num_threads", set_num_threads, arg("threads"),
             "Sets how many threads an op may use. Results never depend on it.");
  module.def("instruction_sets", instruction_sets, "Those that this CPU can run, best first.");
  module.def("get_instruction_set", get_instruction_set, "The one that kernels use.");
  module.def("set_instruction_set", set_instruction_set, arg("name"),
             "Picks one of `instruction_sets()`. No op may be running.");
  module.def("seed", seed, arg("seed"), "Fixes parameter initialisation and unseeded sampling.");
  module.def("is_grad_enabled", is_grad_enabled, "Whether this thread records ops for autograd.");
  module.def("set_grad_enabled", set_grad_enabled, arg("enabled"));
  module.def("built_with_cuda", built_with_cuda, "Whether this build has the CUDA kernels.");
  module.def("cuda_device_count", cuda_device_count, "How many GPUs oploom can use.");
  module.def("synchronize", synchronize, nb::call_guard<ReleasedGil>(),
             "Waits for the work queued on every GPU, and raises the first error that it met.");
  nb::class_<StreamBlock>(module, "cuda_stream",
                          "Queues this thread's GPU work on a cudaStream_t, given as an int, "
                          "inside a `with` block.")
      .def(nb::init<uintptr_t>(), arg("stream"))
      .def("__enter__", &StreamBlock::enter)
      .def("__exit__", [](StreamBlock& block, const nb::args& /*error*/) { block.exit(); });
}

}  // namespace

void raise_in_python() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    set_error(error);
  }
}

}  // namespace oploom::python

NB_MODULE(_core, module) {
  using namespace oploom::python;
  // Tensors may be alive at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const oploom::Error& error) {
      set_error(error);
    }
  });
  ReleasedGil::guard_forks();
  numpy::load();
  module.def("run_now", run_now, arg("function"));
  module.def(
      "to_dtype", [](nb::handle dtype) { return wrap(to_dtype(dtype)); }, arg("dtype").none());
  module.def(
      "to_tensor", [](nb::handle array, std::string_view name) { return to_tensor(array, name); },
      arg("array").none(), arg("name"));
  module.def("is_recording", [] { return oploom::current_recorder() != nullptr; });
  bind_settings(module);
  bind_tensor(module);
  bind_op_def(module);
  bind_op(module);
  bind_checked_call(module);
  bind_torch(module);
  bind_nn(module);
  bind_testing(module);
  bind_static(module);
}
