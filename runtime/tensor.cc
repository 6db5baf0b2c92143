#include "oploom/runtime/tensor.h"

#include <algorithm>

#include "oploom/runtime/gpu.h"
#include "oploom/runtime/node.h"
#include "oploom/runtime/overlap.h"
#include "oploom/runtime/selected_rows.h"
#include "oploom/runtime/storage.h"

namespace oploom {
namespace {

size_t bytes_of(const Dims& shape, DType dtype) {
  int64_t bytes = size_of(dtype);
  bool overflowed = false;
  for (const int64_t extent : shape) {
    if (extent < 0) throw ValueError(concat("the shape ", shape, " has a negative extent"));
    overflowed |= __builtin_mul_overflow(bytes, extent, &bytes);
  }
  if (overflowed && std::ranges::count(shape, 0) == 0) {
    throw MemoryError(concat("cannot allocate ", dtype, shape, ": its size overflows"));
  }
  return bytes;
}

const TensorImpl& dense(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  if (impl.storage) return impl;
  if (tensor.is_selected_rows()) throw TypeError("expected a dense tensor, but got SelectedRows");
  throw ValueError(concat(tensor,
                          " has no elements yet: it is a variable of a program, which only ",
                          "that program can use"));
}

void copy_across_devices(const Tensor& from, const Tensor& to) {
  const Tensor packed = from.contiguous();
  const Tensor landed =
      to.is_contiguous() ? to : Tensor::empty(to.shape(), to.dtype(), to.device());
  gpu(from.device().is_cpu() ? to.device() : from.device())
      .transfer(packed.view().data, from.device(), landed.mutable_view().data, to.device(),
                bytes_of(to.shape(), to.dtype()));
  if (!landed.is(to)) to.copy_from(landed);
}

}  // namespace

Tensor Tensor::placeholder(const Dims& shape, DType dtype, Device device,
                           std::shared_ptr<void> symbol) {
  auto impl = std::make_shared<TensorImpl>();
  impl->shape = shape;
  impl->strides = contiguous_strides(shape);
  impl->dtype = dtype;
  impl->device = device;
  impl->symbol = std::move(symbol);
  return Tensor(std::move(impl));
}

Tensor Tensor::empty(const Dims& shape, DType dtype, Device device) {
  Tensor result = placeholder(shape, dtype, device);
  TensorImpl& impl = *result.impl_;
  impl.storage = std::make_shared<Storage>(bytes_of(shape, dtype), device);
  impl.data = impl.storage->block();
  return result;
}

Tensor Tensor::borrow(const View<void>& view, Device device, std::shared_ptr<void> owner,
                      bool read_only) {
  bytes_of(view.shape, view.dtype);
  Tensor result = placeholder(view.shape, view.dtype, device);
  TensorImpl& impl = *result.impl_;
  impl.storage = std::make_shared<Storage>(std::move(owner));
  impl.data = view.data;
  impl.strides = view.strides;
  impl.read_only = read_only;
  return result;
}

void Tensor::throw_undefined() { throw TypeError("expected a tensor, but got None"); }

View<const void> Tensor::view() const {
  const TensorImpl& impl = dense(*this);
  return {impl.data, impl.dtype, impl.shape, impl.strides};
}

View<void> Tensor::mutable_view() const {
  const TensorImpl& impl = dense(*this);
  if (impl.read_only) throw ValueError(concat("cannot write to a read-only ", *this));
  ++impl.storage->version;
  return {impl.data, impl.dtype, impl.shape, impl.strides};
}

View<const void> Tensor::view_as(DType wanted) const {
  if (dtype() != wanted) throw TypeError(concat("cannot read ", *this, " as ", wanted));
  return view();
}

Tensor Tensor::only_element() const {
  dense(*this);
  if (size() != 1) throw ValueError(concat("item: needs one element, but got ", *this));
  return device().is_cpu() ? *this : detach().to(Device::cpu());
}

Tensor Tensor::to(Device target) const {
  if (target == device()) return *this;
  Tensor result;
  if (is_selected_rows()) {
    result = SelectedRows::unchecked(impl_->rows.to(target), impl_->value.to(target), shape()[0]);
  } else {
    dense(*this);
    result = empty(shape(), dtype(), target);
    result.copy_from(*this);
  }
  pass_gradient(*this, result, [source = device()](const Tensor& grad) { return grad.to(source); });
  return result;
}

Tensor Tensor::detach() const {
  auto alias = std::make_shared<TensorImpl>(impl());
  alias->edge = {};
  alias->is_view = false;
  return Tensor(std::move(alias));
}

Tensor Tensor::clone() const {
  if (is_selected_rows())
    return SelectedRows::unchecked(impl_->rows, impl_->value.clone(), shape()[0]);
  const View<const void> source = view();
  Tensor result = empty(shape(), dtype(), device());
  Context(device()).copy(source, result.mutable_view());
  return result;
}

Tensor Tensor::contiguous() const {
  if (!elements_of(*this).is_contiguous()) return clone();
  return requires_grad() ? detach() : *this;
}

Tensor Tensor::as_strided(const Dims& shape, const Dims& strides, int64_t offset) const {
  dense(*this);
  bytes_of(shape, dtype());
  Tensor result = detach();
  TensorImpl& impl = *result.impl_;
  impl.shape = shape;
  impl.strides = strides;
  impl.data = static_cast<std::byte*>(impl.data) + offset * size_of(impl.dtype);
  return result;
}

void Tensor::copy_from(const Tensor& source) const {
  if (source.dtype() != dtype()) throw TypeError(concat("cannot copy ", source, " into ", *this));
  if (source.shape() != shape()) throw ValueError(concat("cannot copy ", source, " into ", *this));
  if (overlaps_itself(*this)) throw ValueError("cannot copy into a tensor that overlaps itself");
  if (source.device() != device()) return copy_across_devices(source, *this);
  if (source.view().data == view().data && source.strides() == strides()) {
    mutable_view();  // It is still a write, and may be refused.
    return;
  }
  const Tensor apart = may_overlap(source, *this) ? source.clone() : source;
  Context(device()).copy(apart.view(), mutable_view());
}

std::string to_text(const Tensor& tensor) {
  if (!tensor.defined()) return "None";
  return concat(tensor.is_selected_rows() ? "SelectedRows " : "", tensor.dtype(), tensor.shape());
}

void check_element_count(const Dims& shape, size_t count) {
  if (bytes_of(shape, DType::kUInt8) != count) {
    throw ValueError(concat("tensor: cannot fill the shape ", shape, " with ", count, " values"));
  }
}

}  // namespace oploom
