// From a spec's YAML to a Spec.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "codegen/fields.h"
#include "codegen/names.h"
#include "codegen/spec.h"

namespace oploom::codegen {
namespace {

// The runtime's limits, from op.h.
constexpr size_t kMaxParams = 16;
constexpr size_t kMaxOutputs = 4;
constexpr size_t kMaxDTypeVariables = 8;

bool is_in_group(const DTypeName& dtype, const std::string& word) {
  return word == dtype.name || word == "all" || (!word.empty() && word == dtype.group) ||
         (word == "indices" && (dtype.name == "int32" || dtype.name == "int64"));
}

// Text that is pasted from a web page has them, and they look like the spaces that YAML needs.
void point_at_no_break_space(Diagnostics& diagnostics) {
  for (const std::string before : {":", "-", " ", "\n"}) {
    if (const size_t at = diagnostics.text().find(before + "\xc2\xa0"); at != std::string::npos)
      return diagnostics.error(at + 1, "this is a no-break space", "type a plain space");
  }
}

class Reader : Fields {
 public:
  explicit Reader(Spec& spec) : Fields(spec.diagnostics), spec_(spec), root_(spec.root) {}

  void read() {
    allow(root_, keys_of("spec"));
    spec_.doc = text(required(root_, "doc"));
    spec_.is_public = flag(root_.find("public"), true);
    spec_.hook = word(root_.find("hook"), "hook");
    for (const Yaml& entry : entries(root_.find("dtypes"))) read_dtype_variable(entry);
    for (const Yaml& entry : entries(root_.find("inputs"))) read_input(entry);
    for (const Yaml& entry : entries(root_.find("attrs"))) read_attr(entry);
    order_params();
    for (const Yaml& entry : entries(root_.find("outputs"))) read_output(entry);
    for (const Yaml& item : items(root_.find("requires"))) read_requirement(item);
    for (const Yaml& entry : entries(root_.find("let"))) {
      declare(entry);
      spec_.lets.push_back({entry.key, expression(&entry), entry.key_offset});
    }
    read_name();
    read_implementation();
    read_gradient();
    read_tests();
    check_limits();
  }

 private:
  void error(size_t offset, std::string message, std::string hint = "") {
    spec_.diagnostics.error(offset, std::move(message), std::move(hint));
  }

  void declare(const Yaml& entry) {
    check_name(entry.key, entry.key_offset);
    if (!declared_.insert(entry.key).second) {
      error(entry.key_offset, quote(entry.key) + " is declared twice",
            "inputs, attrs, outputs and lets need different names");
    }
  }

  bool mutates() const { return std::ranges::any_of(spec_.params, &Param::mutated); }

  void read_name() {
    const std::string stem = std::filesystem::path(spec_.diagnostics.path()).stem();
    const Yaml* node = required(root_, "op");
    spec_.name = text(node);
    if (node == nullptr) return;
    const bool underscored = spec_.name.ends_with('_');
    check_name(spec_.name.substr(0, spec_.name.size() - (underscored ? 1 : 0)), node->offset);
    if (spec_.name != stem) {
      error(node->offset, "the op must have its file's name", "did you mean " + quote(stem) + "?");
    } else if (underscored != mutates()) {
      error(node->offset, "an op's name ends in '_' if, and only if, an input is mutated",
            "for an op with a plain form too, use 'in_place'");
    }
    if (mutates() && !spec_.outputs.empty()) {
      error(root_.find("outputs")->key_offset, "an op that mutates its inputs has no outputs",
            "for an op with a plain form too, use 'in_place'");
    } else if (!mutates() && spec_.outputs.empty()) {
      error(node->offset, "the op has no outputs", "add 'outputs: {y: {dtype: ..., shape: ...}}'");
    }
  }

  void read_dtype_variable(const Yaml& entry) {
    const std::string& name = entry.key;
    if (name.empty() || name.size() > 2 || name[0] < 'A' || name[0] > 'Z' ||
        (name.size() == 2 && (name[1] < '0' || name[1] > '9'))) {
      error(entry.key_offset, "a dtype variable is a capital letter and at most a digit",
            "such as T, I or T2");
    }

    Words words;
    for (const Yaml& item : items(&entry))
      words.push_back(one_of(&item, "dtype", words_of("dtype group"), "float32"));
    if (words.empty()) {
      error(entry.key_offset, quote(name) + " has no dtypes", "such as [floats] or [int32, int64]");
      words = {"float32"};
    }
    DTypeVariable& variable = spec_.dtype_variables.emplace_back(name);
    for (const DTypeName& dtype : all_dtypes()) {
      if (std::ranges::any_of(words, [&](const auto& word) { return is_in_group(dtype, word); }))
        variable.dtypes.push_back(dtype.name);
    }
  }

  // One fixed dtype is a variable with no other choice.
  int variable_for(const Yaml* node) {
    Words known = names_of(spec_.dtype_variables);
    for (const DTypeName& dtype : all_dtypes()) known.push_back(dtype.name);
    const std::string name = one_of(node, "dtype", known, "float32");
    if (index_of(spec_.dtype_variables, name) < 0) spec_.dtype_variables.push_back({name, {name}});
    return index_of(spec_.dtype_variables, name);
  }

  std::string layout_of(const Yaml& entry) const {
    return word(entry.find("layout"), "layout", "dense");
  }

  void add_param(const Yaml& entry, Param param) {
    declare(entry);
    if (entry.key == "out" || entry.key == "name")
      error(entry.key_offset, quote(entry.key) + " is an argument of every op",
            "choose another name");
    param.node = &entry;
    param.doc = text(entry.find("doc"));
    param.optional = flag(entry.find("optional"));
    param.keyword_only = flag(entry.find("keyword_only"));
    if (const Yaml* node = entry.find("default")) {
      if (param.is_tensor() && !param.or_scalar && !is_none(*node))
        error(node->offset, "a tensor has no default", "add 'or_scalar: true' or 'optional: true'");
      param.default_value = constant(*node, param);
    } else if (param.optional) {
      param.default_value = constant(Yaml(), param);
    }
    spec_.params.push_back(std::move(param));
  }

  void read_input(const Yaml& entry) {
    allow(entry, keys_of("input"));
    const Param param = {
        .name = entry.key,
        .dtype_variable = variable_for(required(entry, "dtype")),
        .layout = layout_of(entry),
        .or_scalar = flag(entry.find("or_scalar")),
        .shape_only = flag(entry.find("shape_only")),
        .strided = flag(entry.find("strided")),
        .mutated = flag(entry.find("mutated")),
    };
    if (param.mutated && (param.or_scalar || param.shape_only))
      error(entry.key_offset, "a mutated input cannot be 'or_scalar' or 'shape_only'");
    add_param(entry, param);
  }

  void read_attr(const Yaml& entry) {
    Param param = {.name = entry.key};
    param.type = word(required(entry, "type"), "type", "int");
    Words keys = keys_of("attr");
    const auto key_if = [&](bool applies, const char* key) {
      if (!applies) std::erase(keys, key);
      return applies ? entry.find(key) : nullptr;
    };
    param.from_tensor = flag(key_if(param.type == "int" || param.type == "axis", "from_tensor"));
    const std::string variable = one_of(key_if(param.type == "dtype", "sets"), "dtype variable",
                                        names_of(spec_.dtype_variables));
    param.dtype_variable = variable.empty() ? -1 : index_of(spec_.dtype_variables, variable);
    key_if(param.type == "axis", "of");
    key_if(param.type == "enum", "choices");
    if (param.type == "enum") read_choices(entry, param);
    allow(entry, keys);
    add_param(entry, std::move(param));
  }

  void read_choices(const Yaml& entry, Param& param) {
    std::set<std::string> enumerators;
    for (const Yaml& item : items(entry.find("choices"))) {
      if (item.text.empty() || !why_not_a_name("k_" + item.text).empty() ||
          !enumerators.insert(camel_case(item.text)).second) {
        error(item.offset, "choices are different words in lower_snake_case");
      }
      param.choices.push_back(item.text);
    }
    if (param.choices.empty())
      error(entry.key_offset, "an enum needs choices", "add 'choices: [a, b]'");
    if (const Words taken = {"args", "context", "dims", "d_type", "view"};
        std::ranges::count(taken, param.name) > 0) {
      error(
          entry.key_offset,
          "an enum called " + quote(param.name) + " would hide the type " + camel_case(param.name),
          "choose another name");
    }
  }

  void order_params() {
    Words signature;
    for (const Yaml& item : items(root_.find("signature")))
      signature.push_back(one_of(&item, "argument", names_of(spec_.params)));
    std::ranges::stable_sort(spec_.params, {}, [&](const Param& param) {
      return std::tuple(param.keyword_only, param.keyword_only && param.default_value,
                        std::ranges::find(signature, param.name));
    });

    bool after_default = false;
    for (Param& param : spec_.params) {
      if (after_default && !param.default_value && !param.keyword_only) {
        error(param.node->key_offset,
              quote(param.name) + " has no default, but follows an argument that has",
              "give it one, or make the other 'keyword_only'");
      }
      after_default = after_default || param.default_value;
      if (param.type == "axis") param.axis_of = input_named(required(*param.node, "of"));
    }
  }

  int input_named(const Yaml* node) const {
    Words inputs;
    for (const Param& param : spec_.params) {
      if (param.is_tensor()) inputs.push_back(param.name);
    }
    return index_of(spec_.params, one_of(node, "input", inputs));
  }

  void read_output(const Yaml& entry) {
    allow(entry, keys_of("output"));
    declare(entry);
    spec_.outputs.push_back({entry.key, text(entry.find("doc")),
                             expression(required(entry, "dtype")),
                             expression(required(entry, "shape")), layout_of(entry),
                             flag(entry.find("sized_by_kernel")), flag(entry.find("strided"))});
    if (spec_.outputs.back().layout == "any" && root_.find("kernel") != nullptr) {
      error(entry.find("layout")->offset, "a kernel's output has one layout",
            "choose between two ops in a composite");
    }
  }

  void read_requirement(const Yaml& item) {
    if (item.kind != Yaml::Kind::kMap) return spec_.requirements.push_back({expression(&item)});
    allow(item, keys_of("requirement"));
    spec_.requirements.push_back({expression(required(item, "that")), text(item.find("why")),
                                  word(item.find("error"), "error", "ValueError")});
  }

  void read_implementation() {
    const Yaml* kernel = root_.find("kernel");
    const Yaml* view = root_.find("view");
    const Yaml* composite = root_.find("composite");
    if (kernel != nullptr) read_kernel(*kernel);
    if (composite != nullptr) read_composite(*composite);
    if (view != nullptr) {
      spec_.is_view = true;
      input_named(view);
      if (kernel != nullptr || composite != nullptr || spec_.outputs.size() != 1)
        error(view->key_offset, "a view has one output, and no 'kernel' or 'composite'");
    } else if (kernel == nullptr && composite == nullptr) {
      error(root_.offset, "nothing says how to compute the op",
            "add 'kernel: {backends: [reference]}', 'composite: ...' or 'view: ...'");
    }
    if (const Yaml* node = root_.find("in_place")) {
      spec_.in_place = input_named(node);
      const bool plain_input = spec_.in_place < 0 || !(spec_.params[spec_.in_place].optional ||
                                                       spec_.params[spec_.in_place].or_scalar);
      if (spec_.outputs.size() != 1 || spec_.is_view || spec_.outputs[0].sized_by_kernel ||
          spec_.outputs[0].layout != "dense" || !plain_input) {
        error(node->key_offset,
              "an in-place form overwrites a required tensor with the op's only, dense output");
      }
    }
  }

  void read_kernel(const Yaml& kernel) {
    allow(kernel, keys_of("kernel"));
    spec_.scratch = text(kernel.find("scratch"));
    spec_.elementwise = flag(kernel.find("elementwise"));
    spec_.backends = {"reference"};
    for (const Yaml& item : items(kernel.find("backends"))) {
      const std::string backend = word(&item, "back end", "reference");
      if (std::ranges::count(spec_.backends, backend) == 0) spec_.backends.push_back(backend);
    }
    if (const Yaml* dispatch = kernel.find("dispatch")) {
      allow(*dispatch, names_of(spec_.dtype_variables));
      for (DTypeVariable& variable : spec_.dtype_variables) {
        variable.dispatch = word(dispatch->find(variable.name), "dispatch", "dtype");
      }
    }
  }

  void read_composite(const Yaml& composite) {
    if (spec_.outputs.empty()) return error(composite.key_offset, "a composite needs outputs");
    if (composite.kind != Yaml::Kind::kMap)
      return spec_.composite.push_back({"", expression(&composite)});
    allow(composite, names_of(spec_.outputs));
    for (const Output& output : spec_.outputs)
      spec_.composite.push_back({output.name, expression(required(composite, output.name))});
  }

  void read_gradient() {
    Words inputs;
    for (const Param& param : spec_.params) {
      if (param.is_tensor() && !param.shape_only && !mutates()) inputs.push_back(param.name);
    }
    for (const Yaml& entry : entries(root_.find("grad"))) {
      if (std::ranges::count(inputs, entry.key) > 0) {
        spec_.grad.push_back({entry.key, expression(&entry), entry.key_offset});
      } else {
        error(entry.key_offset, quote(entry.key) + " is not an input that can have a gradient",
              suggest(entry.key, inputs));
      }
    }
  }

  void read_tests() {
    if (const Yaml* tests = root_.find("tests")) {
      allow(*tests, keys_of("tests"));
      for (const Yaml& item : items(tests->find("sizes"))) {
        const double size = number(&item).value_or(1);
        if (size >= 1 && size <= 1e9) {
          spec_.sizes.push_back(static_cast<int64_t>(size));
        } else {
          error(item.offset, "a size is from 1 to 1,000,000,000");
        }
      }
      spec_.tolerance = number(tests->find("tolerance")).value_or(0);
      if (!std::isfinite(spec_.tolerance) || spec_.tolerance < 0) {
        error(tests->find("tolerance")->offset, "a tolerance is finite and not negative");
      }
      if (const Yaml* draw = required(*tests, "draw")) spec_.draw = bindings(draw);
    }
    for (const Yaml& entry : entries(root_.find("benchmarks")))
      spec_.benchmarks.push_back({entry.key, bindings(&entry), entry.key_offset});
  }

  void check_limits() {
    if (spec_.params.empty())
      error(root_.offset, "the op has no arguments", "add 'inputs' or 'attrs'");
    if (spec_.params.size() > kMaxParams) error(root_.offset, "an op has at most 16 arguments");
    if (spec_.outputs.size() > kMaxOutputs) error(root_.offset, "an op has at most 4 outputs");
    if (spec_.dtype_variables.size() > kMaxDTypeVariables)
      error(root_.offset, "an op has at most 8 dtype variables and fixed input dtypes");
  }

  Spec& spec_;
  const Yaml& root_;
  std::set<std::string> declared_;
};

}  // namespace

const std::string& DTypeVariable::fallback() const {
  for (const char* preferred : {"float32", "int64"}) {
    if (const auto found = std::ranges::find(dtypes, preferred); found != dtypes.end())
      return *found;
  }
  return dtypes.front();
}

std::unique_ptr<Spec> read_spec(const std::string& path, std::string_view text) {
  auto spec = std::make_unique<Spec>(path, text);
  std::optional<Yaml> root = read_document(spec->diagnostics);
  if (root && root->kind == Yaml::Kind::kMap) {
    spec->root = std::move(*root);
    Reader(*spec).read();
  } else if (root) {
    spec->diagnostics.error(root->offset, "a spec is a mapping", "start it with 'op: NAME'");
  }
  if (spec->diagnostics.any()) point_at_no_break_space(spec->diagnostics);
  return spec;
}

}  // namespace oploom::codegen
