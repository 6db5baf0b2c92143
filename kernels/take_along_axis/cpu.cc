#include "oploom/kernels/take_along_axis.h"

#include "kernels/common/index_check.h"
#include "kernels/common/row_gather.h"
#include "kernels/take_along_axis/take.h"

namespace oploom::kernels::take_along_axis {
namespace {

// Narrower rows move faster as single elements.
constexpr int64_t kNarrowestRow = 8;
constexpr int64_t kNarrowestJoinedRow = 2;

// What each of several tables must give to repay a loop of its own: elements of narrow rows, or rows.
constexpr int64_t kFewestElements = 64;
constexpr int64_t kFewestRows = 1024;

// A transposed `arr` is worth copying if there is a place for every so many cells.
constexpr int64_t kCellsPerPlace = 4;

// One index for all lines makes the result a slice of `arr`.
bool take_slice(const Context& context, const Args& args) {
  if (args.indices.size() != 1 || args.y.size() == 1) return false;
  const int64_t length = args.arr.shape[args.axis];
  const int64_t wrap = args.wrap ? length : 0;
  const int64_t index = wrap_index(index_at(args.indices, 0), length, wrap);
  if (index < 0) throw_bad_index(args.indices, length, wrap);
  const int64_t offset = index * args.arr.strides[args.axis] * size_of(args.arr.dtype);
  context.copy({static_cast<const char*>(args.arr.data) + offset, args.arr.dtype, args.y.shape,
                args.arr.strides},
               args.y);
  return true;
}

// Small tables that share their ids are taken as fewer and larger ones, whose rows are one element apart.
void gather_from_small_tables(const Context& context, const Rows& first, IndexSpan ids,
                              const MutableRows& out, int64_t pitch) {
  const int64_t count = ids.size();
  const int64_t joined = std::min(ceil_div(kFewestRows, count), out.count / count);
  auto* starts = context.scratch<int64_t>(joined * count);
  for (int64_t i = 0; i < count; ++i) starts[i] = ids[i] * first.stride;
  for (int64_t i = count; i < joined * count; ++i) starts[i] = starts[i - count] + pitch;
  gather_rows(context, {first.data, first.dtype, joined * pitch, first.width, 1},
              {starts, joined * count}, out, -1, {joined * count, joined * pitch, true});
}

// One index a row of a table, or of each of several. It needs no offsets unless one is negative.
bool look_up_rows(const Context& context, const Take& take) {
  const AlongAxis& places = take.places;
  const int64_t width = row_width(places);
  const int axis = places.axis;
  const int64_t count = places.count();
  if (width == 0 || axis > 1 || places.shape.size() != axis + 2 || places.index_strides[axis] != 1)
    return false;
  const Tables tables = {count, places.arr_strides[0], axis == 1 && places.index_strides[0] == 0};
  const bool repays =
      width < kNarrowestRow ? count * width >= kFewestElements : count >= kFewestRows;
  const bool joins = tables.share_ids && count < kFewestRows && steps_forward(places) &&
                     width >= kNarrowestJoinedRow;
  if (axis == 1 && !joins && !(repays && (tables.share_ids || places.index_strides[0] == count)))
    return false;
  const int64_t rows = places.shape.product(0, axis) * count;
  const IndexSpan ids(View<const void>{
      take.indices.data, take.indices.dtype, {tables.share_ids ? count : rows}, {1}});
  const IndexBounds bounds = index_bounds(context, ids);
  if (bounds.min < 0 || bounds.max >= places.length) return false;
  const Rows first = {take.arr.data, take.y.dtype, places.length, width, places.step};
  const MutableRows out = {take.y.data, take.y.dtype, rows, width, width};
  joins ? gather_from_small_tables(context, first, ids, out, tables.pitch)
        : gather_rows(context, first, ids, out, -1, tables);
  return true;
}

bool take_rows(const Context& context, const Take& take) {
  const int64_t width = row_width(take.places);
  if (width < kNarrowestRow || !steps_forward(take.places)) return false;
  const int64_t count = take.y.size() / width;
  const IndexSpan starts(cells_of(context, row_places(take.places), take.indices), count);
  // With a stride of one element, a row's number is its offset.
  gather_rows(context, {take.arr.data, take.arr.dtype, take.arr.size(), width, 1}, starts,
              {take.y.data, take.y.dtype, count, width, width});
  return true;
}

void take_tiles(const Context& context, const Take& take) {
  const View<const void> written = take.y.as<const void>();
  const PlaceWalk walk(take.places, take.indices, written, kPlacesPerTile, TileOrder::kRowMajor);
  visit_size(size_of(take.y.dtype), [&]<class T>(T) {
    context.parallel_for(walk.tiles(), walk.grain(), [&](Range range) {
      walk.run(range.begin, range.end, {}, [&](const PlaceTile& tile) {
        const T* from = static_cast<const T*>(take.arr.data) + tile.cell_origin;
        T* to = static_cast<T*>(take.y.data) + tile.value_origin;
        for_each_place<sizeof(T)>(tile, [=](int64_t i, int64_t cell) { to[i] = from[cell]; });
      });
    });
  });
}

}  // namespace

void cpu(const Context& context, const Args& args) {
  if (args.y.size() == 0 || take_slice(context, args)) return;
  const View<const void> indices = untransposed(context, args.indices);
  const auto places_in = [&](const View<const void>& arr) {
    return along_axis(arr, indices, args.y.as<const void>(), args.axis, args.broadcast, args.wrap);
  };
  // Strips of columns are transposed as they are needed, and anything else beforehand.
  const bool copies = !args.arr.contiguous() && args.y.size() >= args.arr.size() / kCellsPerPlace;
  if (copies && take_columns(context, {places_in(args.arr), args.arr, indices, args.y})) return;
  const View<const void> arr = copies ? untransposed(context, args.arr) : args.arr;
  const AlongAxis places = places_in(arr);
  const Take take = {places, arr, indices, args.y};
  for (const auto way : {look_up_rows, take_rows, take_slabs, take_lines, take_columns}) {
    if (way(context, take)) return;
  }
  take_tiles(context, take);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::take_along_axis
