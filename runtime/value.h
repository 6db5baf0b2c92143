// One argument of an op, of any kind: what lets a single dispatcher, autograd node, program and
// Python binding serve every op.
#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <variant>

#include "oploom/runtime/tensor.h"

namespace oploom {

class Value {
 public:
  // In the order of the variant.
  enum class Kind : uint8_t {
    kNone,
    kTensor,
    kBool,
    kInt,
    kFloat,
    kDims,
    kDType,
    kDevice,
    kChoice
  };

  Value() = default;
  Value(std::nullopt_t /*none*/) {}
  Value(Tensor tensor) {
    if (tensor.defined()) value_.emplace<Tensor>(std::move(tensor));
  }
  template <std::same_as<bool> T>
  Value(T value) : value_(std::in_place_type<bool>, value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Value(T value) : value_(std::in_place_type<int64_t>, value) {}
  Value(double value) : value_(std::in_place_type<double>, value) {}
  Value(const Dims& dims) : value_(dims) {}
  Value(DType dtype) : value_(dtype) {}
  Value(Device device) : value_(device) {}

  // An enum's choice. The text is borrowed until the call is checked, and static from then on.
  Value(std::string_view choice) : value_(choice) {}
  Value(const char* choice) : value_(std::string_view(choice)) {}

  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}

  Kind kind() const { return static_cast<Kind>(value_.index()); }
  bool is_none() const { return kind() == Kind::kNone; }
  bool is_tensor() const { return kind() == Kind::kTensor; }

  // T is one of the variant's. Throws TypeError if another is held.
  template <class T>
  const T& get() const {
    const T* held = std::get_if<T>(&value_);
    if (held == nullptr) throw_wrong_kind();
    return *held;
  }

  template <class T>
  std::optional<T> optional() const {
    return is_none() ? std::nullopt : std::optional<T>(get<T>());
  }

  // As Python would print it, with a tensor as "float32[2, 4]".
  std::string text() const;

  // Undefined for None.
  const Tensor& tensor() const { return is_none() ? kNoTensor : get<Tensor>(); }

 private:
  [[noreturn]] void throw_wrong_kind() const;
  static const Tensor kNoTensor;

  std::variant<std::monostate, Tensor, bool, int64_t, double, Dims, DType, Device, std::string_view>
      value_;
};

// A template, so that what merely converts to a Value does not come here.
template <std::same_as<Value> T>
std::string to_text(const T& value) {
  return value.text();
}

// The names under which the API takes a Value.
using Scalar = Value;
using TensorOrScalar = Value;
using IntOrTensor = Value;

}  // namespace oploom
