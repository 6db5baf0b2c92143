// An array's axes in the order of memory, for work to which their own order means nothing.
#pragma once

#include <cstdlib>
#include <utility>

#include "oploom/runtime/view.h"

namespace oploom {

// From the outermost axis to the innermost, but for those of extent 1. A broadcast one is outermost.
inline Dims memory_order(const Dims& shape, const Dims& strides) {
  const auto span = [&](int64_t axis) {
    return static_cast<uint64_t>(std::abs(strides[axis])) - 1;
  };
  Dims order;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    order.push_back(axis);
    for (int i = order.size() - 1; i > 0 && span(order[i - 1]) < span(axis); --i)
      std::swap(order[i - 1], order[i]);
  }
  return order;
}

inline Dims reordered(const Dims& dims, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

template <class T>
View<T> reordered(const View<T>& view, const Dims& order) {
  return {view.data, view.dtype, reordered(view.shape, order), reordered(view.strides, order)};
}

}  // namespace oploom
