// A tie and its share of a gradient, for single elements on every device.
#pragma once

#include <cmath>
#include <cstdint>

#include "oploom/runtime/dtype.h"

namespace oploom::kernels::put_tie_grad {

template <class T>
OPLOOM_HOST_DEVICE bool tie(T a, T b) {
  const auto x = convert<Widened<T>>(a);
  const auto y = convert<Widened<T>>(b);
  return x == y || (std::isnan(x) && std::isnan(y));
}

template <class T>
OPLOOM_HOST_DEVICE T share_of(T upstream, uint64_t ties) {
  return convert<T>(static_cast<Widened<T>>(convert<double>(upstream) / static_cast<double>(ties)));
}

}  // namespace oploom::kernels::put_tie_grad
