#include "oploom/runtime/dlpack.h"

#include <dlpack/dlpack.h>

#include <cstring>

#include "oploom/runtime/saved_tensor.h"

namespace oploom {
namespace {

DLDataType dl_type_of(DType dtype) {
  uint8_t code = is_float(dtype) ? kDLFloat : kDLInt;
  if (dtype == DType::kBool) code = kDLBool;
  if (dtype == DType::kUInt8) code = kDLUInt;
  if (dtype == DType::kBFloat16) code = kDLBfloat;
  return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_of(DLDataType type) {
  for (int i = 0; i < kNumDTypes; ++i) {
    const DLDataType known = dl_type_of(static_cast<DType>(i));
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1)
      return static_cast<DType>(i);
  }
  const char* kind = type.code == kDLUInt ? "uint" : type.code == kDLComplex ? "complex" : nullptr;
  throw TypeError(kind != nullptr ? concat("unsupported dtype ", kind, type.bits)
                                  : concat("unsupported DLPack dtype: code ", type.code, ", ",
                                           type.bits, " bits, ", type.lanes, " lanes"));
}

Device device_of(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
      return Device::cpu();
    case kDLCUDA:
    case kDLCUDAManaged:
      return Device::cuda(device.device_id);
    default:
      throw ValueError(
          concat("unsupported DLPack device type ", static_cast<int>(device.device_type)));
  }
}

Tensor aligned_copy(const View<void>& view) {
  Tensor copy = Tensor::empty(view.shape, view.dtype);
  const int64_t item = size_of(view.dtype);
  auto* to = static_cast<std::byte*>(copy.mutable_view().data);
  for (int64_t i = 0; i < view.size(); ++i) {
    std::memcpy(to + i * item,
                static_cast<std::byte*>(view.data) + offset_of(i, view.shape, view.strides) * item,
                item);
  }
  copy.impl().read_only = true;
  return copy;
}

Tensor borrow(const DLTensor& source, std::shared_ptr<void> owner, bool read_only) {
  const Dims shape(source.shape, source.shape + source.ndim);
  const View<void> view = {
      static_cast<std::byte*>(source.data) + source.byte_offset, dtype_of(source.dtype), shape,
      source.strides != nullptr ? Dims(source.strides, source.strides + source.ndim)
                                : contiguous_strides(shape)};
  const Device device = device_of(source.device);
  // PyTorch has such tensors: lazy zeros, those whose storage was freed, and wrappers of others.
  if (source.data == nullptr && view.size() != 0) {
    throw ValueError(concat("the array has the shape ", shape, ", but no memory"));
  }
  if (reinterpret_cast<uintptr_t>(view.data) % size_of(view.dtype) == 0) {
    return Tensor::borrow(view, device, std::move(owner), read_only);
  }
  if (!device.is_cpu())
    throw ValueError("the elements of a GPU tensor must be aligned to their size");
  return aligned_copy(view);
}

template <class Managed>
std::shared_ptr<void> owner_of(Managed* managed) {
  return std::shared_ptr<Managed>(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
}

template <class Managed>
Managed* lend(const Tensor& tensor, bool writable) {
  struct Loan {
    View<const void> view;
    std::shared_ptr<Storage> storage;
    Managed managed;
  };
  auto loan = std::make_unique<Loan>(Loan{tensor.view(), tensor.impl().storage, {}});
  if (writable) SavedTensor::share(*loan->storage);
  const Device device = tensor.device();
  loan->managed.dl_tensor = {
      .data = loan->view.size() == 0 ? nullptr : const_cast<void*>(loan->view.data),
      .device = {device.is_cpu() ? kDLCPU : kDLCUDA, device.index},
      .ndim = tensor.rank(),
      .dtype = dl_type_of(tensor.dtype()),
      .shape = &loan->view.shape[0],
      .strides = &loan->view.strides[0],
      .byte_offset = 0,
  };
  loan->managed.manager_ctx = loan.get();
  loan->managed.deleter = [](Managed* self) { delete static_cast<Loan*>(self->manager_ctx); };
  return &loan.release()->managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  std::shared_ptr<void> owner = owner_of(managed);
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw ValueError(
        concat("unsupported DLPack version ", managed->version.major, ".", managed->version.minor));
  }
  return borrow(managed->dl_tensor, std::move(owner),
                (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
}

Tensor from_dlpack(DLManagedTensor* managed) {
  return borrow(managed->dl_tensor, owner_of(managed), false);
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, bool read_only) {
  read_only = read_only || tensor.is_read_only();
  auto* managed = lend<DLManagedTensorVersioned>(tensor, !read_only);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

DLManagedTensor* to_unversioned_dlpack(const Tensor& tensor) {
  if (tensor.is_read_only())
    throw ValueError("a read-only tensor can only be shared through DLPack 1.0 or later");
  return lend<DLManagedTensor>(tensor, true);
}

}  // namespace oploom
