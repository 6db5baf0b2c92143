// Other libraries' arrays, in and out without a copy.
#pragma once

#include <optional>
#include <span>

#include "oploom/runtime/memory.h"
#include "python/bindings.h"
#include "python/loans.h"

namespace oploom::python {

// Whose array an object is. A call returns arrays of the last of these among its arguments, and
// oploom's if that is one of the first two.
enum class Library : uint8_t { kNone, kOther, kNumPy, kTorch, kOploom };

Library library_of(nb::handle object);

// Throws TypeError for another library's array if a program is being recorded.
void reject_in_program(nb::handle array, std::string_view name);

namespace numpy {

void load();
bool is_array(nb::handle object);
bool is_scalar(nb::handle object);

// Nothing if `object` is neither a NumPy dtype nor a type.
std::optional<DType> dtype_from(nb::handle object, std::string_view name);

// An array, or a scalar as a 0-d one. Misaligned or byte-swapped elements are copied, read-only.
Tensor share(nb::handle object, std::string_view name, Loans& loans);

}  // namespace numpy

namespace dlpack {

// Through `__dlpack__`, ordered before later work on the current stream.
Tensor share(nb::handle object, std::string_view name);

// `Tensor.__dlpack__` and `Tensor.__dlpack_device__`.
nb::object capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                   nb::handle dl_device, nb::handle copy);
nb::tuple device_of(const Tensor& tensor);

}  // namespace dlpack

// None of this imports torch: until something else has, no object is one of its.
namespace torch {

// Needs torch to have been imported. The first call of `is_tensor` on a tensor does this too.
void load();

bool is_tensor(nb::handle object);

// Whether `object` is an instance of `torch.<type>`.
bool is_instance(nb::handle object, const char* type);

// A subclass, such as the fake tensors of torch.compile, sees only calls through the dispatcher.
bool is_subclass(nb::handle tensor);

// Whether PyTorch's autograd must follow a call on this tensor.
bool is_tracked(nb::handle tensor);

// Whether a dispatch mode or a torch.func transform is on, which must see every tracked call.
bool is_intercepted();

// Whether forward-mode autograd is on, under which any tensor may carry a tangent.
bool is_forward_mode();

// Whether calls on plain tensors are being recorded, by make_fx or torch.jit.trace. A result that
// PyTorch did not see being made would become a constant.
bool is_tracing();

// Does not wait for torch's stream. Throws TypeError for a tensor with no strided memory.
Tensor share(nb::handle tensor, std::string_view name, Loans& loans);

// For results, whose memory no tensor of oploom's shares unless it is torch's already.
nb::object wrap(const Tensor& tensor);

// Whether nothing else refers to a dense tensor's memory.
bool is_exclusive(const Tensor& tensor);

// As `wrap`, but contiguous and exclusive, as PyTorch expects of an op's result.
// SelectedRows, whose rows must ascend, become a sparse tensor.
nb::object wrap_exclusive(const Tensor& tensor);

// Adopts `torch.get_num_threads()` if that has changed, so the count that was set last holds.
void follow_thread_count();

// Tells torch's autograd that the elements have changed.
void mark_changed(nb::handle tensor);

// Puts a call that has run into PyTorch's graph, through `apply` of an autograd function. `given` has
// the objects behind `args`, and `wanted` a bit for each that needs a gradient. Returns the results.
nb::object join_graph(nb::handle apply, const OpDef& op, std::span<PyObject* const> given,
                      std::span<Value> args, std::span<const Tensor> outputs, uint32_t wanted);

// Makes this thread use torch's current stream and its allocator on a GPU.
class GpuScope {
 public:
  explicit GpuScope(Device device);

 private:
  StreamScope stream_;
  AllocatorScope allocator_;
};

}  // namespace torch

}  // namespace oploom::python
