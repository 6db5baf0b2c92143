#include "kernels/common/index_check.h"

#include <algorithm>

#include "oploom/runtime/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/index_check.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class I>
IndexBounds bounds_of(const I* indices, int64_t count) {
  const hn::ScalableTag<I> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto low = hn::Set(d, indices[0]);
  auto high = low;
  int64_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    const auto a = hn::LoadU(d, indices + i);
    const auto b = hn::LoadU(d, indices + i + lanes);
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
  }
  IndexBounds bounds{hn::ReduceMin(d, low), hn::ReduceMax(d, high)};
  for (; i < count; ++i) {
    bounds = {std::min<int64_t>(bounds.min, indices[i]), std::max<int64_t>(bounds.max, indices[i])};
  }
  return bounds;
}

IndexBounds bounds_of_part(IndexSpan indices, Range part) {
  const int64_t count = part.end - part.begin;
  return indices.wide()
             ? bounds_of(static_cast<const int64_t*>(indices.data()) + part.begin, count)
             : bounds_of(static_cast<const int32_t*>(indices.data()) + part.begin, count);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(bounds_of_part);

constexpr int64_t kGrain = 16384;

}  // namespace

IndexBounds index_bounds(IndexSpan indices, int64_t first, int64_t last) {
  return HWY_DYNAMIC_DISPATCH(bounds_of_part)(indices, {first, last, 0});
}

IndexBounds index_bounds(const Context& context, IndexSpan indices) {
  if (indices.size() == 0) return {};
  const int parts = context.parts(indices.size(), kGrain);
  if (parts == 1) return index_bounds(indices, 0, indices.size());

  auto* found = context.scratch<IndexBounds>(parts);
  context.parallel_for(indices.size(), kGrain, [&](Range part) {
    found[part.part] = index_bounds(indices, part.begin, part.end);
  });
  IndexBounds bounds;
  for (int part = 0; part < parts; ++part) {
    bounds = {std::min(bounds.min, found[part].min), std::max(bounds.max, found[part].max)};
  }
  return bounds;
}

IndexBounds check_indices(const Context& context, std::string_view name, const Dims& shape,
                          IndexSpan indices, int64_t low, int64_t bound) {
  const IndexBounds bounds = index_bounds(context, indices);
  if (bounds.min >= low && bounds.max < bound) return bounds;
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < low || indices[i] >= bound) {
      throw index_out_of_range(name, shape, i, indices[i], bound);
    }
  }
  return bounds;
}

const int64_t* widen_indices(const Context& context, IndexSpan indices, int64_t skip) {
  if (indices.wide() && skip == -1) return static_cast<const int64_t*>(indices.data());
  auto* wide = context.scratch<int64_t>(indices.size());
  indices.visit([&](const auto* from) {
    context.parallel_for(indices.size(), kGrain, [=](Range part) {
      for (int64_t i = part.begin; i < part.end; ++i) wide[i] = from[i] == skip ? -1 : from[i];
    });
  });
  return wide;
}

}  // namespace oploom::kernels
#endif
