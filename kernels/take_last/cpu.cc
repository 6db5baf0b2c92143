// Walks each line from its end, and marks the cells that it has taken.
#include <algorithm>

#include "kernels/common/place_walk.h"
#include "kernels/common/row_gather.h"
#include "oploom/kernels/take_last.h"

namespace oploom::kernels::take_last {
namespace {

constexpr int64_t kMarksPerThread = 1 << 18;

// Marks are all ones until their cell is taken, so that they mask its value.
int8_t* fresh_marks(const Context& context, int64_t count) {
  auto* marks = context.scratch<int8_t>(count);
  context.parallel_for(count, kMarksPerThread, [&](Range range) {
    std::fill(marks + range.begin, marks + range.end, int8_t{-1});
  });
  return marks;
}

template <class T>
void take_tile(const T* arr, const PlaceTile& tile, int8_t* marks, T* y) {
  const int64_t* cells = tile.cells;
  const int64_t last = tile.size - 1;
  for_each_place<sizeof(T)>(tile, [=](int64_t i, int64_t /*forward_cell*/) {
    const int64_t cell = cells[last - i];
    y[last - i] = arr[cell] & static_cast<T>(std::exchange(marks[cell], 0));
  });
}

void take_rows(const Context& context, const AlongAxis& places, const View<const void>& arr,
               const View<const void>& indices, const View<void>& y) {
  const int64_t width = row_width(places);
  const AlongAxis rows = whole_rows(places);
  int64_t* ids = cells_of(context, rows, indices);
  int8_t* marks = fresh_marks(context, arr.size() / width);
  for (int64_t i = rows.size() - 1; i >= 0; --i) {
    const int64_t id = ids[i];
    ids[i] = id | ~int64_t{std::exchange(marks[id], 0)};
  }
  gather_rows(context, {arr.data, arr.dtype, arr.size() / width, width, width}, {ids, rows.size()},
              {y.data, y.dtype, rows.size(), width, width});
}

}  // namespace

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  if (args.y.size() == 0) return;
  const auto arr = args.arr.template as<const void>();
  const auto y = args.y.template as<const void>();
  const View<const void> indices = untransposed(context, args.indices);
  const AlongAxis places = along_axis(arr, indices, y, args.axis, args.broadcast);
  if (has_whole_rows(places, arr.size())) {
    take_rows(context, places, arr, indices, args.y.template as<void>());
    return;
  }

  int8_t* marks = fresh_marks(context, arr.size());
  const PlaceWalk walk(places, indices, y, strip_width(context, places));
  walk.run_strips(context, {.backward = true}, [&](const PlaceTile& tile) {
    take_tile(args.arr.data + tile.cell_origin, tile, marks + tile.cell_origin,
              args.y.data + tile.value_origin);
  });
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::take_last
