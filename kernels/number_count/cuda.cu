#include "kernels/common/batched_loop.cuh"
#include "kernels/common/index_span.h"
#include "oploom/kernels/number_count.h"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::number_count {
namespace {

// Each block counts the lowest ids in shared memory. Those are all of them for a layer's experts,
// and the crowded ones for a vocabulary.
constexpr int kSharedCounts = 8192;
constexpr int kIdsPerStep = cu::kBlockSize * cu::kLoadsInFlight;

__global__ void __launch_bounds__(cu::kBlockSize)
    count_kernel(IndexSpan ids, int64_t range, unsigned long long* counts) {
  __shared__ unsigned own[kSharedCounts];
  const int64_t shared = range < kSharedCounts ? range : kSharedCounts;
  for (int id = threadIdx.x; id < shared; id += cu::kBlockSize) own[id] = 0;
  __syncthreads();
  cu::await_earlier_kernels();

  cu::for_each_loaded<cu::kLoadsInFlight>(
      cu::thread_index(), ids.size(), cu::thread_count(), [&](int64_t i) { return ids[i]; },
      [&](int64_t, int64_t id) {
        if (id < 0 || id >= range) return;
        if (id < shared) {
          atomicAdd(&own[id], 1U);
        } else {
          atomicAdd(&counts[id], 1ULL);
        }
      });
  __syncthreads();

  for (int id = threadIdx.x; id < shared; id += cu::kBlockSize) {
    if (own[id] != 0) atomicAdd(&counts[id], static_cast<unsigned long long>(own[id]));
  }
}

}  // namespace

template <class I>
void cuda(const Context& context, const Args<I>& args) {
  constexpr int64_t kBlocksPerMultiprocessor = 4;
  cu::fill_bytes(context, args.counts.data, args.upper_range);
  const int64_t blocks = std::min(ceil_div(args.ids.size(), kIdsPerStep),
                                  kBlocksPerMultiprocessor * cu::multiprocessors(context));
  cu::launch_early(context, count_kernel, {blocks}, args.ids, args.upper_range,
                   reinterpret_cast<unsigned long long*>(args.counts.data));
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::number_count
