// What the references of softmax and its relatives share.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "oploom/runtime/view.h"

namespace oploom::kernels {

// Calls `body(places, log_chance)` for each line of a contiguous `x`. `places` lists the line's
// offsets, and `log_chance(i)` is its log-softmax at one of them.
template <class T, class Body>
void for_each_softmax_line(const View<const T>& x, int axis, const Body& body) {
  if (x.size() == 0) return;
  const auto [outer, length, inner] = split_at(x.shape, axis);
  std::vector<int64_t> places(length);
  for (int64_t line = 0; line < outer * inner; ++line) {
    for (int64_t i = 0; i < length; ++i) {
      places[i] = (line / inner * length + i) * inner + line % inner;
    }
    long double greatest = -INFINITY;
    long double total = 0;
    for (const int64_t i : places) greatest = std::max<long double>(greatest, x.data[i]);
    for (const int64_t i : places) total += std::exp(x.data[i] - greatest);
    body(places,
         [&, log_total = std::log(total)](int64_t i) { return x.data[i] - greatest - log_total; });
  }
}

}  // namespace oploom::kernels
