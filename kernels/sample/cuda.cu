// A block a row.
#include <cmath>

#include "kernels/sample/row.cuh"
#include "kernels/sample/settings.h"
#include "oploom/kernels/sample.h"
#include "oploom/runtime/cuda/fault.cuh"

namespace oploom::kernels::sample {
namespace {

constexpr int kMostThreads = 1024;

// The tokens that may be among the top k. If they are few, they stand in for the whole row, which
// then need not be read again. It lives in shared memory.
struct Shortlist {
  uint32_t count;
  uint32_t unordered[kMostThreads];
  uint32_t ids[kMostThreads];
  alignas(cu::kPackBytes) float logits[kMostThreads];

  __device__ __forceinline__ void add(uint32_t id) {
    if (const uint32_t slot = atomicAdd(&count, 1U); slot < blockDim.x) unordered[slot] = id;
  }

  // Puts them in order of id, in which the draw goes through them. There is a thread for each.
  template <class T>
  __device__ __forceinline__ void fill_from(const Row<T>& row) {
    if (threadIdx.x < count) {
      const uint32_t id = unordered[threadIdx.x];
      const float logit = row.logit(id);
      uint32_t rank = 0;
      for (uint32_t i = 0; i < count; ++i) rank += unordered[i] < id;
      ids[rank] = id;
      logits[rank] = logit;
    }
    __syncthreads();
  }
};

// The top k lie between the standings `low` and `high`. `mass` is `row.masses(1, kNoLimit)`.
template <class T>
__device__ __forceinline__ uint32_t draw(Row<T>& row, const RowSettings& settings, uint64_t low,
                                         uint64_t high, double mass) {
  uint64_t limit = settings.top_k < row.size()
                       ? row.limit_of(static_cast<int>(settings.top_k), low, high)
                       : kNoLimit;
  if (limit != kNoLimit || settings.sharpness != 1) mass = row.masses(settings.sharpness, limit);
  const double whole = cu::warp_sum(mass);
  double total = whole;
  for (int64_t attempt = 0;; ++attempt) {
    const uint32_t id = row.find(mass, settings.random(attempt) * total, settings.sharpness, limit);
    const float weight = row.weight(id, settings.sharpness, limit);
    if (settings.keeps(weight, total, whole)) return id;
    limit = standing(row.logit(id), id);
    mass = row.masses(settings.sharpness, limit);
    total = cu::warp_sum(mass);
    if (settings.keeps(weight, total, whole)) return id;
  }
}

template <class T>
__global__ void __launch_bounds__(kMostThreads, 1)
    sample_kernel(const T* logits, uint32_t size, const __grid_constant__ Settings all_settings,
                  const __grid_constant__ cu::FaultSite bad_setting, int64_t* ids,
                  float* logprobs) {
  __shared__ Shared shared;
  __shared__ Shortlist shortlist;
  const int64_t index = blockIdx.x;
  const auto finish = [&](int64_t id, float logprob) {
    if (threadIdx.x != 0) return;
    ids[index] = id;
    logprobs[index] = logprob;
  };
  if (const Mistake mistake = all_settings.mistake_in(index);
      mistake.parameter != Parameter::kNone) {
    if (threadIdx.x == 0) {
      bad_setting.report(index, bit_cast<int64_t>(mistake.value),
                         static_cast<int64_t>(mistake.parameter));
    }
    return finish(-1, NAN);
  }
  if (size == 0) return finish(-1, NAN);

  const RowSettings settings = all_settings[index];
  Row<T> row(logits + index * size, size, shared);
  if (threadIdx.x == 0) shortlist.count = 0;
  uint64_t bound = 0;
  const uint64_t best = row.find_top(settings.top_k, bound);
  if (row.top() != row.top() || row.top() == -INFINITY) return finish(-1, NAN);

  auto id = static_cast<uint32_t>(best);
  const uint64_t listed = settings.top_k > 1 && bound != kNoLimit ? bound : 0;
  const Span all = row.all();
  double mass = row.sums(all, [&](uint32_t token, float value) {
    if (standing(value, token) < listed) shortlist.add(token);
    // Leaving out the best token's 1 keeps a log-probability near 0 accurate.
    const float weight = expf(row.below_top(value));
    return token == id ? 0 : weight;
  });
  const double log_total = log1p(cu::warp_sum(mass));
  if (cu::lane_index() < cu::warp_count() && all.part(cu::lane_index(), cu::warp_count()).holds(id))
    mass += 1;
  if (listed != 0 && shortlist.count <= blockDim.x) {
    shortlist.fill_from(row);
    Row<float> few(shortlist.logits, shortlist.count, shared, row.top());
    constexpr uint64_t kAnyId = UINT32_MAX;
    id =
        shortlist.ids[draw(few, settings, best & ~kAnyId, bound | kAnyId, few.masses(1, kNoLimit))];
  } else if (settings.top_k > 1) {
    id = draw(row, settings, best, bound, mass);
  }
  finish(id, static_cast<float>(row.below_top(row.logit(id)) - log_total));
}

[[noreturn]] void raise_mistake(const cu::Fault& fault) {
  throw error_of({static_cast<Parameter>(fault.bound), bit_cast<double>(fault.value)},
                 fault.position);
}

}  // namespace

template <class T>
void cuda(const Context& context, const Args<T>& args) {
  const int64_t size = args.logits.shape[1];
  if (size > INT32_MAX) {
    throw ValueError(
        concat("a GPU takes fewer than 2^31 tokens a row, but logits.shape[1] = ", size));
  }
  // At least two warps, so that cutting a span into their parts makes it smaller.
  const int threads = size > 8192 ? kMostThreads : size > 1024 ? 256 : 2 * kWarpSize;
  cu::launch(context, sample_kernel<T>, {args.ids.size(), threads}, args.logits.data,
             static_cast<uint32_t>(size), Settings(args),
             cu::FaultSite(context, "sample", "logits", args.ids.shape, raise_mistake),
             args.ids.data, args.logprobs.data);
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::sample
