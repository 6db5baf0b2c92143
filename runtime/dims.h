// Shapes and strides: short lists of integers that never touch the heap.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "oploom/runtime/host_device.h"

namespace oploom {

inline constexpr int kMaxRank = 8;

// An extent that a program learns only when it runs.
inline constexpr int64_t kUnknown = INT64_MIN;

class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  Dims(const int64_t* first, const int64_t* last) {
    for (; first != last; ++first) push_back(*first);
  }

  OPLOOM_HOST_DEVICE int size() const { return size_; }
  OPLOOM_HOST_DEVICE bool empty() const { return size_ == 0; }
  OPLOOM_HOST_DEVICE int64_t operator[](int i) const { return values_[i]; }
  OPLOOM_HOST_DEVICE int64_t& operator[](int i) { return values_[i]; }
  OPLOOM_HOST_DEVICE int64_t back() const { return values_[size_ - 1]; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  // Throws ValueError beyond kMaxRank.
  void push_back(int64_t value) {
    if (size_ == kMaxRank) throw_rank_too_large();
    values_[size_++] = value;
  }

  // The product of entries [first, last).
  OPLOOM_HOST_DEVICE int64_t product(int first = 0, int last = kMaxRank) const {
    uint64_t result = 1;  // Unsigned, since an empty tensor's other extents may overflow.
    for (int i = first; i < last && i < size_; ++i) result *= static_cast<uint64_t>(values_[i]);
    return static_cast<int64_t>(result);
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void throw_rank_too_large();

  int64_t values_[kMaxRank] = {};
  int size_ = 0;
};

// For a `value` that is not negative.
OPLOOM_HOST_DEVICE constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
OPLOOM_HOST_DEVICE constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// The strides, in elements, of a row-major array.
inline Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  uint64_t stride = 1;
  for (int i = shape.size() - 1; i >= 0; --i) {
    strides[i] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(shape[i]);
  }
  return strides;
}

inline bool is_contiguous(const Dims& shape, const Dims& strides) {
  uint64_t expected = 1;
  bool contiguous = true;
  for (int i = shape.size() - 1; i >= 0; --i) {
    contiguous = contiguous && (shape[i] == 1 || strides[i] == static_cast<int64_t>(expected));
    expected *= static_cast<uint64_t>(shape[i]);
  }
  return contiguous || expected == 0;
}

// The strides that stretch an array to `target` by NumPy's rules, which it must meet.
Dims broadcast_strides(const Dims& shape, const Dims& strides, const Dims& target);

// Drops axes of extent 1 and merges neighbours that every array steps through evenly, keeping
// the row-major order of elements. At least one axis remains.
void coalesce(Dims& shape, std::initializer_list<Dims*> strides);

// The offset of the element at row-major position `flat`.
OPLOOM_HOST_DEVICE int64_t offset_of(int64_t flat, const Dims& shape, const Dims& strides) {
  int64_t offset = 0;
  for (int i = shape.size() - 1; i > 0; --i) {
    offset += flat % shape[i] * strides[i];
    flat /= shape[i];
  }
  return shape.empty() ? 0 : offset + flat * strides[0];
}

// A shape seen as [outer, length, inner] around one axis. A 0-d shape is [1, 1, 1].
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

inline AxisSplit split_at(const Dims& shape, int axis) {
  return {shape.product(0, axis), shape.product(axis, axis + 1), shape.product(axis + 1)};
}

}  // namespace oploom
