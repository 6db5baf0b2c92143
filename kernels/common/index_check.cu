#include "kernels/common/count_check.h"
#include "kernels/common/index_check.cuh"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::cu {
namespace {

__global__ void __launch_bounds__(kBlockSize)
    poison_kernel(Verdict verdict, uint8_t* out, int64_t bytes, uint8_t poison) {
  await_earlier_kernels();
  if (!verdict.failed()) return;
  for (int64_t i = thread_index(); i < bytes; i += thread_count()) out[i] = poison;
}

void raise_negative_count(const Fault& fault) {
  throw kernels::negative_count(fault.argument, fault.position, fault.value);
}

}  // namespace

void check_indices(const Context& context, kernels::IndexSpan indices, int64_t low, int64_t bound,
                   const FaultSite& site, Verdict verdict) {
  for_each(context, indices.size(), [=] __device__(int64_t i) {
    const int64_t index = indices[i];
    if (index >= low && index < bound) return;
    verdict.fail();
    site.report(i, index, bound);
  });
}

void check_not_negative(const Context& context, const char* op, const char* argument,
                        kernels::IndexSpan counts, Verdict verdict) {
  const FaultSite site(context, op, argument, {counts.size()}, raise_negative_count);
  for_each(context, counts.size(), [=] __device__(int64_t i) {
    if (counts[i] >= 0) return;
    verdict.fail();
    site.report(i, counts[i], 0);
  });
}

void poison_if_failed(const Context& context, Verdict verdict, const View<void>& out) {
  const int64_t bytes = out.size() * size_of(out.dtype);
  // One wave, since it nearly always has nothing to do.
  const int64_t blocks = std::min<int64_t>(ceil_div(bytes, kBlockSize), multiprocessors(context));
  launch_early(context, poison_kernel, {blocks}, verdict, static_cast<uint8_t*>(out.data), bytes,
               poison_byte(out.dtype));
}

}  // namespace oploom::cu
