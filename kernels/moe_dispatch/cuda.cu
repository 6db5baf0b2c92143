#include "kernels/common/batched_loop.cuh"
#include "kernels/common/collectives.cuh"
#include "kernels/common/float_packs.cuh"
#include "kernels/common/rank_by_key.cuh"
#include "oploom/kernels/moe_dispatch.h"
#include "oploom/runtime/cuda/fault.cuh"

namespace oploom::kernels::moe_dispatch {
namespace {

struct Layout {
  int64_t experts;
  int64_t capacity;
  int64_t align;
  int64_t* counts;
  int64_t* offsets;
};

// One block cuts the counts to the capacity and sums them into offsets.
__global__ void __launch_bounds__(cu::kBlockSize) lay_out_kernel(const Layout layout) {
  __shared__ int64_t warp_totals[cu::kBlockSize / cu::kWarpSize];
  __shared__ int64_t total;
  cu::await_earlier_kernels();
  int64_t carried = 0;
  for (int64_t first = 0; first <= layout.experts; first += cu::kBlockSize) {
    const int64_t expert = first + threadIdx.x;
    int64_t run = 0;
    if (expert < layout.experts) {
      const int64_t count = min(layout.counts[expert], layout.capacity);
      layout.counts[expert] = count;
      if (count > 0) run = ((count - 1) / layout.align + 1) * layout.align;
    }
    const int64_t offset = carried + cu::block_exclusive_sum(run, warp_totals);
    if (expert <= layout.experts) layout.offsets[expert] = offset;
    if (threadIdx.x == cu::kBlockSize - 1) total = offset + run;
    __syncthreads();
    carried = total;
  }
}

// Turns each choice's rank among its expert's into its slot.
void place(const Context& context, const Args& args, const Layout& layout) {
  const IndexSpan experts = args.experts;
  int64_t* slots = args.slots.data;
  const cu::FaultSite site =
      cu::index_fault(context, "moe_dispatch", "experts", args.experts.shape);
  cu::for_each(context, experts.size(), [=] __device__(int64_t i) {
    const int64_t expert = experts[i];
    const int64_t rank = slots[i];
    slots[i] = rank >= 0 && rank < layout.capacity ? layout.offsets[expert] + rank : -1;
    if (expert < -1 || expert >= layout.experts) site.report(i, expert, layout.experts);
  });
}

template <class Word>
struct Spread {
  Layout layout;
  const Word* x;
  int64_t stride;
  int64_t tokens;
  int64_t k;
  const int64_t* slots;
  Word* rows;
  int64_t height;
  cu::Divider columns;
  cu::Divider padding;  // Rows after each expert's that may be unused.
};

// Reads each word of `x` once, and writes each word of the rows once.
template <class Word>
__global__ void __launch_bounds__(cu::kBlockSize)
    spread_kernel(const __grid_constant__ Spread<Word> plan) {
  cu::await_earlier_kernels();
  const Layout& layout = plan.layout;
  const int64_t columns = plan.columns.divisor();
#pragma unroll 1
  for (int64_t i = cu::thread_index(); i < plan.tokens * columns; i += cu::thread_count()) {
    const auto [token, column] = plan.columns(i);
    const Word word = plan.x[token * plan.stride + column];
    cu::for_each_loaded<cu::kLoadsInFlight>(
        token * plan.k, (token + 1) * plan.k, int64_t{1}, [&](int64_t j) { return plan.slots[j]; },
        [&, column = column](int64_t, int64_t slot) {
          if (slot >= 0) plan.rows[slot * columns + column] = word;
        });
  }
  const int64_t padded = layout.experts * (layout.align - 1) * columns;
#pragma unroll 1
  for (int64_t i = cu::thread_index(); i < padded; i += cu::thread_count()) {
    const auto [spare, column] = plan.columns(i);
    const auto [expert, extra] = plan.padding(spare);
    const int64_t row = layout.offsets[expert] + layout.counts[expert] + extra;
    if (row < layout.offsets[expert + 1]) plan.rows[row * columns + column] = {};
  }
#pragma unroll 1
  for (int64_t i = layout.offsets[layout.experts] * columns + cu::thread_index();
       i < plan.height * columns; i += cu::thread_count()) {
    plan.rows[i] = {};
  }
}

}  // namespace

void cuda(const Context& context, const Args& args) {
  const Layout layout = {args.num_experts, args.capacity.value_or(INT64_MAX), args.align,
                         args.counts.data, args.offsets.data};
  cu::rank_by_key(context, args.experts, args.num_experts, args.slots.data, args.counts.data);
  cu::launch_early(context, lay_out_kernel, {1}, layout);
  place(context, args, layout);
  if (args.rows.size() == 0) return;

  const Rows x = strided_rows(context, args.x);
  const int64_t height = args.rows.shape[0];
  const int word_bytes = std::min(cu::widest_word_of(x), cu::widest_word(args.rows.data));
  const int64_t columns = x.row_bytes() / word_bytes;
  cu::visit_word(word_bytes, [&]<class Word>(Word) {
    cu::launch_early(
        context, spread_kernel<Word>, cu::grid_for(context, std::max(x.count, height) * columns),
        {layout, static_cast<const Word*>(x.data), x.stride * size_of(x.dtype) / word_bytes,
         x.count, args.experts.shape[1], args.slots.data, static_cast<Word*>(args.rows.data),
         height, cu::Divider(columns), cu::Divider(args.align - 1)});
  });
}

OPLOOM_KERNEL(cuda)

}  // namespace oploom::kernels::moe_dispatch
