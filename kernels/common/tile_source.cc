#include "kernels/common/tile_source.h"

#include <cstdlib>

namespace oploom::kernels::tiles {
namespace {

// A thread's share of fewer runs of a transposed input would be too few to transpose by vectors.
constexpr int64_t kFewestRuns = 32;

}  // namespace

Source stretch(const View<const void>& input, const Dims& shape) {
  Source source = {static_cast<const char*>(input.data), size_of(input.dtype), shape,
                   broadcast_strides(input.shape, input.strides, shape), 0};
  coalesce(source.shape, {&source.strides});
  source.period = source.shape.product(source.strides[0] == 0 ? 1 : 0);
  return source;
}

// Reading a transposed input by runs would use one element of each cache line, and come back later
// for the rest.
Source source_of(const Context& context, const View<const void>& input, const Dims& shape,
                 int parts) {
  Source source = stretch(input, shape);
  const auto near = [&](int64_t stride) {
    return stride != 0 && std::abs(stride) * source.item_size < kCacheLine;
  };
  if (source.strides.back() == 0 || near(source.strides.back()) || source.period <= kBufferItems ||
      std::ranges::none_of(source.strides, near)) {
    return source;
  }
  const int64_t band_runs = std::max(kCacheLine / source.item_size, kBufferItems / source.run());
  const int64_t longest_share = shape.product() / parts + 2 * kBufferItems;
  source.band_items = std::min(2 * band_runs * source.run(), longest_share);
  // A band is transposed by vectors only if its runs start at neighbouring elements.
  const int64_t pitch = source.strides[source.shape.size() - 2];
  const bool densest = near(pitch) && (pitch == 1 || std::ranges::count(source.strides, 1) == 0);
  const bool few_runs = shape.product() < kFewestRuns * source.run();
  if (!densest || few_runs || input.size() < shape.product()) {
    return stretch(context.contiguous(input), shape);
  }
  source.bands = context.scratch<char>(parts * source.band_items * source.item_size);
  return source;
}

}  // namespace oploom::kernels::tiles
