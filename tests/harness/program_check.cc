// Every op in a program, and in a saved and loaded one, against the eager call.
#include <cstdlib>
#include <filesystem>

#include "oploom/graph/predictor.h"
#include "oploom/runtime/autograd.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/op_checks.h"
#include "oploom/testing/op_suite.h"
#include "oploom/testing/sweep.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

constexpr int64_t kSeed = 7;  // For ops that draw random numbers.

class ScratchFolder {
 public:
  ScratchFolder() {
    // A process id would not do, as sandboxed tests that run at once may have the same one.
    std::string name = std::filesystem::temp_directory_path() / "oploom-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw CheckFailure(concat("cannot create ", name));
    path_ = name;
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The outputs, the mutated inputs, and the gradients of each output that `output_grad` gives one.
// It runs or records, as the thread does.
Results evaluate(const OpDef& op, Args args,
                 FunctionRef<Tensor(size_t position, const Tensor& output)> output_grad) {
  Results leaves;
  for (size_t i = 0; i < args.size(); ++i) {
    if (has_gradient(op, op.params[i], args[i])) {
      leaves.push_back(args[i].tensor().set_requires_grad(true));
    }
  }
  const Args given = args;
  Results results(op.outputs.size());
  dispatch(op, args, results);
  for (size_t i = 0; i < args.size(); ++i) {
    if (op.params[i].mutated && given[i].is_tensor()) results.push_back(given[i].tensor());
  }
  const NoGrad first_order;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const Tensor output = results[i];
    const Tensor seed = output_grad(i, output);
    if (!seed.defined()) continue;
    for (const Tensor& gradient : grad(output, leaves, seed)) results.push_back(gradient);
  }
  return results;
}

void expect_same_results(const Results& actual, const Results& expected) {
  if (actual.size() != expected.size()) throw CheckFailure("the number of results differs");
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string name = concat("result ", i);
    if (to_text(actual[i]) != to_text(expected[i])) {
      throw CheckFailure(concat(name, " is ", actual[i], ", but eagerly ", expected[i]));
    }
    if (actual[i].is_selected_rows()) {
      expect_same_bits(name + "'s rows", actual[i].impl().rows, expected[i].impl().rows);
    }
    expect_same_bits(name, elements_of(actual[i]), elements_of(expected[i]));
  }
}

// A 0-d tensor stays so only under a new extent of 1, and a program must know every rank.
bool may_decide_a_rank(const Param& attr, const Args& args) {
  return attr.type == ParamType::kInt && args[0].is_tensor() && args[0].tensor().rank() == 0;
}

// One call as a program, with its tensors fed or held and their extents known or not, at random.
class RecordedCall {
 public:
  RecordedCall(const OpDef& op, Args args, const Results& output_grads, Rng& rng) : rng_(rng) {
    const Recording recording(program_);
    for (size_t i = 0; i < args.size(); ++i) {
      const bool as_tensor = op.params[i].from_tensor && args[i].kind() == Value::Kind::kInt &&
                             !may_decide_a_rank(op.params[i], args) && rng.chance(0.5);
      if (as_tensor) args[i] = tensor<int64_t>({args[i].get<int64_t>()});
    }
    for (size_t i = 0; i < args.size(); ++i) args[i] = argument(op.params[i], args[i]);
    outputs_ = evaluate(op, args, [&](size_t i, const Tensor& output) {
      if (!output_grads[i].defined()) return Tensor();
      return fed(concat("grad of ", op.outputs[i].name), output.shape(), output_grads[i]);
    });
  }

  void check(const Results& expected, const std::filesystem::path& folder) const {
    std::vector<Feed> feeds;
    for (size_t i = 0; i < names_.size(); ++i) feeds.push_back({names_[i], values_[i]});
    const auto expect = [&](std::string_view how, FunctionRef<Results()> run) {
      seed(kSeed);
      in_context(concat(how, " of\n", program_), [&] { expect_same_results(run(), expected); });
    };
    const Executor executor;
    const std::vector<Fetch> fetches(outputs_.begin(), outputs_.end());
    expect("in the first run", [&] { return executor.run(program_, feeds, fetches); });
    expect("in the second run", [&] { return executor.run(program_, feeds, fetches); });
    expect("after saving and loading", [&] {
      save_inference_model(folder, inputs_, outputs_, executor);
      return Predictor(folder).run(feeds);
    });
  }

 private:
  Tensor fed(std::string name, const Dims& shape, const Tensor& value) {
    inputs_.push_back(program_.data(name, shape, value.dtype()));
    names_.push_back(std::move(name));
    values_.push_back(value);
    return inputs_.back();
  }

  Value argument(const Param& param, const Value& arg) {
    if (!arg.is_tensor()) return arg;
    if (!param.mutated && rng_.chance(0.25)) return arg.tensor().detach();
    Dims shape = arg.tensor().shape();
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (rng_.chance(0.5)) shape[axis] = kUnknown;
    }
    return fed(std::string(param.name), shape, arg.tensor());
  }

  Rng& rng_;
  Program program_;
  Results inputs_;
  std::vector<std::string> names_;
  Results values_;
  Results outputs_;
};

}  // namespace

void check_program(std::string_view name) {
  const OpDef& op = find_op(name);
  const ScratchFolder folder;
  for_each_draw(op, {.largest_size = 100, .effort = 0.25}, [&](const Args& args, Rng& rng) {
    Results output_grads(op.outputs.size());
    seed(kSeed);
    const Results expected =
        evaluate(op, with_tensors(args, [](const Tensor& tensor) { return copied(tensor); }),
                 [&](size_t i, const Tensor& output) {
                   if (!output.requires_grad()) return Tensor();
                   return output_grads[i] = generate(output.shape(), output.dtype(),
                                                     [&](int64_t) { return rng.normal(); });
                 });
    RecordedCall(op, args, output_grads, rng).check(expected, folder.path());
  });
}

}  // namespace oploom::testing
