#include "kernels/common/select.h"

#include "kernels/common/select_leaders.h"
#include "kernels/common/select_plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/select.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/select_lanes-inl.h"
#include "kernels/common/select_rounds-inl.h"
#include "kernels/common/select_row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

void select_lines(const Selection& selection, const void* input, void* values, int64_t* indices,
                  std::byte* scratch, const Context* team) {
  visit_size(size_of(selection.dtype), [&]<class Bits>(Bits) {
    constexpr int64_t kTagLanes = HWY_LANES(int32_t);
    const auto* from = static_cast<const Bits*>(input);
    auto* to = static_cast<Bits*>(values);
    Selection rest = selection;
    const auto finishes = [&](int64_t done) {
      rest.lines -= done;
      from += done * rest.input.row;
      to += done * rest.output.row;
      indices += done * rest.output.row;
      return rest.lines == 0;
    };
    for (const bool expects_nans : {false, true}) {
      if (!suits_leaders(rest, HWY_LANES(Bits))) break;
      if (finishes(select_leaders(rest, expects_nans, from, to, indices))) return;
    }
    if constexpr (sizeof(Bits) > 1) {
      if (RoundPlan::suits(rest, HWY_LANES(uint8_t)) &&
          finishes(select_by_rounds(rest, from, to, indices, scratch))) {
        return;
      }
    }
    if (LanePlan::suits_tags(rest, kTagLanes)) {
      Selection most = rest;
      // The last few lines are not worth a vector.
      if (most.lines % kTagLanes < 4) most.lines -= most.lines % kTagLanes;
      if (finishes(select_by_lanes<true>(most, from, to, indices, scratch))) return;
    }
    if (LanePlan::suits(rest, KeyReader<Bits>::kLanes)) {
      select_by_lanes<false>(rest, from, to, indices, scratch);
    } else {
      select_by_rows(rest, from, to, indices, scratch, team);
    }
  });
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(select_lines);

int64_t scratch_bytes(const Selection& selection) {
  const bool lanes = LanePlan::suits(selection, 16) || LanePlan::suits_tags(selection, 16);
  int64_t most =
      std::max(lanes ? LanePlan(selection).layout.bytes() : 0, RowPlan(selection).layout.bytes());
  // Enough for whichever instruction set is in use by the time of the selection.
  for (const int64_t vector_bytes : {16, 32, 64}) {
    if (RoundPlan::suits_rows(selection, vector_bytes))
      most = std::max(most, RoundPlan(selection, vector_bytes).layout.bytes());
  }
  return most;
}

void select(const Selection& selection, const void* input, void* values, int64_t* indices,
            std::byte* scratch, const Context* team) {
  HWY_DYNAMIC_DISPATCH(select_lines)(selection, input, values, indices, scratch, team);
}

}  // namespace oploom::kernels
#endif
