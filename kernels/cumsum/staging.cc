#include "kernels/cumsum/staging.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <span>
#include <utility>

#include "kernels/common/convert.h"
#include "oploom/runtime/matrix_copy.h"

namespace oploom::kernels::cumsum {
namespace {

// A call that touches this many bytes would push its own result out of the cache anyway.
constexpr int64_t kBeyondCache = int64_t{48} << 20;

// A block holds enough slabs of this many elements to use whole cache lines of interleaved ones.
constexpr int64_t kSmallSlab = 256;

// The stride of axes [first, last) taken as one, if they have one. A single element gets `usual`.
std::optional<int64_t> merged_stride(const View<const void>& x, int first, int last,
                                     int64_t usual) {
  std::optional<int64_t> stride;
  int64_t elements = 1;
  for (int i = last - 1; i >= first; elements *= x.shape[i--]) {
    if (x.shape[i] == 1) continue;
    if (stride && x.strides[i] != *stride * elements) return std::nullopt;
    if (!stride) stride = x.strides[i];
  }
  return stride.value_or(usual);
}

// Takes the input's own strides, unless a block would use only a little of each cache line.
bool adopt_strides(const View<const void>& x, int first, int last, Problem& p) {
  const auto column = merged_stride(x, last, x.rank(), 1);
  const auto row = merged_stride(x, first, last, p.inner);
  const auto slab = merged_stride(x, 0, first, p.length * p.inner);
  if (!column || !row || !slab) return false;
  const int64_t step = std::abs(p.inner > 1 ? *column : *row);
  const bool slabs_interleave = p.outer > 1 && *slab != 0 && std::abs(*slab) < step;
  if (step > 4 && p.length * p.inner > kSmallSlab && slabs_interleave) return false;
  p.slab_stride = *slab;
  p.row_stride = *row;
  p.column_stride = *column;
  return true;
}

int densest_axis(const Dims& strides) {
  int densest = 0;
  for (int i = 1; i < strides.size(); ++i)
    densest = std::abs(strides[i]) < std::abs(strides[densest]) ? i : densest;
  return densest;
}

bool adopt_planes(const View<const void>& x, int axis, Problem& p, Planes& planes) {
  if (p.inner > 1 || p.length <= 16 || p.y_dtype != p.scan_dtype) return false;
  planes = {x.shape, x.strides, contiguous_strides(x.shape)};
  planes.shape[axis] = 1;
  coalesce(planes.shape, {&planes.x_strides, &planes.y_strides});
  const int densest = densest_axis(planes.x_strides);
  p.outer = std::exchange(planes.shape[densest], 1);
  p.slab_stride = planes.x_strides[densest];
  p.y_slab_stride = planes.y_strides[densest];
  p.row_stride = x.strides[axis];
  return true;
}

// For small slabs that lie side by side, as in a transposed array.
void transpose_slabs(const Problem& p, const Box& box, const std::byte* from, std::byte* to) {
  const int64_t item = size_of(p.x_dtype);
  const int64_t slab = box.rows * box.width;
  int64_t elements_at[kSmallSlab];
  int64_t slabs_at[kSmallSlab];
  for (int64_t row = 0, i = 0; row < box.rows; ++row) {
    for (int64_t column = 0; column < box.width; ++column)
      elements_at[i++] = row * p.row_stride + column * p.column_stride;
  }
  const int64_t count = ceil_div(box.slabs, ceil_div(box.slabs, kSmallSlab));
  for (int64_t i = 0; i < count; ++i) slabs_at[i] = i * slab;
  for (int64_t done = 0; done < box.slabs; done += count) {
    const int64_t first = std::min(done, box.slabs - count);
    transpose_lines(from + first * item, std::span(elements_at, slab), to + first * slab * item,
                    std::span(slabs_at, count), item);
  }
}

void gather(const Problem& p, const Box& box, const std::byte* from, std::byte* to) {
  const int64_t item = size_of(p.x_dtype);
  const int64_t slab = box.rows * box.width;
  if (box.width == 1 || p.row_stride == box.width * p.column_stride) {
    const int64_t step = box.width == 1 ? p.row_stride : p.column_stride;
    if (p.slab_stride == slab * step)
      return copy_matrix(from, {0, step}, to, {box.size(), 1}, 1, box.size(), item);
    return copy_matrix(from, {p.slab_stride, step}, to, {slab, 1}, box.slabs, slab, item);
  }
  if (p.slab_stride == 1 && slab <= kSmallSlab && std::min(slab, box.slabs) >= kLeastTransposed)
    return transpose_slabs(p, box, from, to);
  // A call for each row of all the slabs, if that makes far fewer.
  if (2 * box.rows < box.slabs) {
    for (int64_t i = 0; i < box.rows; ++i) {
      copy_matrix(from + i * p.row_stride * item, {p.slab_stride, p.column_stride},
                  to + i * box.width * item, {slab, 1}, box.slabs, box.width, item);
    }
    return;
  }
  for (int64_t i = 0; i < box.slabs; ++i) {
    copy_matrix(from + i * p.slab_stride * item, {p.row_stride, p.column_stride},
                to + i * slab * item, {box.width, 1}, box.rows, box.width, item);
  }
}

}  // namespace

Problem describe(const Context& context, const Args& args, Planes& planes) {
  const View<const void>& x = args.x;
  const int first = args.axis.value_or(0);
  const int last = args.axis ? first + 1 : x.rank();
  const int64_t length = x.shape.product(first, last);
  const int64_t inner = x.shape.product(last);
  Problem p{.x = static_cast<const std::byte*>(x.data),
            .y = static_cast<std::byte*>(args.y.data),
            .x_dtype = x.dtype,
            .y_dtype = args.y.dtype,
            .scan_dtype = is_float(args.y.dtype) ? args.y.dtype : DType::kInt64,
            .outer = x.shape.product(0, first),
            .length = length,
            .inner = inner,
            .slab_stride = length * inner,
            .row_stride = inner,
            .column_stride = 1,
            .y_slab_stride = length * inner,
            .exclusive = args.exclusive,
            .reverse = args.reverse};
  const int64_t bytes = x.size() * (size_of(p.x_dtype) + size_of(p.y_dtype));
  p.prefetches = bytes >= kBeyondCache / 2;
  p.streams = bytes >= kBeyondCache && p.y_dtype == p.scan_dtype;
  if (x.contiguous() || adopt_strides(x, first, last, p)) return p;
  if (args.axis && adopt_planes(x, first, p, planes)) return p;
  const bool in_place = x.dtype == args.y.dtype;
  std::byte* packed = in_place ? p.y : context.scratch<std::byte>(x.size() * size_of(x.dtype));
  context.copy(x, {packed, x.dtype, x.shape, contiguous_strides(x.shape)});
  p.x = packed;
  p.streams = p.streams && !in_place;
  return p;
}

void stage_in(const Problem& p, const Box& box, void* staged, void* spare) {
  const int64_t item = size_of(p.x_dtype);
  const std::byte* from = p.x + box.x_offset(p) * item;
  // A float must saturate to a narrow integer before it is widened again.
  const bool saturate = is_float(p.x_dtype) && p.y_dtype != p.scan_dtype;
  const bool cast = p.x_dtype != p.scan_dtype;
  const bool dense = p.column_stride == 1 && p.row_stride == box.width &&
                     (box.slabs == 1 || p.slab_stride == box.rows * box.width);
  if (cast && !saturate && !dense && p.column_stride == 1 && box.slabs == 1 && box.width >= 128) {
    for (int64_t row = 0; row < box.rows; ++row) {
      convert_run(from + row * p.row_stride * item, p.x_dtype,
                  static_cast<std::byte*>(staged) + row * box.width * size_of(p.scan_dtype),
                  p.scan_dtype, box.width);
    }
    return;
  }
  // The steps alternate between the two buffers, so as to end in `staged`.
  if (!dense || !cast) {
    auto* to = static_cast<std::byte*>(cast && !saturate ? spare : staged);
    gather(p, box, from, to);
    from = to;
  }
  if (saturate) {
    convert_run(from, p.x_dtype, spare, p.y_dtype, box.size());
    convert_run(spare, p.y_dtype, staged, p.scan_dtype, box.size());
  } else if (cast) {
    convert_run(from, p.x_dtype, staged, p.scan_dtype, box.size());
  }
}

void stage_out(const Problem& p, const Box& box, const void* sums) {
  const int64_t run = box.width == p.inner ? box.size() : box.width;
  for (int64_t i = 0; i * run < box.size(); ++i) {
    const auto* from = static_cast<const std::byte*>(sums) + i * run * size_of(p.scan_dtype);
    std::byte* to = p.y + (box.y_offset(p) + i * p.inner) * size_of(p.y_dtype);
    convert_run(from, p.scan_dtype, to, p.y_dtype, run);
  }
}

}  // namespace oploom::kernels::cumsum
