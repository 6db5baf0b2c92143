// An op as data, which generated code fills in from a spec, and the registry of them by name.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "oploom/runtime/kernel.h"
#include "oploom/runtime/value.h"

namespace oploom {

inline constexpr int kMaxParams = 16;
inline constexpr int kMaxOutputs = 4;
inline constexpr int kMaxDTypeVariables = 8;

// A set of dtypes, a bit each.
using DTypeSet = uint16_t;

template <class... DTypes>
constexpr DTypeSet dtype_set(DTypes... dtypes) {
  return static_cast<DTypeSet>(((1U << static_cast<int>(dtypes)) | ...));
}
constexpr bool contains(DTypeSet set, DType dtype) { return (set & dtype_set(dtype)) != 0; }

struct DTypeVariable {
  std::string_view name;
  DTypeSet allowed;
  DType fallback;  // When only scalars have it.
};

enum class ParamType : uint8_t {
  kTensor,
  kInt,
  kAxis,
  kFloat,
  kBool,
  kInts,
  kDType,
  kDevice,
  kEnum,
};

enum class Layout : uint8_t { kDense, kSelectedRows, kAny };

// An input or an attr. docs/spec-format.md explains the fields.
struct Param {
  std::string_view name;
  ParamType type = ParamType::kTensor;
  int dtype_variable = -1;  // A tensor's dtype, or the one that a dtype attr sets.
  int axis_of = -1;
  std::span<const std::string_view> choices = {};
  Layout layout = Layout::kDense;
  bool optional = false;
  bool keyword_only = false;
  bool from_tensor = false;
  bool or_scalar = false;
  bool shape_only = false;
  bool strided = false;
  bool mutated = false;
  bool differentiable = false;  // It has a `grad:` expression.
  bool stops_gradient = false;  // Its `grad:` is None.
  Value (*default_value)() = nullptr;
};

struct Output {
  std::string_view name;
  Layout layout = Layout::kDense;
  bool sized_by_kernel = false;
  bool strided = false;
};

// What is known of an output before it is computed.
struct Meta {
  Dims shape;
  DType dtype = DType::kFloat32;
};

struct OpDef;
class GradientCall;

// A call whose arguments have been checked against their params: ints are ints, axes are not
// negative, and so on. In a program, an attr that comes from a tensor is still that tensor.
struct Call {
  const OpDef* op = nullptr;
  std::span<Value> args;
  std::array<DType, kMaxDTypeVariables> dtypes = {};
  Device device;
  std::array<Meta, kMaxOutputs> outputs = {};
};

// The things that autograd needs done by ops, each claimed by a spec's `hook:`.
enum class Hook : uint8_t {
  kNone,
  kAccumulate,  // (a, b): their sum, each dense or SelectedRows.
  kFillLike,    // (like, scalar)
  kSumLike,     // (x, like): x summed over the axes along which `like` was stretched.
  kToDense,     // (table)
  kTakeRows,    // (table, rows): zeros where a SelectedRows table lacks a row.
};

// The arguments and outputs whose elements a gradient reads, a bit each.
struct Saved {
  uint32_t args = 0;
  uint32_t outputs = 0;
};

struct OpDef {
  std::string_view name;
  std::string_view doc;  // The Python docstring.
  bool is_public = true;
  Hook hook = Hook::kNone;
  std::span<const DTypeVariable> dtype_variables = {};
  std::span<const Param> params = {};  // In the order of the signature.
  std::span<const Output> outputs = {};
  std::span<const std::string_view> requirements = {};
  int in_place = -1;         // The param that the form `name_` overwrites.
  bool elementwise = false;  // Whether its kernels' output may be an input.

  // Checks the requirements, and fills in `call.outputs`.
  void (*infer)(Call& call) = nullptr;

  // An op has kernels, is a view, or is only a composite. Beside kernels, `composite` is the
  // decomposition that they are tested against.
  Kernel reference = nullptr;
  Kernel cpu = nullptr;
  Kernel cuda = nullptr;
  Tensor (*view)(const Call& call) = nullptr;
  void (*composite)(const Call& call, std::span<Tensor> outputs) = nullptr;

  // `wanted` has a bit for each param whose gradient is asked for.
  Saved (*saved)(const Call& call, uint32_t wanted) = nullptr;
  void (*gradient)(GradientCall& call) = nullptr;

  bool is_composite() const { return reference == nullptr && view == nullptr; }
  // Whether its gradient is that of its parts.
  bool is_transparent() const { return is_composite() && gradient == nullptr; }
  bool has_out_form() const;
  int find_param(std::string_view param) const;  // -1 if there is none.
};

// Ops register as they load. `op` must stay alive, and its name must be new.
bool register_op(const OpDef& op);

// Throws ValueError for an unknown name.
const OpDef& find_op(std::string_view name);

// In order of name.
std::vector<const OpDef*> registered_ops();

// The op that fills a hook. Throws Error if the program does not link it.
const OpDef& hook_op(Hook hook);

}  // namespace oploom
