// Putting along the first axis by indices that mostly ascend, as in a sum over segments. Each thread
// owns some rows of the result, and reads only the pieces of the indices that reach them.
#include <algorithm>

#include "kernels/common/index_check.h"
#include "kernels/put_along_axis/region.h"

namespace oploom::kernels::put_along_axis {
namespace {

constexpr int64_t kPiecesPerThread = 16;
constexpr int64_t kGrain = 4 * kPlacesPerThread;

bool suits(const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  return places.axis == 0 && places.shape.product(1) < 2 * kNarrowestStrip &&
         places.length * places.step == scatter.y.size() &&
         places.size() >= scatter.y.size() / kSparseCells && scatter.indices.contiguous() &&
         scatter.indices.size() == places.size() && sample_indices(scatter).ascending;
}

}  // namespace

bool put_ordered(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const int parts = context.parts(places.size(), kGrain);
  if (parts == 1 || !suits(scatter)) return false;
  const int64_t pieces = parts * kPiecesPerThread;
  const auto start_of = [&](int64_t piece) { return places.count() * piece / pieces; };
  const int64_t width = places.shape.product(1);
  auto* reach = context.scratch<IndexBounds>(pieces);
  context.parallel_for(pieces, kPiecesPerThread, [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i)
      reach[i] = index_bounds(scatter.indices, start_of(i) * width, start_of(i + 1) * width);
  });
  const auto inside = [](int64_t first, int64_t last) {
    return [=](IndexBounds bounds) { return bounds.min >= first && bounds.max < last; };
  };
  if (!std::all_of(reach, reach + pieces, inside(0, places.length))) return false;
  auto* first_rows = context.scratch<int64_t>(parts + 1);
  first_rows[0] = 0;
  first_rows[parts] = places.length;
  for (int part = 1; part < parts; ++part)
    first_rows[part] = std::max(first_rows[part - 1], reach[part * kPiecesPerThread].min);

  const Sums sums = sums_of_all_cells(context, scatter);
  context.parallel_for(parts, 1, [&](Range range) {
    const int64_t first = first_rows[range.begin];
    const int64_t last = first_rows[range.end];
    if (first == last) return;
    const auto walk_piece = [&](int64_t i, bool read_values, Visit visit) {
      AlongAxis own = places;
      own.shape[0] = start_of(i + 1) - start_of(i);
      const auto skip = [&](View<const void> view, const Dims& strides) {
        view.data = element_at(view.data, start_of(i) * strides[0], size_of(view.dtype));
        return view;
      };
      const View<const void> indices = skip(scatter.indices, places.index_strides);
      const View<const void> values = skip(scatter.values, places.value_strides);
      const PlaceWalk walk(own, indices, values);
      const int64_t step = inside(first, last)(reach[i]) ? 0 : places.step;
      walk.run(0, walk.tiles(), {read_values, false, first * step, last * step}, visit);
    };
    put_region(
        scatter, sums, [&](const auto& body) { body(first * places.step, last * places.step); },
        [&](bool read_values, Visit visit) {
          for (int64_t i = 0; i < pieces; ++i) {
            if (reach[i].max >= first && reach[i].min < last) walk_piece(i, read_values, visit);
          }
        });
  });
  return true;
}

}  // namespace oploom::kernels::put_along_axis
