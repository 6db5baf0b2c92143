// The seam between the dispatcher and a kernel. Each op's generated "oploom/kernels/<op>.h" builds
// on it, and is the only header that a kernel must include.
#pragma once

#include "oploom/runtime/context.h"
#include "oploom/runtime/error.h"
#include "oploom/runtime/view.h"

namespace oploom {

struct Call;
class Tensor;

// A checked call's arguments by position, from which generated code fills a kernel's `Args`.
class KernelCall {
 public:
  KernelCall(const Context& context, const Call& call, Tensor* outputs)
      : context_(context), call_(call), outputs_(outputs) {}

  const Context& context() const { return context_; }
  DType dtype_variable(int variable) const;

  View<const void> input(int param) const;
  TableView<const void> table(int param) const;
  View<void> mutated(int param) const;
  TableView<void> mutated_table(int param) const;
  bool is_none(int param) const;
  int64_t integer(int param) const;  // Also a bool, and the position of an enum's choice.
  double real(int param) const;
  DType dtype(int param) const;
  const Dims& dims(int param) const;

  View<void> output(int output) const;
  View<void> allocate(int output, const Dims& shape) const;
  TableView<void> allocate_rows(int output, int64_t rows) const;

 private:
  const void* scalar(int param) const;

  const Context& context_;
  const Call& call_;
  Tensor* outputs_;
  mutable const int64_t* gpu_scalars_ = nullptr;
};

using Kernel = void (*)(const KernelCall&);

// An output whose shape depends on the data. The kernel must allocate it, once.
template <class T>
struct SizedOutput {
  const KernelCall& call;
  int index;

  View<T> allocate(const Dims& shape) const { return call.allocate(index, shape).template as<T>(); }
};

// A SelectedRows output. The kernel must allocate it, once, and fill in distinct rows.
template <class T>
struct SparseOutput {
  struct Parts {
    int64_t* rows;
    View<T> value;
  };

  const KernelCall& call;
  int index;

  Parts allocate(int64_t rows) const {
    const TableView<void> table = call.allocate_rows(index, rows);
    return {const_cast<int64_t*>(table.rows.data), table.value.as<T>()};
  }
};

}  // namespace oploom

// Ends a kernel's file, inside the op's namespace, and instantiates the function called `backend`
// (reference, cpu or cuda) for the dtypes of the spec.
#define OPLOOM_KERNEL(backend)                                                     \
  void launch_##backend(const ::oploom::KernelCall& call) {                        \
    with_args(call, [&call](const auto& args) { backend(call.context(), args); }); \
  }
