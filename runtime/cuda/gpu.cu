// The runtime's Gpu interface, on CUDA. Nothing here calls CUDA until a GPU is asked for.
#include <algorithm>
#include <atomic>

#include "oploom/runtime/cuda/copy.cuh"
#include "oploom/runtime/cuda/fault.cuh"
#include "oploom/runtime/cuda/pool.cuh"
#include "oploom/runtime/gpu.h"

namespace oploom::cu {
namespace {

// CUDA stages ordinary host memory before a copy returns, but reads pinned memory later.
bool is_pinned(const void* address) {
  cudaPointerAttributes attributes = {};
  check(cudaPointerGetAttributes(&attributes, address));
  return attributes.type != cudaMemoryTypeUnregistered;
}

void wait_for(int index) {
  const DeviceScope device(index);
  check(cudaDeviceSynchronize());
}

class CudaGpu final : public Gpu {
 public:
  int device_count() override {
    static const int count = [] {
      int found = 0;
      if (cudaGetDeviceCount(&found) == cudaSuccess) return std::min(found, kMaxDevices);
      cudaGetLastError();
      return 0;
    }();
    return count;
  }

  int select(int index) override {
    int previous = 0;
    check(cudaGetDevice(&previous));
    if (previous != index) check(cudaSetDevice(index));
    in_use_[index].store(true, std::memory_order_relaxed);
    return previous;
  }

  void* allocate(size_t bytes, Device device, Stream stream) override {
    const DeviceScope scope(device.index);
    return pools_[device.index].allocate(bytes, device.index, stream);
  }

  void release(void* block, size_t, Device device, Stream stream) noexcept override {
    const DeviceScope scope(device.index);
    pools_[device.index].release(block, stream);
  }

  void copy(const Context& context, const View<const void>& from, const View<void>& to) override {
    copy_strided(context, from, to);
  }

  void store(const Context& context, const Scalars& scalars, Scalars* to) override {
    store_scalars(context, scalars, to);
  }

  void transfer(const void* from, Device from_device, void* to, Device to_device,
                size_t bytes) override {
    const DeviceScope scope(from_device.is_cpu() ? to_device.index : from_device.index);
    const auto stream = static_cast<cudaStream_t>(current_stream());
    if (from_device != to_device) require_no_capture(stream, "a copy between devices");
    // The stream belongs to one GPU, so the other's work is ordered by waiting.
    if (from_device != to_device && from_device.type == to_device.type) {
      wait_for(from_device.index);
      wait_for(to_device.index);
      check(cudaMemcpyPeerAsync(to, to_device.index, from, from_device.index, bytes, stream));
      return check(cudaStreamSynchronize(stream));
    }
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    if (to_device.is_cpu() || (from_device.is_cpu() && bytes > 0 && is_pinned(from))) {
      check(cudaStreamSynchronize(stream));
    }
    if (to_device.is_cpu()) throw_reported_fault();
  }

  void order(Device device, Stream stream, Stream waiting) override {
    if (stream == waiting) return;
    const DeviceScope scope(device.index);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cudaError_t status = cudaEventRecord(event, static_cast<cudaStream_t>(stream));
    if (status == cudaSuccess) {
      status = cudaStreamWaitEvent(static_cast<cudaStream_t>(waiting), event, 0);
    }
    cudaEventDestroy(event);
    check(status);
  }

  void throw_pending_error() override { throw_reported_fault(); }

  void synchronize() override {
    for (int index = 0; index < kMaxDevices; ++index) {
      if (!in_use_[index].load(std::memory_order_relaxed)) continue;
      const DeviceScope device(index);
      require_no_capture(current_stream(), "synchronize");
      check(cudaDeviceSynchronize());
      pools_[index].on_idle();
    }
    throw_reported_fault();
  }

 private:
  Pool pools_[kMaxDevices];
  std::atomic<bool> in_use_[kMaxDevices] = {};
};

// Never destroyed, since tensors may outlive every static object.
[[maybe_unused]] const bool kInstalled = (install_gpu(*new CudaGpu), true);

}  // namespace
}  // namespace oploom::cu
