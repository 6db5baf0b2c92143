// Calling the CUDA runtime from the host.
#pragma once

#include <cuda_runtime.h>

#include <string_view>

#include "oploom/runtime/context.h"
#include "oploom/runtime/error.h"

namespace oploom::cu {

// Throws MemoryError or Error unless `status` is success.
inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch through CUB would fail with the same error.
  if (status == cudaErrorMemoryAllocation) throw MemoryError("out of memory on the GPU");
  throw Error(concat("CUDA failed: ", cudaGetErrorString(status)));
}

inline cudaStream_t stream_of(const Context& context) {
  return static_cast<cudaStream_t>(context.stream());
}

// Whether work queued on `stream` goes into a CUDA graph.
bool capturing(Stream stream) noexcept;

// Throws ValueError under graph capture, saying that `what` must wait for the GPU.
void require_no_capture(Stream stream, std::string_view what);

// Waits for the context's stream, throws any fault that a kernel reported, and returns `*value`.
// `what` names the reason for the wait, such as "a sparse gradient".
int64_t read_back(const Context& context, const int64_t* value, std::string_view what);

int multiprocessors(const Context& context);

void fill_memory(const Context& context, void* data, int64_t bytes, int byte);

// Sets every byte of `count` elements.
template <class T>
void fill_bytes(const Context& context, T* data, int64_t count, int byte = 0) {
  fill_memory(context, data, count * sizeof(T), byte);
}

// Zeroes memory while the op's earlier kernels run, if they have released it. There must be such a
// kernel, and none of them may touch this memory.
void clear_meanwhile(const Context& context, void* data, int64_t bytes);

template <class T>
T* zeroed_scratch(const Context& context, int64_t count) {
  T* data = context.scratch<T>(count);
  fill_bytes(context, data, count);
  return data;
}

// Runs a device-wide CUB algorithm, given as `call(void* storage, size_t& bytes, cudaStream_t)`.
template <class Call>
void run_cub(const Context& context, const Call& call) {
  size_t bytes = 0;
  check(call(nullptr, bytes, stream_of(context)));
  check(call(context.scratch<char>(static_cast<int64_t>(bytes) + 1), bytes, stream_of(context)));
}

// Makes a GPU this thread's current one while it lives.
class DeviceScope {
 public:
  explicit DeviceScope(int index) : index_(index), previous_(index) {
    cudaGetDevice(&previous_);
    if (previous_ != index_) cudaSetDevice(index_);
  }
  ~DeviceScope() {
    if (previous_ != index_) cudaSetDevice(previous_);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int index_;
  int previous_;
};

// Allows set-up, such as allocating, which CUDA otherwise refuses while another stream is captured.
class SetUpScope {
 public:
  SetUpScope() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~SetUpScope() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  SetUpScope(const SetUpScope&) = delete;
  SetUpScope& operator=(const SetUpScope&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

inline constexpr int kMaxDevices = 64;

}  // namespace oploom::cu
