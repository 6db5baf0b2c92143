#pragma once

#include "oploom/kernels/put_along_axis.h"

namespace oploom::kernels::put_along_axis {

// Runs `put` in place on a contiguous copy of a strided target, and copies that back.
inline void put_packed(const Context& context, Args args,
                       void (*put)(const Context&, const Args&)) {
  const View<void> target = args.y;
  args.y.data = context.scratch<char>(target.size() * size_of(target.dtype));
  args.y.strides = contiguous_strides(target.shape);
  context.copy(args.arr, args.y);
  args.arr = args.y.as<const void>();
  put(context, args);
  context.copy(args.arr, target);
}

}  // namespace oploom::kernels::put_along_axis
