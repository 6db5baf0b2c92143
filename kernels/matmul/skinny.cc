// Each element of the large input is used only a few times, so it is widened a panel at a time, just
// before the BLAS reads it. The panels follow from the shapes and layouts alone.
#include "kernels/matmul/skinny.h"

#include <algorithm>

#include "kernels/common/convert.h"
#include "kernels/common/prefetch.h"
#include "kernels/matmul/blas.h"

namespace oploom::kernels::matmul {
namespace {

constexpr int64_t kThickest = 16;
constexpr int64_t kFewVectors = 4;
constexpr int64_t kItemSize = 2;

// A panel stays in the second-level cache, and its lines are long enough for memory to follow.
constexpr int64_t kPanelItems = 32768;
constexpr int64_t kLongestLine = 512;
constexpr int64_t kLinesAhead = 2;

// The size of even parts of `extent` that are no larger than `most`.
int64_t part_of(int64_t extent, int64_t most) { return ceil_div(extent, ceil_div(extent, most)); }

Matrix widened(Matrix from, DType dtype, int rows, int columns, float* to) {
  const int length = from.transposed ? rows : columns;
  const int64_t size = int64_t{rows} * columns;
  const int64_t run = from.leading == length ? size : length;
  for (int64_t line = 0; line * run < size; ++line) {
    if (run < size)
      prefetch(from.data, (line + kLinesAhead) * from.leading * kItemSize, run * kItemSize);
    convert_run(static_cast<const char*>(from.data) + line * from.leading * kItemSize, dtype,
                to + line * run, DType::kFloat32, run);
  }
  return {to, from.transposed, length};
}

// A matrix product would first copy the panel again, which takes longer than a few passes over it.
void multiply_panel(const Block& block, float* z, int pitch, bool adds) {
  const int thickness = std::min(block.rows, block.columns);
  if (thickness > kFewVectors) return multiply_block(block, z, pitch, adds);
  const bool tall = block.rows > block.columns;
  for (int64_t i = 0; i < thickness; ++i) {
    Block one = block;
    (tall ? one.columns : one.rows) = 1;
    Matrix& thin = tall ? one.y : one.x;
    thin.data =
        static_cast<const float*>(thin.data) + (tall ? thin.offset(0, i) : thin.offset(i, 0));
    multiply_block(one, z + (tall ? i : i * pitch), pitch, adds);
  }
}

}  // namespace

bool multiply_skinny(const Context& context, const View<const void>& x, const View<const void>& y,
                     float* z) {
  if (std::max(x.size(), y.size()) < 4 * kPanelItems) return false;
  const Product product = plan_product(context, x, y);
  const bool tall = product.rows > product.columns;
  const int64_t thickness = std::min(product.rows, product.columns);
  const int64_t breadth = std::max(product.rows, product.columns);
  if (thickness > kThickest || breadth * product.depth < kPanelItems) return false;

  const bool along_depth = tall ? !product.x.transposed : product.y.transposed;
  const int64_t line = part_of(along_depth ? product.depth : breadth, kLongestLine);
  const int64_t lines = part_of(along_depth ? breadth : product.depth, kPanelItems / line);
  const int64_t span = along_depth ? lines : line;
  const int64_t depth = along_depth ? line : lines;
  const int64_t strips = ceil_div(breadth, span);
  const int64_t tasks = product.batch.product() * strips;
  const int64_t room = round_up((span + thickness) * depth, 1024);
  auto* rooms = context.scratch<float>(context.parts(tasks, 1) * room);
  context.parallel_for(tasks, 1, [&](Range range) {
    float* own = rooms + range.part * room;
    for (int64_t task = range.begin; task < range.end; ++task) {
      const int64_t place = task / strips;
      const int64_t first = task % strips * span;
      const auto size = static_cast<int>(std::min(span, breadth - first));
      const int rows = tall ? size : product.rows;
      const int columns = tall ? product.columns : size;
      const int64_t row = tall ? first : 0;
      const int64_t column = tall ? 0 : first;
      for (int64_t done = 0; done < product.depth; done += depth) {
        const auto now = static_cast<int>(std::min(depth, product.depth - done));
        const Matrix left = corner_of(product.x, product.batch, place, row, done, kItemSize);
        const Matrix right = corner_of(product.y, product.batch, place, done, column, kItemSize);
        multiply_panel({rows, now, columns, widened(left, x.dtype, rows, now, own),
                        widened(right, y.dtype, now, columns, own + rows * depth)},
                       z + (place * product.rows + row) * product.columns + column, product.columns,
                       done > 0);
      }
    }
  });
  return true;
}

}  // namespace oploom::kernels::matmul
