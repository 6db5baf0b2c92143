#include "kernels/assign_pos/checks.h"
#include "kernels/common/rank_by_key.cuh"
#include "oploom/kernels/assign_pos.h"
#include "oploom/runtime/cuda/fault.cuh"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::kernels::assign_pos {
namespace {

// Faults are numbered in the order in which the CPU finds them: the ids, the experts, the length.
constexpr int64_t kLengthFault = INT64_MAX;

void raise(const cu::Fault& fault) {
  const int64_t ids = fault.shape.product();
  if (fault.position == kLengthFault) throw length_too_short(fault.value, fault.bound);
  if (fault.position >= ids) throw count_mismatch(fault.position - ids, fault.value, fault.bound);
  throw index_out_of_range(fault.argument, fault.shape, fault.position, fault.value, fault.bound);
}

struct Placement {
  IndexSpan ids;
  IndexSpan cum_count;
  const int64_t* ranks;
  const int64_t* counts;
  int64_t* positions;
  int64_t length;
  int64_t* total;
  cu::FaultSite site;

  __device__ __forceinline__ int64_t start(int64_t expert) const {
    return expert > 0 ? cum_count[expert - 1] : 0;
  }
};

// Every block checks the counts for itself, which is quicker than one more launch.
__global__ void __launch_bounds__(cu::kBlockSize, 4)
    place_kernel(const __grid_constant__ Placement plan) {
  const int64_t experts = plan.cum_count.size();
  bool mismatch = false;
  for (int64_t expert = threadIdx.x; expert < experts && !mismatch; expert += cu::kBlockSize) {
    const auto end = static_cast<int64_t>(static_cast<uint64_t>(plan.start(expert)) +
                                          static_cast<uint64_t>(plan.counts[expert]));
    mismatch = end != plan.cum_count[expert];
    if (mismatch) plan.site.report(plan.ids.size() + expert, plan.cum_count[expert], end);
  }
  const int64_t claimed = plan.start(experts);
  const bool valid = __syncthreads_or(mismatch) == 0 && claimed <= plan.length;
  const int64_t total = valid ? claimed : 0;
  if (cu::thread_index() == 0) {
    *plan.total = total;
    if (claimed > plan.length) plan.site.report(kLengthFault, plan.length, claimed);
  }

#pragma unroll 1
  for (int64_t i = cu::thread_index(); i < plan.ids.size(); i += cu::thread_count()) {
    const int64_t id = plan.ids[i];
    const int64_t rank = plan.ranks[i];
    if (valid && rank >= 0) plan.positions[plan.start(id) + rank] = i;
    if (id >= experts) plan.site.report(i, id, experts);
  }
#pragma unroll 1
  for (int64_t i = total + cu::thread_index(); i < plan.length; i += cu::thread_count()) {
    plan.positions[i] = -1;
  }
}

// Fills `length` positions, and returns where the device has put the number that are not padding.
const int64_t* place(const Context& context, const Args& args, int64_t* positions, int64_t length) {
  const int64_t count = args.ids.size();
  const int64_t experts = args.cum_count.size();
  int64_t* ranks = context.scratch<int64_t>(count + experts + 1);
  int64_t* counts = ranks + count;
  int64_t* total = counts + experts;
  cu::rank_by_key(context, args.ids, experts, ranks, counts);

  // With very many experts, fewer blocks keep the repeated checks in proportion to the input.
  constexpr int64_t kChecksPerItem = 64;
  const int64_t items = std::max(count, length) + 1;
  const int64_t blocks = std::min(cu::grid_for(context, items).blocks,
                                  kChecksPerItem * (items + experts) / (experts + 1));
  cu::launch(context, place_kernel, {blocks},
             {args.ids, args.cum_count, ranks, counts, positions, length, total,
              cu::FaultSite(context, "assign_pos", "ids", args.ids.shape, raise)});
  return total;
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  if (args.eff_num_len) {
    place(context, args, args.positions.allocate({*args.eff_num_len}).data, *args.eff_num_len);
    return;
  }
  constexpr std::string_view kWait = "a call without eff_num_len";
  cu::require_no_capture(context.stream(), kWait);
  int64_t* padded = context.scratch<int64_t>(args.ids.size());
  const int64_t total =
      cu::read_back(context, place(context, args, padded, args.ids.size()), kWait);
  cu::generate(context, args.positions.allocate({total}).data, total,
               [=] __device__(int64_t i) { return padded[i]; });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::assign_pos
