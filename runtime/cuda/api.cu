#include <atomic>
#include <cstring>

#include "oploom/runtime/cuda/api.cuh"
#include "oploom/runtime/cuda/fault.cuh"
#include "oploom/runtime/cuda/launch.cuh"
#include "oploom/runtime/cuda/offsets.cuh"

namespace oploom::cu {
namespace {

template <class W>
struct Constant {
  W word;

  __device__ W operator()(int64_t /*position*/) const { return word; }
};

__global__ void __launch_bounds__(kBlockSize) clear_kernel(Word<16>* words, int64_t count) {
#pragma unroll 4
  for (int64_t i = thread_index(); i < count; i += thread_count()) words[i] = {};
  await_earlier_kernels();
}

}  // namespace

bool capturing(Stream stream) noexcept {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t error = cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &status);
  if (error != cudaSuccess) cudaGetLastError();
  return error == cudaErrorStreamCaptureImplicit || status != cudaStreamCaptureStatusNone;
}

void require_no_capture(Stream stream, std::string_view what) {
  if (capturing(stream)) {
    throw ValueError(concat(what, " must wait for the GPU, so it cannot go in a CUDA graph"));
  }
}

int64_t read_back(const Context& context, const int64_t* value, std::string_view what) {
  require_no_capture(context.stream(), what);
  int64_t result = 0;
  const cudaStream_t stream = stream_of(context);
  check(cudaMemcpyAsync(&result, value, sizeof(result), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  throw_reported_fault();
  return result;
}

void fill_memory(const Context& context, void* data, int64_t bytes, int byte) {
  // A kernel can start early, which a memset cannot, but it needs wide words to be fast.
  constexpr int64_t kFewBytes = 1 << 20;
  const int word_bytes = widest_word(data, bytes);
  if (word_bytes < 16 && bytes > kFewBytes) {
    return check(cudaMemsetAsync(data, byte, bytes, stream_of(context)));
  }
  visit_word(word_bytes, [&]<class W>(W word) {
    std::memset(&word, byte, sizeof(word));
    generate(context, static_cast<W*>(data), bytes / word_bytes, Constant<W>{word});
  });
}

void clear_meanwhile(const Context& context, void* data, int64_t bytes) {
  constexpr int64_t kBlocksPerMultiprocessor = 4;
  if (widest_word(data, bytes) < 16) return fill_memory(context, data, bytes, 0);
  const int64_t words = bytes / 16;
  const int64_t blocks =
      std::min(ceil_div(words, kBlockSize), kBlocksPerMultiprocessor * multiprocessors(context));
  launch_early(context, clear_kernel, {blocks}, static_cast<Word<16>*>(data), words);
}

int multiprocessors(const Context& context) {
  static std::atomic<int> counts[kMaxDevices];
  const int index = context.device().index;
  int count = counts[index];
  if (count == 0) {
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, index));
    counts[index] = count;
  }
  return count;
}

}  // namespace oploom::cu
