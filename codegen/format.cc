#include "codegen/format.h"

#include <map>
#include <nlohmann/json.hpp>

#include "codegen/names.h"
#include "codegen/spec.h"

namespace oploom::codegen {
namespace {

using Json = nlohmann::json;

// A `form` is "text", "flag", "number", "any", a section or a vocabulary, after any number of
// "list of ", "map of " and "text or ".
struct Key {
  std::string_view section;
  std::string_view name;
  std::string_view form;
  std::string_view doc;
  bool required = false;
};

constexpr Key kKeys[] = {
    {"spec", "op", "text", "The op's name, which is also the file's.", true},
    {"spec", "doc", "text", "For the header, the docstring and the docs page.", true},
    {"spec", "public", "flag", "False for an op that only other specs call."},
    {"spec", "dtypes", "map of list of dtype group", "Dtype variables and their dtypes."},
    {"spec", "inputs", "map of input", "Tensor arguments."},
    {"spec", "attrs", "map of attr", "Other arguments."},
    {"spec", "signature", "list of text", "The arguments, in another order."},
    {"spec", "let", "map of any", "Names for expressions."},
    {"spec", "requires", "list of text or requirement", "Conditions on the arguments."},
    {"spec", "outputs", "map of output", "The results."},
    {"spec", "in_place", "text", "The input that the form NAME_ overwrites."},
    {"spec", "kernel", "kernel", "The op is computed by the files in kernels/NAME/."},
    {"spec", "view", "text", "The input of which the output is a view."},
    {"spec", "composite", "text or map of text", "The op as an expression over other ops."},
    {"spec", "grad", "map of any", "An expression for each input's gradient."},
    {"spec", "hook", "hook", "A job that the op does for autograd."},
    {"spec", "examples", "list of example", "Calls and their results."},
    {"spec", "tests", "tests", "How the generated tests draw calls."},
    {"spec", "benchmarks", "map of map of any", "Named calls to time."},

    {"input", "dtype", "text", "A dtype variable or one dtype.", true},
    {"input", "doc", "text", "What the input is."},
    {"input", "strided", "flag", "The kernel takes any strides."},
    {"input", "or_scalar", "flag", "A number is accepted too."},
    {"input", "default", "any", "A number, for an or_scalar input."},
    {"input", "optional", "flag", "None is accepted, and is the default."},
    {"input", "keyword_only", "flag", "In Python it must be given by name."},
    {"input", "layout", "layout", "Whether it is dense or SelectedRows."},
    {"input", "shape_only", "flag", "Its elements are never read."},
    {"input", "mutated", "flag", "The kernel writes to it."},

    {"attr", "type", "type", "What kind of value it is.", true},
    {"attr", "doc", "text", "What the attr means."},
    {"attr", "default", "any", "Its value when it is left out."},
    {"attr", "optional", "flag", "None is accepted, and is the default."},
    {"attr", "keyword_only", "flag", "In Python it must be given by name."},
    {"attr", "from_tensor", "flag", "An int or axis may be a one-element tensor."},
    {"attr", "of", "text", "The input that an axis belongs to."},
    {"attr", "sets", "text", "The dtype variable that a dtype is."},
    {"attr", "choices", "list of text", "The words of an enum."},

    {"output", "dtype", "text", "An expression.", true},
    {"output", "shape", "any", "An expression.", true},
    {"output", "doc", "text", "What the output is."},
    {"output", "layout", "layout", "Whether it is dense or SelectedRows."},
    {"output", "sized_by_kernel", "flag", "Its shape depends on the data."},
    {"output", "strided", "flag",
     "The kernel takes any strides, if it is elementwise or in place."},

    {"requirement", "that", "text", "The condition.", true},
    {"requirement", "why", "text", "The condition in words."},
    {"requirement", "error", "error", "What to raise; ValueError by default."},

    {"kernel", "backends", "list of back end", "reference.cc, cpu.cc and cuda.cu."},
    {"kernel", "dispatch", "map of dispatch", "How each dtype variable instantiates the kernel."},
    {"kernel", "elementwise", "flag", "Whether its output may be the same memory as an input."},
    {"kernel", "scratch", "text", "The scratch memory that it takes."},

    {"example", "call", "map of any", "The arguments.", true},
    {"example", "dtypes", "map of dtype", "The dtype variables."},
    {"example", "gives", "map of any", "The outputs, or the mutated inputs."},
    {"example", "grad", "map of any", "The gradients of the sum of the outputs."},
    {"example", "raises", "error", "The error that the call raises."},

    {"tests", "sizes", "list of number", "The sizes at which a kernel changes path."},
    {"tests", "tolerance", "number", "In epsilons; left out, the bits must be equal."},
    {"tests", "draw", "map of any", "Expressions that make one valid call.", true},
};

Json schema_of(std::string_view form) {
  const auto consume = [&form](std::string_view prefix) {
    const bool found = form.starts_with(prefix);
    if (found) form.remove_prefix(prefix.size());
    return found;
  };
  Json schema = Json::object();
  if (consume("list of ")) {
    // A lone scalar is a list of one.
    schema["anyOf"][0]["type"] = "array";
    schema["anyOf"][0]["items"] = schema["anyOf"][1] = schema_of(form);
  } else if (consume("map of ")) {
    schema["type"] = "object";
    schema["additionalProperties"] = schema_of(form);
  } else if (consume("text or ")) {
    schema["anyOf"][0] = schema_of("text");
    schema["anyOf"][1] = schema_of(form);
  } else if (form == "text" || form == "flag" || form == "number") {
    schema["type"] = form == "text" ? "string" : form == "flag" ? "boolean" : "number";
  } else if (!keys_of(form).empty()) {
    schema["type"] = "object";
    schema["additionalProperties"] = false;
    for (const Key& key : kKeys) {
      if (key.section != form) continue;
      (schema["properties"][key.name] = schema_of(key.form))["description"] = key.doc;
      if (key.required) schema["required"].push_back(key.name);
    }
  } else if (form != "any") {
    schema["enum"] = words_of(form);
  }
  return schema;
}

}  // namespace

std::vector<std::string> keys_of(std::string_view section) {
  std::vector<std::string> keys;
  for (const Key& key : kKeys) {
    if (key.section == section) keys.emplace_back(key.name);
  }
  return keys;
}

std::vector<std::string> words_of(std::string_view vocabulary) {
  static const std::map<std::string_view, std::vector<std::string>> kWords = {
      {"back end", {"reference", "cpu", "cuda"}},
      {"device", {"cpu", "cuda"}},
      {"dispatch", {"dtype", "size", "none"}},
      {"error", {"TypeError", "ValueError", "IndexError", "MemoryError"}},
      {"hook", {"accumulate", "fill_like", "sum_like", "to_dense", "take_rows"}},
      {"layout", {"dense", "selected_rows", "any"}},
      {"type", {"int", "axis", "float", "bool", "ints", "enum", "dtype", "device"}},
  };
  if (!vocabulary.starts_with("dtype")) return kWords.at(vocabulary);
  std::vector<std::string> words = names_of(all_dtypes());
  if (vocabulary == "dtype group")
    words.insert(words.end(), {"floats", "integers", "indices", "all"});
  return words;
}

std::string json_schema() {
  Json schema = schema_of("spec");
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = "An oploom op spec";
  return schema.dump(2) + "\n";
}

}  // namespace oploom::codegen
