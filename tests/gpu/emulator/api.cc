// The CUDA runtime, for one GPU whose memory is the host's and whose work is done as it is queued.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "emulator.h"

namespace oploom::emulator {
namespace {

constexpr size_t kMemoryBytes = size_t{8} << 30;
constexpr size_t kGuardBytes = 256;
constexpr char kPoison = 0x4d;
constexpr int kMultiprocessors = 132;

using Graph = std::vector<std::function<void()>>;

struct State {
  std::recursive_mutex mutex;
  std::map<cudaStream_t, Graph*> captures;
  std::map<void*, size_t> blocks;
};

// Never destroyed, since tensors may outlive every static object.
State& state = *new State;

bool is_capturing(cudaStream_t stream) {
  const std::lock_guard lock(state.mutex);
  return state.captures.contains(stream);
}

template <class T, class Value>
cudaError_t give(T* result, Value value) {
  *result = value;
  return cudaSuccess;
}

}  // namespace

void enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::lock_guard lock(state.mutex);
  is_capturing(stream) ? state.captures[stream]->push_back(std::move(work)) : work();
}

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* index) { return give(index, 0); }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return attribute == cudaDevAttrMultiProcessorCount ? give(value, kMultiprocessors)
                                                     : cudaErrorNotSupported;
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "not emulated"; }

cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return give(stream, static_cast<cudaStream_t>(std::malloc(1)));
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return give(free, *total = kMemoryBytes);
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned) {
  return give(block, std::malloc(bytes));
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
  return give(&attributes->type, cudaMemoryTypeUnregistered);
}

cudaError_t cudaMallocFromPoolAsync(void** block, size_t bytes, cudaMemPool_t, cudaStream_t) {
  if (bytes > kMemoryBytes) return cudaErrorMemoryAllocation;
  const size_t guarded = (bytes / kGuardBytes + 3) * kGuardBytes;
  void* start = std::memset(std::aligned_alloc(kGuardBytes, guarded), kPoison, guarded);
  *block = static_cast<char*>(start) + kGuardBytes;
  const std::lock_guard lock(state.mutex);
  return give(&state.blocks[*block], bytes);
}

// A graph keeps its blocks for good.
cudaError_t cudaFreeAsync(void* block, cudaStream_t stream) {
  const std::lock_guard lock(state.mutex);
  if (is_capturing(stream)) return cudaSuccess;
  char* before = static_cast<char*>(block) - kGuardBytes;
  for (char* guard : {before, static_cast<char*>(block) + state.blocks.extract(block).mapped()}) {
    if (std::count(guard, guard + kGuardBytes, kPoison) != kGuardBytes)
      fail("a kernel wrote outside a block");
  }
  std::free(before);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  enqueue(stream, [=] { std::memmove(to, from, bytes); });
  return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}
cudaError_t cudaMemcpyPeerAsync(void*, int, const void*, int, size_t, cudaStream_t) {
  return cudaErrorNotSupported;
}
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  enqueue(stream, [=] { std::memset(to, byte, bytes); });
  return cudaSuccess;
}
cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return cudaMemsetAsync(to, byte, bytes, nullptr);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return give(status,
              is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  const std::lock_guard lock(state.mutex);
  return give(&state.captures[stream], new Graph);
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::lock_guard lock(state.mutex);
  return give(graph, reinterpret_cast<cudaGraph_t>(state.captures.extract(stream).mapped()));
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long) {
  return give(executable, reinterpret_cast<cudaGraphExec_t>(graph));
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& work : *reinterpret_cast<Graph*>(executable)) enqueue(stream, work);
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return cudaSuccess; }

}  // extern "C"
}  // namespace oploom::emulator
