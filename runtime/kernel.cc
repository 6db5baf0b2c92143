// Handing a checked call to a kernel.

#include "oploom/runtime/kernel.h"

#include <algorithm>
#include <cstring>

#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/gpu.h"
#include "oploom/runtime/overlap.h"
#include "oploom/runtime/selected_rows.h"
#include "oploom/runtime/storage.h"

namespace oploom {
namespace {

template <class T>
View<T> absent() {
  return {nullptr, DType::kFloat32, {}, {}, false};
}

// Without counting as a change, which `launch` sees to.
View<void> writable(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  return {impl.data, impl.dtype, impl.shape, impl.strides};
}

void count_change(const Tensor& tensor) { ++elements_of(tensor).impl().storage->version; }

// Writes a number as an element of its argument's dtype.
void write_scalar(const Call& call, int param, void* to) {
  const Value& scalar = call.args[param];
  visit_dtype(call.dtypes[call.op->params[param].dtype_variable], [&]<class T>(T element) {
    switch (scalar.kind()) {
      case Value::Kind::kBool:
        element = convert<T>(scalar.get<bool>());
        break;
      case Value::Kind::kInt:
        element = convert<T>(scalar.get<int64_t>());
        break;
      default:
        element = convert<T>(scalar.get<double>());
    }
    std::memcpy(to, &element, sizeof(T));
  });
}

// All of a call's numbers go to the GPU in one launch.
const int64_t* scalars_on_gpu(const Context& context, const Call& call) {
  Scalars scalars = {};
  for (int i = 0; i < std::ssize(call.op->params); ++i) {
    if (call.op->params[i].or_scalar && !call.args[i].is_tensor() && !call.args[i].is_none()) {
      write_scalar(call, i, &scalars.words[i]);
    }
  }
  auto* stored = context.scratch<Scalars>(1);
  gpu(context.device()).store(context, scalars, stored);
  return stored->words;
}

template <class T>
TableView<T> table_of(const Value& arg, const View<T>& value) {
  if (!arg.is_tensor() || !arg.tensor().is_selected_rows()) {
    return {value, absent<const int64_t>(), value.shape.product(0, 1)};
  }
  return {value, arg.tensor().impl().rows.view().as<const int64_t>(), arg.tensor().shape()[0]};
}

}  // namespace

DType KernelCall::dtype_variable(int variable) const { return call_.dtypes[variable]; }

const void* KernelCall::scalar(int param) const {
  if (context_.device().is_cpu()) {
    auto* element = context_.scratch<int64_t>(1);
    write_scalar(call_, param, element);
    return element;
  }
  if (gpu_scalars_ == nullptr) gpu_scalars_ = scalars_on_gpu(context_, call_);
  return gpu_scalars_ + param;
}

View<const void> KernelCall::input(int param) const {
  const Value& arg = call_.args[param];
  const Param& declared = call_.op->params[param];
  if (arg.is_none()) return absent<const void>();
  if (!arg.is_tensor()) return {scalar(param), call_.dtypes[declared.dtype_variable], {}, {}};
  const Tensor& elements = elements_of(arg.tensor());
  if (declared.strided || elements.is_contiguous()) return elements.view();
  return context_.contiguous(elements.view());
}

TableView<const void> KernelCall::table(int param) const {
  return table_of(call_.args[param], input(param));
}

View<void> KernelCall::mutated(int param) const {
  const Value& arg = call_.args[param];
  return arg.is_none() ? absent<void>() : writable(elements_of(arg.tensor()));
}

TableView<void> KernelCall::mutated_table(int param) const {
  return table_of(call_.args[param], mutated(param));
}

bool KernelCall::is_none(int param) const { return call_.args[param].is_none(); }

int64_t KernelCall::integer(int param) const {
  const Value& arg = call_.args[param];
  if (arg.kind() == Value::Kind::kBool) return arg.get<bool>() ? 1 : 0;
  if (arg.kind() != Value::Kind::kChoice) return arg.get<int64_t>();
  const auto choices = call_.op->params[param].choices;
  return std::ranges::find(choices, arg.get<std::string_view>()) - choices.begin();
}

double KernelCall::real(int param) const { return call_.args[param].get<double>(); }
DType KernelCall::dtype(int param) const { return call_.args[param].get<DType>(); }
const Dims& KernelCall::dims(int param) const { return call_.args[param].get<Dims>(); }

View<void> KernelCall::output(int output) const { return writable(outputs_[output]); }

View<void> KernelCall::allocate(int output, const Dims& shape) const {
  outputs_[output] = Tensor::empty(shape, call_.outputs[output].dtype, call_.device);
  return writable(outputs_[output]);
}

TableView<void> KernelCall::allocate_rows(int output, int64_t rows) const {
  const Meta& table = call_.outputs[output];
  Dims shape = table.shape;
  shape[0] = rows;
  outputs_[output] =
      SelectedRows::unchecked(Tensor::empty({rows}, DType::kInt64, call_.device),
                              Tensor::empty(shape, table.dtype, call_.device), table.shape[0]);
  return table_of(outputs_[output], writable(elements_of(outputs_[output])));
}

Kernel kernel_for(const Call& call) {
  const OpDef& op = *call.op;
  if (call.device.is_cpu()) return op.cpu != nullptr ? op.cpu : op.reference;
  gpu(call.device);
  if (op.cuda == nullptr) throw ValueError(concat("there is no kernel for ", call.device));
  return op.cuda;
}

void launch(Kernel kernel, const Call& call, std::span<Tensor> outputs) {
  const OpDef& op = *call.op;
  const Context context(call.device);

  // A failed kernel may have written part of an output, but nothing of what it changes in place.
  const bool in_place = op.in_place >= 0 && outputs[0].defined() &&
                        outputs[0].impl().data == call.args[op.in_place].tensor().impl().data;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (op.outputs[i].sized_by_kernel || op.outputs[i].layout != Layout::kDense) {
      outputs[i] = {};
    } else if (!outputs[i].defined()) {
      outputs[i] = Tensor::empty(call.outputs[i].shape, call.outputs[i].dtype, call.device);
    } else if (!in_place) {
      count_change(outputs[i]);
    }
  }

  kernel(KernelCall(context, call, outputs.data()));

  if (in_place) count_change(outputs[0]);
  for (size_t i = 0; outputs.empty() && i < op.params.size(); ++i) {
    if (op.params[i].mutated && call.args[i].is_tensor()) count_change(call.args[i].tensor());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined())
      throw Error(concat("the kernel did not allocate ", op.outputs[i].name));
  }
}

}  // namespace oploom
