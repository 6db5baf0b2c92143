// An op as its spec declares it, with its expressions parsed but not yet checked.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/syntax.h"

namespace oploom::codegen {

// An argument's value, spelled for C++ and for Python.
struct Constant {
  std::string cpp;
  std::string python;
};

struct DTypeVariable {
  std::string name;  // For an input of one fixed dtype, that dtype's.
  std::vector<std::string> dtypes = {};
  std::string dispatch = "dtype";

  bool is_fixed() const { return dtypes.size() == 1 && dtypes[0] == name; }
  const std::string& fallback() const;
};

struct Param {
  std::string name;
  std::string doc = {};
  std::string type = "tensor";  // Or an attr's.
  int dtype_variable = -1;
  int axis_of = -1;
  std::string layout = "dense";
  std::vector<std::string> choices = {};
  std::optional<Constant> default_value = {};
  bool optional = false;
  bool keyword_only = false;
  bool from_tensor = false;
  bool or_scalar = false;
  bool shape_only = false;
  bool strided = false;
  bool mutated = false;
  const Yaml* node = nullptr;

  bool is_tensor() const { return type == "tensor"; }
};

struct Output {
  std::string name;
  std::string doc = {};
  Expr dtype = {};
  Expr shape = {};
  std::string layout = "dense";
  bool sized_by_kernel = false;
  bool strided = false;
};

struct Requirement {
  Expr condition;
  std::string why = {};
  std::string error = "ValueError";
};

struct Binding {
  std::string name;
  Expr value;
  size_t offset = 0;
};

struct Benchmark {
  std::string name;
  std::vector<Binding> draw;
  size_t offset = 0;
};

struct Spec {
  Spec(std::string path, std::string_view text) : diagnostics(std::move(path), text) {}

  Diagnostics diagnostics;
  Yaml root;

  std::string name;
  std::string doc;
  bool is_public = true;
  std::string hook;
  std::vector<DTypeVariable> dtype_variables;
  std::vector<Param> params;  // In the order of the signature.
  std::vector<Output> outputs;
  std::vector<Binding> lets;
  std::vector<Requirement> requirements;
  int in_place = -1;
  std::vector<std::string> backends;
  std::string scratch;
  bool elementwise = false;
  bool is_view = false;
  std::vector<Binding> composite;  // By output, or one with no name for them all.
  std::vector<Binding> grad;
  std::vector<int64_t> sizes;
  double tolerance = 0;
  std::optional<std::vector<Binding>> draw;
  std::vector<Benchmark> benchmarks;

  bool is_composite() const { return backends.empty() && !is_view; }
  bool has_out_form() const {
    return !is_view && !outputs.empty() && std::ranges::all_of(outputs, [](const Output& output) {
      return output.layout == "dense" && !output.sized_by_kernel;
    });
  }
};

// The position of the item with that name, or -1.
template <class Items>
int index_of(const Items& items, std::string_view name) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return static_cast<int>(i);
  }
  return -1;
}

template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

// Reads a spec's structure, and notes its mistakes in `diagnostics`.
std::unique_ptr<Spec> read_spec(const std::string& path, std::string_view text);

// The specs that one may call, read when first asked for.
class Library {
 public:
  explicit Library(const std::vector<std::string>& paths);

  // Null if there is no such op.
  Spec* find(const std::string& name);
  std::vector<std::string> names() const;

 private:
  std::map<std::string, std::string> paths_;
  std::map<std::string, std::unique_ptr<Spec>> specs_;
};

}  // namespace oploom::codegen
