// Checking a call's arguments against its op's params.

#include <algorithm>
#include <cmath>

#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/expression.h"
#include "oploom/runtime/recorder.h"

namespace oploom {
namespace {

using Kind = Value::Kind;

[[noreturn]] void throw_wrong_kind(const Param& param, std::string_view wanted, const Value& got) {
  throw TypeError(
      concat(param.name, " must be ", wanted, param.optional ? " or None" : "", ", but is ", got));
}

std::string names_of(DTypeSet set) {
  std::vector<std::string_view> names;
  for (int i = 0; i < kNumDTypes; ++i) {
    if (contains(set, static_cast<DType>(i))) names.push_back(name_of(static_cast<DType>(i)));
  }
  return join(names, "or");
}

class Checker {
 public:
  explicit Checker(Call& call) : call_(call), op_(*call.op) {}

  // Tensors go first, since they set the dtypes of scalars and the ranges of axes.
  void run() {
    const size_t count = op_.params.size();
    for (size_t i = 0; i < op_.dtype_variables.size(); ++i) {
      call_.dtypes[i] = op_.dtype_variables[i].fallback;
    }
    for (size_t i = 0; i < count; ++i) {
      const Param& param = op_.params[i];
      Value& arg = call_.args[i];
      if (arg.is_none() && param.optional) continue;
      if (param.type != ParamType::kTensor) {
        check_attr(param, arg);
      } else if (arg.is_tensor()) {
        check_tensor(param, arg.tensor());
      } else if (!param.or_scalar || arg.kind() < Kind::kBool || arg.kind() > Kind::kFloat) {
        throw_wrong_kind(param, param.or_scalar ? "a tensor or a number" : "a tensor", arg);
      }
    }
    for (size_t i = 0; i < count; ++i) {
      const Param& param = op_.params[i];
      Value& arg = call_.args[i];
      if (arg.is_none() || arg.is_tensor()) continue;
      if (param.type == ParamType::kTensor) check_scalar(param, arg);
      if (param.type == ParamType::kAxis) normalize_axis(param, arg);
      if (param.type == ParamType::kDevice) place(param, arg.get<Device>());
    }
  }

 private:
  void check_tensor(const Param& param, const Tensor& tensor) {
    const bool sparse = tensor.is_selected_rows();
    if (param.layout == (sparse ? Layout::kDense : Layout::kSelectedRows) &&
        !tensor.is_symbolic()) {
      throw_wrong_kind(param, sparse ? "a dense tensor" : "SelectedRows", tensor);
    }
    bind(param, tensor.dtype());
    place(param, tensor.device());
  }

  void place(const Param& param, Device device) {
    if (placed_by_ == nullptr) {
      placed_by_ = &param;
      call_.device = device;
    } else if (device != call_.device && current_recorder() == nullptr) {
      // A program's executor decides where it runs.
      throw ValueError(concat(placed_by_->name, " is on ", call_.device, " but ", param.name,
                              param.type == ParamType::kDevice ? " is " : " is on ", device));
    }
  }

  void bind(const Param& param, DType dtype) {
    const int variable = param.dtype_variable;
    if (const DTypeSet allowed = op_.dtype_variables[variable].allowed; !contains(allowed, dtype)) {
      throw TypeError(concat("unsupported dtype ", dtype, " for ", param.name, ", which must be ",
                             names_of(allowed)));
    }
    if (bound_by_[variable] == nullptr) {
      bound_by_[variable] = &param;
      call_.dtypes[variable] = dtype;
    } else if (call_.dtypes[variable] != dtype) {
      throw TypeError(concat(bound_by_[variable]->name, " is ", call_.dtypes[variable], " but ",
                             param.name, " is ", dtype,
                             "; they must match, and tensors are never cast implicitly"));
    }
  }

  // A number becomes any float, but an integer only if nothing is lost.
  void check_scalar(const Param& param, Value& arg) const {
    const DType dtype = call_.dtypes[param.dtype_variable];
    if (is_float(dtype) || arg.kind() == Kind::kBool) return;
    bool fits = true;
    if (arg.kind() == Kind::kFloat) {
      const double number = arg.get<double>();
      if (number != std::trunc(number))
        throw_wrong_kind(param, concat("a whole number for ", dtype), arg);
      fits = number >= -0x1p63 && number < 0x1p63;
      if (fits) arg = static_cast<int64_t>(number);
    }
    fits = fits && visit_dtype(dtype, [number = arg.get<int64_t>()]<class T>(T /*zero*/) {
             return convert<int64_t>(convert<T>(number)) == number;
           });
    if (!fits) throw ValueError(concat(param.name, " = ", arg, " does not fit in ", dtype));
  }

  void check_attr(const Param& param, Value& arg) {
    const auto expect = [&](Kind kind, std::string_view wanted) {
      if (arg.kind() != kind) throw_wrong_kind(param, wanted, arg);
    };
    switch (param.type) {
      case ParamType::kInt:
      case ParamType::kAxis:
        if (param.from_tensor && arg.is_tensor() && !read_tensor_attr(param, arg)) return;
        expect(Kind::kInt, param.from_tensor ? "an int or a one-element integer tensor" : "an int");
        return check_known(param, arg.get<int64_t>());
      case ParamType::kFloat:
        if (arg.kind() == Kind::kInt) arg = static_cast<double>(arg.get<int64_t>());
        return expect(Kind::kFloat, "a float");
      case ParamType::kBool:
        return expect(Kind::kBool, "a bool");
      case ParamType::kInts:
        if (arg.kind() == Kind::kInt) arg = Dims{arg.get<int64_t>()};
        expect(Kind::kDims, "a list of ints");
        for (const int64_t value : arg.get<Dims>()) check_known(param, value);
        return;
      case ParamType::kDType:
        if (arg.kind() == Kind::kChoice) arg = parse_dtype(arg.get<std::string_view>());
        expect(Kind::kDType, "a dtype");
        if (param.dtype_variable >= 0) bind(param, arg.get<DType>());
        return;
      case ParamType::kDevice:
        if (arg.kind() == Kind::kChoice) arg = parse_device(arg.get<std::string_view>());
        return expect(Kind::kDevice, "a device");
      case ParamType::kEnum:
        expect(Kind::kChoice, "a string");
        return intern_choice(param, arg);
      case ParamType::kTensor:
        return;
    }
  }

  // Replaces the tensor by its element, unless that has to wait until a program runs.
  static bool read_tensor_attr(const Param& param, Value& arg) {
    const Tensor& tensor = arg.tensor();
    if (!is_integer(tensor.dtype()))
      throw_wrong_kind(param, "an int or a one-element integer tensor", arg);
    if (std::ranges::any_of(tensor.shape(), [](int64_t n) { return n != 1 && n != kUnknown; })) {
      throw ValueError(concat(param.name, " must have one element, but is ", tensor));
    }
    if (tensor.is_placeholder() || current_recorder() != nullptr) return false;
    arg = tensor.item<int64_t>();
    return true;
  }

  // The value that stands for an unknown extent would slip through every requirement.
  static void check_known(const Param& param, int64_t value) {
    if (value == kUnknown) throw ValueError(concat(param.name, " = ", value, " is out of range"));
  }

  static void intern_choice(const Param& param, Value& arg) {
    const auto found = std::ranges::find(param.choices, arg.get<std::string_view>());
    if (found == param.choices.end()) {
      throw ValueError(
          concat(param.name, " must be ", join(param.choices, "or"), ", but is ", arg));
    }
    arg = *found;
  }

  void normalize_axis(const Param& param, Value& arg) const {
    const Value& of = call_.args[param.axis_of];
    const int64_t rank = std::max(of.is_tensor() ? of.tensor().rank() : 0, 1);
    const int64_t axis = arg.get<int64_t>();
    if (axis < -rank || axis >= rank) {
      throw ValueError(concat(param.name, " must be from ", -rank, " to ", rank - 1, ", but is ",
                              axis, " (", op_.params[param.axis_of].name, ": ", of, ")"));
    }
    if (axis < 0) arg = axis + rank;
  }

  Call& call_;
  const OpDef& op_;
  const Param* placed_by_ = nullptr;
  std::array<const Param*, kMaxDTypeVariables> bound_by_ = {};
};

}  // namespace

Call check_call(const OpDef& op, std::span<Value> args) {
  if (args.size() != op.params.size()) {
    throw TypeError(concat("takes ", op.params.size(), " arguments, but got ", args.size()));
  }
  Call call;
  call.op = &op;
  call.args = args;
  Checker(call).run();
  try {
    op.infer(call);
  } catch (const expr::Undecided&) {
    throw ValueError(
        "its outputs cannot be inferred while some of its arguments' extents are unknown");
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const Dims& shape = call.outputs[i].shape;
    if (std::ranges::any_of(shape,
                            [](int64_t extent) { return extent < 0 && extent != kUnknown; })) {
      throw ValueError(concat(op.outputs[i].name, " would have the shape ", shape));
    }
  }
  return call;
}

}  // namespace oploom
