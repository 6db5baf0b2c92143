#include "kernels/common/bags.h"

#include <algorithm>
#include <atomic>

#include "kernels/common/float_at.h"
#include "kernels/common/index_check.h"

namespace oploom::kernels {
namespace {

constexpr int64_t kGrain = 8192;

const int64_t* checked_offsets(const Context& context, IndexSpan offsets, int64_t id_count) {
  const int64_t* wide = widen_indices(context, offsets);
  std::atomic<bool> rising = true;
  context.parallel_for(offsets.size() - 1, 2 * kGrain, [&](Range part) {
    uint64_t signs = 0;
#pragma GCC unroll 4
    for (int64_t i = part.begin; i < part.end; ++i) {
      const auto next = static_cast<uint64_t>(wide[i + 1]);
      signs |= next | (next - static_cast<uint64_t>(wide[i]));
    }
    if (signs >> 63 != 0) rising = false;
  });
  if (wide[0] == 0 && wide[offsets.size() - 1] == id_count && rising) return wide;
  for (int64_t i = 0; i < offsets.size(); ++i) {
    if (is_bad_offset(offsets, i, id_count)) throw bad_offset(i, offsets[i], id_count);
  }
  return wide;
}

int64_t* bag_of_each_id(const Context& context, const Segments& bags) {
  auto* bag_of = context.scratch<int64_t>(bags.entries());
  context.parallel_for(bags.entries(), kGrain, [&](Range part) {
    // Marking where bags begin and carrying that on has no branch that their lengths could upset.
    std::fill(bag_of + part.begin, bag_of + part.end, 0);
    int64_t bag = segment_at(bags, part.begin, 0);
    bag_of[part.begin] = bag;
    for (++bag; bags.offsets[bag] < part.end; ++bag) bag_of[bags.offsets[bag]] = bag;
    int64_t latest = 0;
    for (int64_t i = part.begin; i < part.end; ++i)
      bag_of[i] = latest = std::max(latest, bag_of[i]);
  });
  return bag_of;
}

// For each bag, one over the number of its ids.
template <class A>
const A* mean_shares(const Context& context, const Segments& bags, bool padded) {
  auto* shares = context.scratch<A>(bags.count);
  context.parallel_for(bags.count, kGrain, [&](Range part) {
    for (int64_t bag = part.begin; bag < part.end; ++bag) {
      const int64_t* first = bags.rows + bags.offsets[bag];
      const int64_t* last = bags.rows + bags.offsets[bag + 1];
      const int64_t count = last - first - (padded ? std::count(first, last, -1) : 0);
      shares[bag] = 1 / static_cast<A>(std::max<int64_t>(count, 1));
    }
  });
  return shares;
}

template <class T, class ValueAt>
const T* tabulate(const Context& context, int64_t count, ValueAt value_at) {
  auto* values = context.scratch<T>(count);
  context.parallel_for(count, kGrain, [=](Range part) {
    for (int64_t i = part.begin; i < part.end; ++i) values[i] = value_at(i);
  });
  return values;
}

template <class A>
const A* weights_of_terms(const Context& context, const Segments& bags, const BagShares& shares,
                          DType dtype, const Groups& groups, const int64_t* term_bags) {
  if (shares.mean) {
    const A* of_bag = mean_shares<A>(context, bags, groups.entries() < bags.entries());
    return tabulate<A>(context, groups.entries(), [=](int64_t j) { return of_bag[term_bags[j]]; });
  }
  return tabulate<A>(context, groups.entries(), [=](int64_t j) {
    return float_at<A>(shares.per_id_weights, dtype, groups.positions[j]);
  });
}

}  // namespace

Segments checked_bags(const Context& context, const BagArgs& args) {
  const int64_t* offsets = checked_offsets(context, args.offsets, args.ids.size());
  check_indices(context, "ids", {args.ids.size()}, args.ids, 0, args.height);
  return {.count = args.offsets.size() - 1,
          .offsets = offsets,
          .rows = widen_indices(context, args.ids, args.padding)};
}

TableGradient bag_gradient(const Context& context, const Segments& bags, const BagShares& shares,
                           const View<const void>& y_grad) {
  const int64_t* bag_of = bag_of_each_id(context, bags);
  // Looking bags up by position misses the cache, so they are sorted along if nothing else is needed.
  const bool by_position = shares.winners != nullptr || shares.per_id_weights != nullptr;
  const Groups groups =
      group_by_key(context, {bags.rows, bags.entries()}, -1, by_position ? nullptr : bag_of);
  const int64_t* positions = groups.positions;
  const auto bag_at = [=](int64_t j) { return bag_of[positions[j]]; };
  const int64_t* term_bags =
      by_position ? tabulate<int64_t>(context, groups.entries(), bag_at) : positions;

  SegmentReduction reduction;
  if (shares.winners != nullptr) {
    reduction.winners = shares.winners;
    reduction.tags = tabulate<int32_t>(
        context, groups.entries(), [=](int64_t j) { return static_cast<int32_t>(positions[j]); });
  } else if (shares.mean || shares.per_id_weights != nullptr) {
    const DType dtype = y_grad.dtype;
    reduction.weights_dtype = widened_dtype(dtype);
    if (dtype == DType::kFloat64) {
      reduction.weights = weights_of_terms<double>(context, bags, shares, dtype, groups, term_bags);
    } else {
      reduction.weights = weights_of_terms<float>(context, bags, shares, dtype, groups, term_bags);
    }
  }
  return {.source = strided_rows(context, y_grad),
          .segments = {.count = groups.count, .offsets = groups.offsets, .rows = term_bags},
          .reduction = reduction,
          .rows = groups.keys};
}

}  // namespace oploom::kernels
