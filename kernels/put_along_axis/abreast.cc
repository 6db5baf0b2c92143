// Putting into lines that share their indices. A few lines at a time are transposed, so that each
// index moves a whole vector.
#include <algorithm>
#include <cstring>

#include "kernels/put_along_axis/sums.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::put_along_axis {
namespace {

// The transposed lines must fit the second-level cache, and have a place for every few bytes.
constexpr int64_t kLongestLine = (512 << 10) / kAbreastBytes;
constexpr int64_t kLongestWidenedLine = kLongestLine / 4;
constexpr int64_t kBytesPerPlace = 6;

// Shorter lines would be transposed in pieces of vectors.
constexpr int64_t kShortestLine = 16;

// Values are transposed this many a line at a time.
constexpr int64_t kValuesAtOnce = 128;

bool suits(const Scatter& scatter, int64_t abreast) {
  const AlongAxis& places = scatter.places;
  return places.shape.size() == 2 && places.axis == 1 && places.index_strides[0] == 0 &&
         places.shape[0] >= abreast && places.shape[0] * places.length == scatter.y.size() &&
         places.length <= (needs_sums(scatter) ? kLongestWidenedLine : kLongestLine) &&
         places.count() * kBytesPerPlace >= places.length * size_of(scatter.y.dtype) &&
         std::min(places.length, places.count()) >= kShortestLine && scatter.include_self &&
         !is_mean(scatter);
}

}  // namespace

bool put_abreast(const Context& context, const Scatter& scatter) {
  const AlongAxis& places = scatter.places;
  const int64_t bytes = size_of(scatter.y.dtype);
  const int64_t abreast = kAbreastBytes / scatter.arithmetic.bytes;
  if (!suits(scatter, abreast)) return false;
  AlongAxis one_line = places;
  one_line.shape[0] = 1;
  const int64_t* cells = cells_of(context, one_line, scatter.indices);

  const int64_t length = places.length;
  const int64_t count = places.count();
  const int64_t groups = ceil_div(places.shape[0], abreast);
  const int64_t grain = 4 * kPlacesPerThread / (abreast * count);
  const DType dtype = scatter.y.dtype;
  const DType wide = scatter.arithmetic.dtype;
  const int64_t room = (length + kValuesAtOnce) * kAbreastBytes * (wide != dtype ? 2 : 1);
  char* store = context.scratch<char>(context.parts(groups, grain) * room);
  const MatrixStrides in_lines = {length, 1};
  const MatrixStrides transposed = {1, abreast};
  const MatrixStrides in_values = {places.value_strides[0], places.value_strides[1]};
  context.parallel_for(groups, grain, [&](Range range) {
    char* sums = store + range.part * room;
    char* values = sums + length * kAbreastBytes;
    // Elements that must be widened are transposed into the room's other half.
    const int64_t narrow = wide != dtype ? room / 2 : 0;
    for (int64_t line = range.begin * abreast; line < range.end * abreast; line += abreast) {
      const int64_t lines = std::min(abreast, places.shape[0] - line);
      const auto read = [&](const void* from, MatrixStrides strides, int64_t size, char* to) {
        copy_matrix(from, strides, to + narrow, transposed, lines, size, bytes);
        if (narrow > 0) convert_run(to + narrow, dtype, to, wide, size * abreast);
      };
      if (lines < abreast) memset(sums, 0, room);
      read(scatter.old(line * length, (line + lines) * length), in_lines, length, sums);
      for (int64_t first = 0; first < count; first += kValuesAtOnce) {
        const int64_t size = std::min(kValuesAtOnce, count - first);
        const int64_t offset = line * in_values.row + first * in_values.column;
        read(element_at(scatter.values.data, offset, bytes), in_values, size, values);
        scatter.arithmetic.scatter_abreast(sums, cells + first, values, size);
      }
      if (narrow > 0) convert_run(sums, wide, sums + narrow, dtype, length * abreast);
      copy_matrix(sums + narrow, transposed, element_at(scatter.y.data, line * length, bytes),
                  in_lines, lines, length, bytes);
    }
  });
  return true;
}

}  // namespace oploom::kernels::put_along_axis
