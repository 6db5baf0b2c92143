#include "kernels/common/batched_loop.cuh"
#include "kernels/common/index_span.h"
#include "oploom/kernels/number_count.h"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::number_count {
namespace {

// Each block counts the lowest ids in shared memory. Those are all of them for a layer's experts,
// and the crowded ones for a vocabulary.
constexpr int kSharedCounts = 8192;
constexpr int kThreads = 1024;  // Few blocks, since each adds its counts to the same few lines.
constexpr int kBatch = 8;

__global__ void __launch_bounds__(kThreads)
    count_kernel(IndexSpan ids, int64_t range, unsigned long long* counts) {
  __shared__ unsigned own[kSharedCounts];
  const int64_t shared = range < kSharedCounts ? range : kSharedCounts;
  for (int id = threadIdx.x; id < shared; id += kThreads) own[id] = 0;
  __syncthreads();
  // The kernel ahead only clears `counts`.
  range > shared ? cu::await_earlier_kernels() : cu::see_earlier_ops();

  cu::for_each_loaded<kBatch>(
      cu::thread_index(), ids.size(), cu::thread_count(), [&](int64_t i) { return ids[i]; },
      [&](int64_t, int64_t id) {
        if (id < 0 || id >= range) return;
        if (id < shared) {
          atomicAdd(&own[id], 1U);
        } else {
          atomicAdd(&counts[id], 1ULL);
        }
      });
  cu::await_earlier_kernels();
  __syncthreads();

  for (int id = threadIdx.x; id < shared; id += kThreads) {
    if (own[id] != 0) atomicAdd(&counts[id], static_cast<unsigned long long>(own[id]));
  }
}

}  // namespace

template <class I>
void cuda(const Context& context, const Args<I>& args) {
  if (args.upper_range == 0) return;
  cu::fill_bytes(context, args.counts.data, args.upper_range);
  const int64_t blocks = std::min<int64_t>(ceil_div(args.ids.size(), kThreads * cu::kLoadsInFlight),
                                           cu::multiprocessors(context));
  cu::launch_early(context, count_kernel, {blocks, kThreads}, args.ids, args.upper_range,
                   reinterpret_cast<unsigned long long*>(args.counts.data));
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::number_count
