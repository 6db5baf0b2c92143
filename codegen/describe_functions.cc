// The C++ for an op's requirements, outputs, composite and gradient.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "codegen/compiler.h"
#include "codegen/describe.h"
#include "codegen/names.h"

namespace oploom::codegen {
namespace {

using Kind = Expr::Kind;
using Words = std::vector<std::string>;

void add_once(Words& words, std::string word) {
  if (std::ranges::count(words, word) == 0) words.push_back(std::move(word));
}

// Finds the values that a failed requirement's message should quote.
class Facts {
 public:
  Facts(const Spec& spec, Compiler& compiler) : spec_(spec), compiler_(compiler) {}

  void gather(const Expr& expr) {
    if (is_constant(expr)) return;
    const Code code = compiler_.compile(expr, /*elements=*/false);
    if (code.type == Type::kBool && !expr.items.empty() && expr.kind != Kind::kAttribute) {
      const bool is_member_test = expr.kind == Kind::kBinary && expr.text.ends_with("in");
      for (size_t i = 0; i < (is_member_test ? 1 : expr.items.size()); ++i) gather(expr.items[i]);
    } else if (expr.kind == Kind::kIndex) {
      add_once(facts_, "expr::extent_fact(" +
                           join({string_literal(expr.items[0].source),
                                 compiler_.compile_as(expr.items[0], Type::kInts).text,
                                 compiler_.compile_as(expr.items[1], Type::kInt).text}) +
                           ")");
    } else if (code.type < Type::kTensor) {
      add_once(facts_, "expr::fact(" + string_literal(expr.source) + ", " + boxed(code) + ")");
    }
  }

  const Words& facts() const { return facts_; }

  // The inputs that `expr` mentions, a bit each.
  uint32_t inputs(const Expr& expr, int visible_lets) const {
    uint32_t bits = 0;
    for (const Expr& item : expr.items) bits |= inputs(item, visible_lets);
    if (expr.kind != Kind::kName) return bits;
    if (const int let = index_of(spec_.lets, expr.text); let >= 0 && let < visible_lets)
      return inputs(spec_.lets[let].value, let);
    const int param = index_of(spec_.params, expr.text);
    return param >= 0 && spec_.params[param].is_tensor() ? 1U << param : 0;
  }

 private:
  static bool is_constant(const Expr& expr) {
    if (expr.kind != Kind::kName)
      return expr.kind != Kind::kCall && std::ranges::all_of(expr.items, is_constant);
    return expr.text == "None" || expr.text == "True" || expr.text == "False" ||
           find_dtype(expr.text) != nullptr;
  }

  const Spec& spec_;
  Compiler& compiler_;
  Words facts_;
};

Json describe_requirement(const Spec& spec, const Requirement& requirement, Compiler& compiler,
                          Words& code) {
  Json json;
  json["condition"] =
      code.emplace_back(compiler.compile_as(requirement.condition, Type::kBool).text);
  if (spec.diagnostics.any()) return json;
  Facts facts(spec, compiler);
  facts.gather(requirement.condition);
  json["text"] = requirement.condition.source;
  json["why"] = requirement.why;
  json["error"] = requirement.error;
  json["facts"] = facts.facts();
  json["inputs"] = facts.inputs(requirement.condition, static_cast<int>(spec.lets.size()));
  return json;
}

Json describe_inference(Spec& spec, Library& library) {
  Compiler compiler(spec, library, Scope::kInference);
  Words code;
  Json json;
  json["requirements"] = Json::array();
  for (const Requirement& requirement : spec.requirements)
    json["requirements"].push_back(describe_requirement(spec, requirement, compiler, code));
  Words outputs;
  for (const Output& output : spec.outputs) {
    const std::string meta = "call.outputs[" + std::to_string(outputs.size()) + "]";
    outputs.push_back(join({compiler.compile_as(output.shape, Type::kInts).text,
                            compiler.compile_as(output.dtype, Type::kDType).text}));
    code.push_back(outputs.back());
    compiler.define(output.name, {Type::kMeta, output.name},
                    join({"const Meta& ", output.name, " = ", meta, ";"}, ""));
  }
  json["outputs"] = outputs;
  json["locals"] = compiler.declarations_for(code);
  return json;
}

// Hands the caller's `out` tensors, if there are any, to the call that a composite consists of.
void pass_targets(const Spec& spec, const Expr& value, const Code& call, Words& lines) {
  if (!spec.is_composite() || value.kind != Kind::kCall || call.results_of == nullptr ||
      !call.results_of->has_out_form()) {
    return;
  }
  const size_t bracket = call.text.find('(');
  Words arguments;
  for (size_t i = 0; i < spec.outputs.size(); ++i)
    arguments.push_back("outputs_[" + std::to_string(i) + "]");
  const std::string given = call.text.substr(bracket + 1, call.text.size() - bracket - 2);
  if (!given.empty()) arguments.push_back(given);
  lines.push_back("if (outputs_[0].defined()) {\n" + call.text.substr(0, bracket) + "_out(" +
                  join(arguments) + ");\nreturn;\n}");
}

Json describe_composite(Spec& spec, Compiler& compiler) {
  Words lines;
  const auto assign = [&](size_t output, const std::string& value) {
    lines.push_back("outputs_[" + std::to_string(output) + "] = " + value + ";");
  };
  for (size_t i = 0; i < spec.composite.size(); ++i) {
    const auto& [name, value, offset] = spec.composite[i];
    if (!name.empty() || spec.outputs.size() == 1) {
      const Code code = compiler.compile_as(value, Type::kTensor);
      if (spec.outputs.size() == 1) pass_targets(spec, value, code, lines);
      assign(i, code.text);
      const std::string result = "outputs_[" + std::to_string(i) + "]";
      if (!name.empty()) compiler.define(name, {Type::kTensor, result});
      continue;
    }
    const Code all = compiler.compile(value);
    if (all.type == Type::kResults && all.results_of->outputs.size() == spec.outputs.size()) {
      pass_targets(spec, value, all, lines);
      lines.push_back("auto results_ = " + all.text + ";");
      for (size_t j = 0; j < spec.outputs.size(); ++j)
        assign(j, "std::move(results_." + all.results_of->outputs[j].name + ")");
    } else if (all.type != Type::kError) {
      spec.diagnostics.error(
          value.offset,
          "expected a call of an op with " + std::to_string(spec.outputs.size()) + " outputs",
          "or give each output its own expression");
    }
  }
  Json json;
  json["lines"] = lines;
  json["locals"] = compiler.declarations_for(lines);
  return json;
}

Json describe_saved(const Spec& spec, const Reads& reads, const Compiler& compiler) {
  std::map<std::string, std::string> statements;
  const auto add = [&](const auto& tensors, const char* field) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      statements[tensors[i].name] =
          join({"saved_.", field, " |= 1U << ", std::to_string(i), ";  // ", tensors[i].name}, "");
    }
  };
  add(spec.params, "args");
  add(spec.outputs, "outputs");
  Words conditions = reads.to_cpp(statements);
  Json json;
  json["lines"] = conditions;
  std::erase_if(conditions, [](const std::string& line) { return !line.starts_with("if"); });
  json["locals"] = compiler.declarations_for(conditions);
  return json;
}

Json describe_gradient(Spec& spec, Compiler& compiler) {
  Json json;
  Words code;
  Reads reads;
  json["inputs"] = Json::array();
  for (const auto& [name, value, offset] : spec.grad) {
    if (value.is_name("None")) continue;
    const int param = index_of(spec.params, name);
    Json& input = json["inputs"].emplace_back();
    input["index"] = param;
    input["code"] =
        code.emplace_back(compiler.compile_as(value, Type::kTensor, /*optional=*/true).text);
    reads.add_branch("wants_(" + std::to_string(param) + ")", compiler.take_reads(), {});
  }
  json["locals"] = compiler.declarations_for(code);
  json["saved"] = describe_saved(spec, reads, compiler);
  return json;
}

}  // namespace

Json describe_functions(Spec& spec, Library& library) {
  // Even a let that nothing uses must be right.
  Compiler lets(spec, library, Scope::kGradient);
  for (const Binding& let : spec.lets) lets.compile({Kind::kName, let.name}, /*elements=*/false);

  Compiler composite(spec, library, Scope::kComposite);
  Compiler gradient(spec, library, Scope::kGradient);
  Json json;
  json["infer"] = describe_inference(spec, library);
  json["composite"] = describe_composite(spec, composite);
  json["gradient"] = describe_gradient(spec, gradient);
  std::set<std::string> callees = composite.callees();
  callees.insert(gradient.callees().begin(), gradient.callees().end());
  callees.erase(spec.name);
  json["callees"] = callees;
  return json;
}

}  // namespace oploom::codegen
