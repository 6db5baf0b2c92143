#include <algorithm>
#include <cstdlib>

#include "kernels/common/index_check.h"
#include "kernels/common/place_walk.h"
#include "kernels/put_along_axis/packed.h"
#include "kernels/put_along_axis/scatter.h"
#include "oploom/kernels/put_along_axis.h"

namespace oploom::kernels::put_along_axis {
namespace {

// Whether rows of `width` repay grouping. That takes wider ones if most cells get only a few values,
// and narrower ones if it spares widening all cells, or missing the cache for them.
bool repays_grouping(const Scatter& scatter, int64_t width) {
  const int64_t bytes = width * scatter.arithmetic.bytes;
  if (width < kNarrowestRow) return false;
  if (needs_sums(scatter)) return bytes >= 96 || scatter.is_large();
  return bytes > 512 || (bytes > 128 && (scatter.is_large() ||
                                         scatter.places.count() > 4 * scatter.places.length ||
                                         !sample_indices(scatter).scattered));
}

int64_t narrow_width_of(const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  if (places.shape.size() != 2 || !scatter.include_self || is_mean(scatter)) return 0;
  const int64_t width = row_width(places);
  return width > 1 && !repays_grouping(scatter, width) ? width : 0;
}

// The cells that a strided view lies among, in whole steps of its widest stride.
View<void> span_of(const View<void>& y) {
  int64_t reach = 1;
  int64_t widest = 1;
  for (int i = 0; i < y.rank(); ++i) {
    reach += (y.shape[i] - 1) * std::max<int64_t>(y.strides[i], 0);
    if (y.shape[i] > 1) widest = std::max(widest, y.strides[i]);
  }
  return {y.data, y.dtype, {round_up(reach, widest)}, {1}};
}

// Puts into a strided view by the ways that touch no cell but those that are hit. Returns false if
// none suits.
bool put_strided(const Context& context, const Scatter& scatter, int64_t cells) {
  const AlongAxis& places = scatter.places;
  if (!steps_forward(places) || places.size() > 2 * cells) return false;
  const bool staged = needs_sums(scatter);
  if (put_rows(context, scatter)) return true;
  if (!staged) put_elements(context, scatter);
  return !staged;
}

}  // namespace

void Scatter::read(int64_t first, int64_t last, void* to) const {
  const int64_t bytes = size_of(y.dtype);
  if (uniform) {
    fill_run(to, arr, last - first, bytes);
  } else {
    memcpy(to, element_at(arr, first, bytes), (last - first) * bytes);
  }
}

void Scatter::copy(int64_t first, int64_t last) const {
  if (arr != y.data) read(first, last, element_at(y.data, first, size_of(y.dtype)));
}

void Scatter::copy(int64_t first, int64_t last, ResultWriter& writer) const {
  const int64_t bytes = size_of(y.dtype);
  if (!uniform) return writer.copy(element_at(arr, first, bytes), (last - first) * bytes);
  const int64_t most = kStreamedPiece / bytes;
  for (int64_t cell = first; cell < last; cell += most) {
    const int64_t count = std::min(most, last - cell);
    read(cell, cell + count, writer.next(count * bytes));
  }
}

const void* Scatter::old(int64_t first, int64_t last) const {
  if (uniform) copy(first, last);
  return element_at(uniform ? y.data : arr, first, size_of(y.dtype));
}

IndexSample sample_indices(const Scatter& scatter) {
  constexpr int kPairs = 16;
  constexpr int64_t kNear = 1024;
  const AlongAxis& places = scatter.places;
  const auto index = [&](int64_t position) {
    return wrap_index(index_at(scatter.indices, position * places.index_strides[places.axis]),
                      places.length, places.wrap);
  };
  int64_t low = places.length;
  int64_t high = -1;
  int far = 0;
  int rises = 0;
  for (int pair = 0; pair < kPairs; ++pair) {
    const int64_t position = (places.count() - 1) / kPairs * pair;
    const int64_t first = index(position);
    rises += first > high;
    low = std::min(low, first);
    high = std::max(high, first);
    far +=
        std::abs(index(std::min(position + 1, places.count() - 1)) - first) * places.step > kNear;
  }
  return {high - low + 1, 2 * far > kPairs, 4 * rises > 3 * kPairs};
}

void cpu(const Context& context, const Args& args) {
  const View<const void> indices = untransposed(context, args.indices);
  const View<const void> values = untransposed(context, args.values);
  const AlongAxis places =
      along_axis(args.y.as<const void>(), indices, values, args.axis, args.broadcast, args.wrap);
  const bool in_place = args.arr.data == args.y.data;
  const bool uniform = !args.arr.contiguous() && unstretched(args.arr).size() == 1;
  const bool copied = !in_place && (places.size() == 0 || !(uniform || args.arr.contiguous()));
  if (copied) context.copy(args.arr, args.y);
  if (places.size() == 0) return;
  if (places.length == 0) throw_bad_index(indices, 0, 0);
  if (in_place) {
    const View<const void> own = context.contiguous(unstretched(indices));
    check_indices(context, "indices", own.shape, own, -places.wrap, places.length);
  }

  const bool strided = !args.y.contiguous();
  const View<void> y = strided ? span_of(args.y) : args.y;
  Scatter scatter = {.places = places,
                     .indices = indices,
                     .values = values,
                     .arr = copied ? args.y.data : args.arr.data,
                     .uniform = uniform,
                     .y = y,
                     .reduce = args.reduce,
                     .include_self = args.include_self || args.reduce == Reduce::kAssign,
                     .arithmetic = arithmetic_for(args.y.dtype, args.reduce)};
  scatter.narrow_width = narrow_width_of(scatter);
  scatter.strided = strided;
  if (strided) {
    if (!put_strided(context, scatter, args.y.size())) put_packed(context, args, cpu);
    return;
  }
  for (const auto way : {put_rows, put_abreast, put_chunks, put_ordered}) {
    if (way(context, scatter)) return;
  }
  put_elements(context, scatter);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::put_along_axis
