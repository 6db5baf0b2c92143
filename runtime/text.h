// Values as they read in messages. Lighter to compile than streams, which every kernel would pay for.
#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>

#include "oploom/runtime/dims.h"
#include "oploom/runtime/dtype.h"

namespace oploom {

inline std::string to_text(std::string_view text) { return std::string(text); }
inline std::string to_text(DType dtype) { return std::string(name_of(dtype)); }
std::string to_text(double value);
std::string to_text(const Dims& dims);  // "[2, ?, 4]"

template <std::integral T>
std::string to_text(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else {
    return std::to_string(value);
  }
}

// "a, b or c", for the conjunction "or".
std::string join(std::span<const std::string_view> items, std::string_view conjunction);

class Tensor;

// A call that starts with a tensor and has no text is left to any op of this name.
template <class First, class... Parts>
  requires(!std::is_base_of_v<Tensor, First> ||
           (std::is_convertible_v<Parts, std::string_view> || ...))
[[gnu::cold, gnu::noinline]] std::string concat(const First& first, const Parts&... parts) {
  std::string text = to_text(first);
  ((text += to_text(parts)), ...);
  return text;
}

}  // namespace oploom
