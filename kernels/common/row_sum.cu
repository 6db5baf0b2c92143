#include "kernels/common/row_sum.cuh"

namespace oploom::cu {
namespace {

template <class T, int kWidth>
struct RowAdder : PackAdder<T, kWidth> {
  using Pack = ElementPack<T, kWidth>;
  using Value = ElementPack<Widened<T>, kWidth>;

  Groups groups;
  SumRow target;
  PackedRows<T, kWidth> source;
  Pack* out;

  __device__ Value load(int64_t entry, int64_t column) const {
    return source.load(groups.positions[entry], column);
  }

  __device__ void finish(int64_t group, int64_t column, Value total, int64_t /*length*/) const {
    const int64_t row = target == SumRow::kOfKey ? groups.key(group) : group;
    out[row * source.columns + column] = convert_pack<T>(total);
  }
};

}  // namespace

Groups group_ids(const Context& context, kernels::IndexSpan ids, int64_t height, int64_t skip,
                 const FaultSite& site) {
  const Verdict verdict(context);
  Groups groups = group_by_key(context, ids.size(), height, [=] __device__(int64_t i) -> int64_t {
    const int64_t id = ids[i];
    if (id < 0 || id >= height) {
      verdict.fail();
      site.report(i, id, height);
    }
    return id == skip ? -1 : id;
  });
  groups.segments.verdict = verdict;
  return groups;
}

void sum_rows(const Context& context, const kernels::Rows& source, const Groups& groups,
              SumRow target, void* out) {
  visit_packed(source, widest_word(out),
               [&]<class T, int kWidth>(const PackedRows<T, kWidth>& rows) {
                 auto* packs = static_cast<ElementPack<T, kWidth>*>(out);
                 reduce_segments(context, groups.segments, rows.columns,
                                 RowAdder<T, kWidth>{{}, groups, target, rows, packs});
               });
}

}  // namespace oploom::cu
