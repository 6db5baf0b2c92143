// The harness must notice bugs. Each test plants one in a copy of a real op.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

#include "oploom/oploom.h"
#include "oploom/relu_grad.h"
#include "oploom/runtime/cpu.h"
#include "oploom/runtime/gradient.h"
#include "oploom/testing/checks.h"
#include "oploom/testing/op_suite.h"
#include "oploom/testing/oracle.h"

namespace oploom::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Registers a copy of `original` that `plant` has changed, and returns what `check` says of it.
std::string verdict(void (*check)(std::string_view), std::string_view original,
                    FunctionRef<void(OpDef&)> plant) {
  struct Copy {
    std::string name;
    OpDef op;
    OpCases cases;
  };
  static std::deque<Copy> copies;
  Copy& copy = copies.emplace_back(
      Copy{concat(original, copies.size()), find_op(original), find_cases(original)});
  copy.op.name = copy.cases.op = copy.name;
  plant(copy.op);
  register_op(copy.op);
  register_cases(copy.cases);
  try {
    check(copy.name);
    return "passed";
  } catch (const CheckFailure& failure) {
    return failure.what();
  }
}

// `bug` runs after cumsum's own kernel, unless the output is empty.
std::string verdict_on_kernel(Kernel bug) {
  static Kernel planted = nullptr;
  planted = bug;
  return verdict(check_cpu, "cumsum", [](OpDef& op) {
    op.cpu = [](const KernelCall& call) {
      find_op("cumsum").cpu(call);
      if (call.output(0).size() > 0) planted(call);
    };
  });
}

void flip_bits(const void* data, int64_t byte, uint8_t bits) {
  static_cast<uint8_t*>(const_cast<void*>(data))[byte] ^= bits;
}

void spoil_last_element(const KernelCall& call) {
  const View<void> y = call.output(0);
  flip_bits(y.data, y.size() * size_of(y.dtype) - 1, 0x40);
}

TEST(Harness, PrintsTheCallAndTheSeed) {
  const std::string text = verdict_on_kernel(spoil_last_element);
  EXPECT_THAT(text, HasSubstr("exclusive="));
  EXPECT_THAT(text, HasSubstr("OPLOOM_TEST_SEED="));
}

TEST(Harness, CoversEachDTypeAndInstructionSet) {
  EXPECT_THAT(verdict_on_kernel([](const KernelCall& call) {
                if (call.input(0).dtype == DType::kInt16 && get_instruction_set() == "portable") {
                  spoil_last_element(call);
                }
              }),
              HasSubstr("with portable"));
}

TEST(Harness, CoversNegativeAndZeroStrides) {
  EXPECT_THAT(verdict_on_kernel([](const KernelCall& call) {
                const View<const void> x = call.input(0);
                if (x.rank() > 0 && x.strides.back() < 0) spoil_last_element(call);
              }),
              HasSubstr("with the strides"));
  EXPECT_THAT(verdict_on_kernel([](const KernelCall& call) {
                if (std::ranges::count(call.input(0).strides, 0) > 0) spoil_last_element(call);
              }),
              HasSubstr("with x="));
}

TEST(Harness, NoticesOneBitThatDependsOnThreads) {
  EXPECT_THAT(verdict_on_kernel([](const KernelCall& call) {
                if (call.context().threads() == 7) flip_bits(call.output(0).data, 0, 1);
              }),
              HasSubstr("on 7 threads"));
}

TEST(Harness, NoticesAnErrorJustOverTheTolerance) {
  EXPECT_THAT(verdict_on_kernel([](const KernelCall& call) {
                if (call.output(0).dtype == DType::kFloat32) flip_bits(call.output(0).data, 0, 64);
              }),
              HasSubstr("is allowed"));
}

TEST(Harness, ExcusesAChoiceBetweenNearlyEqualScoresAndNoOther) {
  const auto verify = [](float second_logit, int64_t claimed) {
    const OpDef& op = find_op("moe_gate");
    const Named call[] = {{"logits", tensor<float>({2, second_logit}, {1, 2})}, {"k", 1}};
    const Oracle oracle(op, named_args(op, call), 64);
    Results actual = oracle.results();
    actual[1] = tensor<int64_t>({claimed}, {1, 1});
    oracle.verify(actual);
  };
  verify(2.000001F, 0);
  verify(2.000001F, 1);
  EXPECT_THROW(verify(2.0001F, 0), CheckFailure);
  EXPECT_THROW(verify(2, 1), CheckFailure);
}

TEST(Harness, NoticesAWriteOutOfBounds) {
  EXPECT_THAT(verdict_on_kernel([](const KernelCall& call) {
                const View<void> y = call.output(0);
                flip_bits(y.data, y.size() * size_of(y.dtype), 1);
              }),
              HasSubstr("outside a block"));
}

TEST(Harness, NoticesAnOutputThatNeitherKernelWrites) {
  const auto do_nothing = [](OpDef& op) { op.reference = op.cpu = [](const KernelCall&) {}; };
  EXPECT_THAT(verdict(check_cpu, "top_k", do_nothing), HasSubstr("bits differ"));
}

TEST(Harness, NoticesAMissingIndexCheck) {
  const auto swallow_errors = [](OpDef& op) {
    op.cpu = [](const KernelCall& call) { rejection_of([&] { find_op("embedding").cpu(call); }); };
  };
  EXPECT_THAT(verdict(check_cpu, "embedding", swallow_errors), HasSubstr("expected IndexError"));
}

TEST(Harness, NoticesARequirementThatNeverRejects) {
  const auto claim_more = [](OpDef& op) {
    static const std::string_view kClaimed[] = {op.requirements[0], "x.ndim < 2"};
    op.requirements = kClaimed;
  };
  EXPECT_THAT(verdict(check_rejections, "top_k", claim_more), HasSubstr("no call broke"));
}

TEST(Harness, NoticesAWrongGradient) {
  const auto pass_through = [](OpDef& op) {
    op.gradient = [](GradientCall& call) { call.set(0, call.grad(0)); };
  };
  EXPECT_THAT(verdict(check_gradients, "relu", pass_through), HasSubstr("finite differences"));
}

TEST(Harness, NoticesAWrong16BitGradient) {
  const auto scale_halves = [](OpDef& op) {
    op.gradient = [](GradientCall& call) {
      const Tensor grad = call.grad(0);
      call.set(0, relu_grad(size_of(grad.dtype()) == 2 ? mul(grad, 1.05) : grad, call.output(0)));
    };
  };
  EXPECT_THAT(verdict(check_gradients, "relu", scale_halves), HasSubstr("with float64"));
}

TEST(Harness, NoticesAWrongSecondGradient) {
  const auto detach = [](OpDef& op) {
    op.gradient = [](GradientCall& call) {
      call.set(0, relu_grad(call.grad(0), call.output(0)).detach());
    };
  };
  EXPECT_THAT(verdict(check_gradients, "relu", detach), HasSubstr("differentiating the gradient"));
}

TEST(CheckOutput, ComparesValuesAndWatchesInputs) {
  const Tensor x = tensor<float>({1, 2});
  const Function twice = [](const Tensors& in) { return Tensors{add(in[0], in[0])}; };
  check_output(twice, {x}, {tensor<double>({2, 4})});
  check_output(twice, {x}, {tensor<double>({2, 4.1})}, {.absolute = 0.2});
  EXPECT_THAT([&] { check_output(twice, {x}, {tensor<double>({2, 4.1})}); },
              ThrowsMessage<CheckFailure>(HasSubstr("[1] is 4")));

  const Function scribble = [](const Tensors& in) {
    in[0].mutable_data<float>()[0] = 0;
    return Tensors{};
  };
  EXPECT_THAT([&] { check_output(scribble, {x}, {}); },
              ThrowsMessage<CheckFailure>(HasSubstr("after the call")));
}

TEST(CheckGrad, AcceptsAKinkAndRefusesALostFactor) {
  const Tensor x = tensor<float>({-1, 0, 2});
  check_grad([](const Tensors& in) { return Tensors{relu(in[0])}; }, {x});
  const Function square = [](const Tensors& in) { return Tensors{mul(in[0], in[0].detach())}; };
  EXPECT_THROW(check_grad(square, {x}), CheckFailure);
  EXPECT_THROW(check_grad(square, {tensor<int64_t>({1})}), ValueError);
}

}  // namespace
}  // namespace oploom::testing
