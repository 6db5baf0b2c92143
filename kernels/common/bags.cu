#include "kernels/common/bags.cuh"
#include "kernels/common/float_packs.cuh"

namespace oploom::cu {
namespace {

void raise_bad_offset(const Fault& fault) {
  throw kernels::bad_offset(fault.position, fault.value, fault.bound);
}

struct MemberCounter {
  using Value = int64_t;

  kernels::IndexSpan ids;
  int64_t padding;
  int64_t* counts;

  __device__ Value start(int64_t /*bag*/, int64_t /*column*/) const { return 0; }
  __device__ Value load(int64_t entry, int64_t /*column*/) const { return ids[entry] != padding; }
  __device__ Value combine(Value a, Value b) const { return a + b; }
  __device__ void finish(int64_t bag, int64_t /*column*/, Value total, int64_t /*length*/) const {
    counts[bag] = total;
  }
};

template <class T, int kWidth>
struct WinnerFinder {
  struct Value {
    ElementPack<Widened<T>, kWidth> best;
    int32_t position[kWidth];
  };

  PackedRows<T, kWidth> table;
  kernels::IndexSpan ids;
  int64_t padding;
  int32_t* winners;

  __device__ Value start(int64_t /*bag*/, int64_t /*column*/) const { return at({}, -1); }

  __device__ Value load(int64_t entry, int64_t column) const {
    const int64_t id = ids[entry];
    return at(table.load(id, column), id == padding ? -1 : static_cast<int32_t>(entry));
  }

  __device__ Value combine(Value earlier, Value later) const {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const auto held = earlier.best.items[i];
      const bool beats = held == held && !(later.best.items[i] <= held);
      if (later.position[i] >= 0 && (earlier.position[i] < 0 || beats)) {
        earlier.best.items[i] = later.best.items[i];
        earlier.position[i] = later.position[i];
      }
    }
    return earlier;
  }

  __device__ void finish(int64_t bag, int64_t column, Value total, int64_t /*length*/) const {
    int32_t* out = winners + (bag * table.columns + column) * kWidth;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) out[i] = total.position[i];
  }

  __device__ static Value at(ElementPack<Widened<T>, kWidth> values, int32_t position) {
    Value value = {values, {}};
#pragma unroll
    for (int i = 0; i < kWidth; ++i) value.position[i] = position;
    return value;
  }
};

}  // namespace

Bags checked_bags(const Context& context, const char* op, const kernels::BagArgs& args) {
  const Verdict verdict(context);
  const kernels::IndexSpan given = args.offsets;
  const int64_t id_count = args.ids.size();
  const FaultSite site(context, op, "offsets", {given.size()}, raise_bad_offset);
  int64_t* offsets = context.scratch<int64_t>(given.size());
  for_each(context, given.size(), [=] __device__(int64_t i) {
    offsets[i] = given[i];
    if (!kernels::is_bad_offset(given, i, id_count)) return;
    verdict.fail();
    site.report(i, given[i], id_count);
  });
  check_indices(context, args.ids, 0, args.height, index_fault(context, op, "ids", {id_count}),
                verdict);
  return {
      {offsets, given.size() - 1, id_count, nullptr, verdict}, args.ids, args.height, args.padding};
}

void count_members(const Context& context, Bags& bags) {
  if (bags.padding < 0) return;
  int64_t* counts = context.scratch<int64_t>(bags.segments.max_count);
  reduce_segments(context, bags.segments, 1, MemberCounter{bags.ids, bags.padding, counts});
  bags.counts = counts;
}

void find_winners(const Context& context, const kernels::Rows& table, const Bags& bags,
                  int32_t* winners) {
  visit_packed(table, kPackBytes, [&]<class T, int kWidth>(const PackedRows<T, kWidth>& rows) {
    reduce_segments<2>(context, bags.segments, rows.columns,
                       WinnerFinder<T, kWidth>{rows, bags.ids, bags.padding, winners});
  });
}

}  // namespace oploom::cu
