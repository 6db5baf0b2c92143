#include <cstring>

#include "kernels/common/along_axis.cuh"
#include "kernels/common/index_check.cuh"
#include "kernels/common/row_gather.cuh"
#include "oploom/runtime/cuda/launch.cuh"

namespace oploom::cu {
namespace {

struct GatherPlan {
  Offsets<2> offsets;  // Of a place's index, and of its line in the source.
  int64_t count;
  int64_t length;
  int64_t step;
  int64_t wrap_by;
  bool skips;
  int64_t skip;
  kernels::IndexSpan indices;
  FaultSite site;
};

constexpr int kPlaces = 2;               // For each thread.
constexpr unsigned kEarlyBlocks = 1024;  // About as many as can start before the kernel ahead ends.

// Each step is done for all of a thread's places before the next, so that their loads overlap.
template <class W>
__global__ void __launch_bounds__(kBlockSize, 8)
    gather_kernel(const __grid_constant__ GatherPlan plan, const W* source, W* out, W poison) {
  const int64_t first = int64_t{blockIdx.x} * (kBlockSize * kPlaces) + threadIdx.x;
  Offsets<2>::Result offsets[kPlaces];
#pragma unroll
  for (int j = 0; j < kPlaces; ++j) {
    offsets[j] = plan.offsets(std::min(first + j * kBlockSize, plan.count - 1));
  }
  if (blockIdx.x < kEarlyBlocks) {
#pragma unroll
    for (const Offsets<2>::Result& offset : offsets)
      prefetch(static_cast<const int32_t*>(plan.indices.data()) +
               (offset.of[0] << plan.indices.wide()));
  }
  await_earlier_kernels();
  int64_t indices[kPlaces];
#pragma unroll
  for (int j = 0; j < kPlaces; ++j) indices[j] = plan.indices[offsets[j].of[0]];

  W words[kPlaces];
  int first_bad = -1;
#pragma unroll
  for (int j = kPlaces - 1; j >= 0; --j) {
    const int64_t index = indices[j] < 0 ? indices[j] + plan.wrap_by : indices[j];
    const bool skipped = plan.skips && indices[j] == plan.skip;
    const bool inside = static_cast<uint64_t>(index) < static_cast<uint64_t>(plan.length);
    words[j] = skipped ? W{} : poison;
    if (inside && !skipped) words[j] = source[offsets[j].of[1] + index * plan.step];
    if (!inside && !skipped) first_bad = j;
  }
#pragma unroll
  for (int j = 0; j < kPlaces; ++j) {
    if (first + j * kBlockSize < plan.count) out[first + j * kBlockSize] = words[j];
  }
  if (first_bad >= 0) {
    const int64_t place = std::min(first + first_bad * kBlockSize, plan.count - 1);
    const int64_t position = plan.offsets(place).of[0];
    plan.site.report(position, plan.indices[position], plan.length);
  }
}

}  // namespace

void gather(const Context& context, const kernels::AlongAxis& places, DType dtype, const void* arr,
            const GatherIndices& indices, void* out) {
  kernels::AlongAxis words = places;
  const int word_bytes = regroup_in_words(words, dtype, arr, out);
  const GatherPlan plan = {Offsets<2>(words.shape, {words.index_strides, words.arr_strides}),
                           words.size(),
                           words.length,
                           words.step,
                           indices.wrap ? words.length : 0,
                           indices.skip.has_value(),
                           indices.skip.value_or(0),
                           indices.indices,
                           indices.site};
  visit_word(word_bytes, [&]<class W>(W poison) {
    std::memset(&poison, poison_byte(dtype), sizeof(poison));
    launch_early(context, gather_kernel<W>, {ceil_div(plan.count, kBlockSize * kPlaces)}, plan,
                 static_cast<const W*>(arr), static_cast<W*>(out), poison);
  });
}

void gather_rows(const Context& context, const kernels::Rows& table, const GatherIndices& ids,
                 void* out) {
  if (table.width == 0) {
    // Nothing moves, but the ids must be valid all the same.
    const int64_t height = table.count;
    const bool skips = ids.skip.has_value();
    const int64_t skip = ids.skip.value_or(0);
    return for_each(context, ids.indices.size(), [=] __device__(int64_t i) {
      const int64_t id = ids.indices[i];
      if ((id < 0 || id >= height) && !(skips && id == skip)) ids.site.report(i, id, height);
    });
  }
  const kernels::AlongAxis places = {.shape = {ids.indices.size(), table.width},
                                     .axis = 0,
                                     .arr_strides = {0, 1},
                                     .index_strides = {1, 0},
                                     .value_strides = {table.width, 1},
                                     .length = table.count,
                                     .step = table.stride};
  gather(context, places, table.dtype, table.data, ids, out);
}

}  // namespace oploom::cu
