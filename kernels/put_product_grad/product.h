// A product from which any one factor can be taken out again, for every device.
#pragma once

#include <cmath>
#include <cstdint>

#include "oploom/runtime/dtype.h"

namespace oploom::kernels::put_product_grad {

// Zeros, infinities and NaNs are counted instead of multiplied, and the exponent is kept apart
// whenever it nears the end of double's range.
struct Product {
  double scaled = 1;
  int32_t exponent = 0;
  uint8_t zeros = 0;  // The counts stop at two.
  uint8_t infinities = 0;
  uint8_t nans = 0;

  OPLOOM_HOST_DEVICE Product times(double factor) const {
    Product product = *this;
    product.scaled *= factor;
    const double size = std::fabs(product.scaled);
    return size > 0x1p-500 && size < 0x1p500 ? product : times(of(factor));
  }

  OPLOOM_HOST_DEVICE Product times(const Product& other) const {
    constexpr int64_t kFarthest = 1 << 30;
    int shift = 0;
    const double fraction = std::frexp(scaled * other.scaled, &shift);
    const int64_t sum = int64_t{exponent} + other.exponent + shift;
    const auto add = [](int a, int b) { return static_cast<uint8_t>(a + b < 2 ? a + b : 2); };
    return {fraction,
            static_cast<int32_t>(sum < -kFarthest  ? -kFarthest
                                 : sum > kFarthest ? kFarthest
                                                   : sum),
            add(zeros, other.zeros), add(infinities, other.infinities), add(nans, other.nans)};
  }

  // The product of all but `factor`, which is one of them.
  OPLOOM_HOST_DEVICE double without(double factor) const {
    if ((exponent | zeros | infinities | nans) == 0) return scaled / factor;
    const Product own = of(factor);
    const double quotient = scaled / own.scaled;
    const bool zero = zeros > own.zeros;
    const bool infinite = infinities > own.infinities;
    if (nans > own.nans || (zero && infinite)) return NAN;
    if (zero || infinite) return std::copysign(zero ? 0.0 : HUGE_VAL, quotient);
    return std::ldexp(quotient, exponent - own.exponent);
  }

 private:
  OPLOOM_HOST_DEVICE static Product of(double factor) {
    if (std::isnan(factor)) return {.nans = 1};
    if (factor == 0) return {.scaled = std::copysign(1.0, factor), .zeros = 1};
    if (std::isinf(factor)) return {.scaled = std::copysign(1.0, factor), .infinities = 1};
    int exponent = 0;
    const double fraction = std::frexp(factor, &exponent);
    return {fraction, exponent};
  }
};

// What a cell's values are multiplied into. `arr` may be null.
template <class T>
OPLOOM_HOST_DEVICE Product start_of(const T* upstream, const T* arr, int64_t cell) {
  const Product product = Product().times(convert<double>(upstream[cell]));
  return arr != nullptr ? product.times(convert<double>(arr[cell])) : product;
}

}  // namespace oploom::kernels::put_product_grad
