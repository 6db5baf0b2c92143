// The supporting ops at sizes, and on data, that their specs' draws do not reach.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>
#include <vector>

#include "oploom/oploom.h"
#include "oploom/testing/op_test.h"

namespace oploom {
namespace {

using Supporting = testing::OpTest;

Tensor random_floats(const Dims& shape, float low = -1, float high = 1) {
  static std::mt19937 engine(1);
  std::uniform_real_distribution<float> distribution(low, high);
  std::vector<float> values(shape.product());
  for (float& value : values) value = distribution(engine);
  return tensor(values, shape);
}

template <class Half>
std::vector<Half> every_value() {
  std::vector<Half> values(1 << 16);
  for (size_t i = 0; i < values.size(); ++i) values[i].bits = static_cast<uint16_t>(i);
  return values;
}

// The points halfway between neighbouring values of Half, and the doubles on either side of them.
template <class Half>
Tensor around_ties() {
  const std::vector<Half> values = every_value<Half>();
  std::vector<double> points;
  for (size_t i = 1; i < values.size(); ++i) {
    const double tie = (double{values[i - 1]} + double{values[i]}) / 2;
    points.insert(points.end(),
                  {std::nextafter(tie, -INFINITY), tie, std::nextafter(tie, INFINITY)});
  }
  return tensor(points);
}

TEST_F(Supporting, CastsEvery16BitFloatToEveryDType) {
  for (int i = 0; i < kNumDTypes; ++i) {
    const auto dtype = static_cast<DType>(i);
    check_output("cast", {{"x", tensor(every_value<Float16>())}, {"dtype", dtype}}, {});
    check_output("cast", {{"x", tensor(every_value<BFloat16>())}, {"dtype", dtype}}, {});
  }
}

TEST_F(Supporting, CastRoundsOnce) {
  check_output("cast", {{"x", around_ties<Float16>()}, {"dtype", DType::kFloat16}}, {});
  check_output("cast", {{"x", around_ties<BFloat16>()}, {"dtype", DType::kBFloat16}}, {});

  std::vector<int32_t> integers = {INT32_MIN, INT32_MAX};
  for (const double point : around_ties<BFloat16>().to_vector<double>()) {
    if (!(std::abs(point) < 0x1p31)) continue;
    integers.push_back(static_cast<int32_t>(std::floor(point)));
    integers.push_back(static_cast<int32_t>(std::ceil(point)));
  }
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16})
    check_output("cast", {{"x", tensor(integers)}, {"dtype", dtype}}, {});

  // As a double, this would first round to the tie between two floats.
  const int64_t above_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  check_output("cast", {{"x", tensor<int64_t>({above_tie})}, {"dtype", DType::kFloat32}},
               {{"y", tensor<float>({0x1.000002p60F})}});
}

TEST_F(Supporting, BroadcastsRunsOfAnyLengthAcrossThreads) {
  for (const int64_t run : {3, 100, 511, 512, 2500}) {
    const int64_t rows = 20000 / run;
    const Tensor x = random_floats({3, rows, run});
    for (const Dims& shape : {Dims{run}, Dims{rows, 1}, Dims{3, 1, run}, Dims{}}) {
      check_output("sub", {{"x", x}, {"y", random_floats(shape)}}, {});
    }
  }
}

TEST_F(Supporting, ReadsRowsWithGapsBetweenThem) {
  for (const int64_t run : {9, 70, 600}) {
    const int64_t rows = 20000 / run;
    const Tensor x = slice(slice(random_floats({3, rows + 1, run + 2}), 2, 1, run + 1), 1, 0, rows);
    check_output("sub", {{"x", x}, {"y", random_floats({3, 1, 1})}}, {});
    check_output("sub", {{"x", random_floats(x.shape())}, {"y", x}}, {});
    check_output("cast", {{"x", x}, {"dtype", DType::kBFloat16}}, {});
  }
}

TEST_F(Supporting, WritesOverRowsWithGapsBetweenThem) {
  for (const int64_t run : {3, 9, 600}) {
    const int64_t rows = 20000 / run;
    const auto part_of = [&](const Tensor& x) {
      return slice(slice(x, 2, 1, run + 1), 1, 0, rows);
    };
    const Tensor actual = random_floats({3, rows + 1, run + 2});
    const Tensor expected = actual.clone();
    const Tensor y = random_floats({3, rows, 1});
    part_of(expected).copy_from(sub(part_of(actual), y));
    sub_out(part_of(actual), part_of(actual), y);
    EXPECT_EQ(actual.to_vector<float>(), expected.to_vector<float>());
  }
}

TEST_F(Supporting, ReshapeCopiesOnlyWhatStridesCannotDescribe) {
  const Tensor x = slice(random_floats({4, 6, 10}), 2, 0, 8, 2);
  for (const Dims& shape : {Dims{24, 4}, Dims{2, 1, 12, 2, 2, 1}}) {
    EXPECT_EQ(reshape(x, shape).data<float>(), x.data<float>());
    EXPECT_EQ(reshape(x, shape).to_vector<float>(), x.to_vector<float>());
  }
  for (const Dims& shape : {Dims{96}, Dims{4, 24}, Dims{32, 3}}) {
    EXPECT_NE(reshape(x, shape).data<float>(), x.data<float>());
    EXPECT_EQ(reshape(x, shape).to_vector<float>(), x.to_vector<float>());
  }
}

TEST_F(Supporting, LongSumsDoNotStall) {
  constexpr int64_t kCount = (1 << 24) + 1000;
  EXPECT_EQ(sum(full({kCount}, 1)).item<double>(), kCount);
  EXPECT_EQ(mean(full({kCount}, 0.1)).item<float>(), 0.1F);
  EXPECT_EQ(sum(full({5000, 2}, 1, DType::kFloat16), 0).to_vector<Float16>()[1], 5000);
}

TEST_F(Supporting, SumsWideAndTallArraysAlongEachAxis) {
  for (const Dims& shape :
       {Dims{2, 300, 1100}, Dims{40000, 3}, Dims{3, 40000}, Dims{3, 1500, 23}}) {
    const Tensor x = random_floats(shape);
    for (int axis = 0; axis < shape.size(); ++axis) {
      check_output("sum", {{"x", x}, {"axis", axis}}, {}, 1);
    }
  }
}

TEST_F(Supporting, SumsTransposedArraysAlongEachAxis) {
  for (const Dims& shape : {Dims{2, 2, 1, 9000}, Dims{30, 7, 40, 5}}) {
    const int64_t plane = shape[0] * shape[1];
    const Tensor x = random_floats(shape).as_strided(shape, {1, shape[0], plane, plane * shape[2]});
    for (int axis = 0; axis < shape.size(); ++axis) {
      check_output("sum", {{"x", x}, {"axis", axis}}, {}, 1);
      check_output("mean", {{"x", x}, {"axis", axis}, {"keepdim", true}}, {}, 1);
    }
  }
}

TEST_F(Supporting, SumsArraysThatAreBroadcastAlongAnyAxes) {
  const Dims shape = {17, 300, 19};
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt8}) {
    const Tensor stored = cast(random_floats(shape, -9, 9), dtype);
    for (int repeated = 1; repeated < 8; ++repeated) {
      Dims strides = {1, 17 * 19, 17};
      for (int axis = 0; axis < 3; ++axis) strides[axis] *= 1 - (repeated >> axis & 1);
      const Tensor x = stored.as_strided(shape, strides);
      for (const char* op : {"sum", "mean"}) {
        if (!is_float(dtype) && op == std::string_view("mean")) continue;
        check_output(op, {{"x", x}}, {}, 1);
        for (int axis = 0; axis < 3; ++axis) check_output(op, {{"x", x}, {"axis", axis}}, {}, 1);
      }
    }
  }
}

TEST_F(Supporting, SumsUnevenlySpacedRowsWithAndWithoutGaps) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Dims& shape : {Dims{3, 700, 70}, Dims{2, 4, 2500}, Dims{2, 3, 9001}}) {
      const Tensor x = slice(cast(random_floats(shape), dtype), 1, 1, shape[1]);
      for (const int64_t step : {1, 2})
        check_output("sum", {{"x", slice(x, 2, 0, shape[2], step)}, {"axis", 2}}, {}, 1);
    }
  }
}

TEST_F(Supporting, FillsAResultThatIsLargerThanTheCaches) {
  constexpr int64_t kCount = (1 << 24) + 1001;
  const std::vector<int16_t> values = full({kCount}, 0x1234, DType::kInt16).to_vector<int16_t>();
  EXPECT_EQ(std::ranges::count(values, 0x1234), kCount);
}

TEST_F(Supporting, MeanHasAGradientOverMoreElementsThanFloat16CanCount) {
  const Tensor x = zeros({1 << 17}, DType::kFloat16).set_requires_grad(true);
  mean(x).backward();
  EXPECT_EQ(x.grad().to_vector<Float16>().back(), 0x1p-17F);
}

TEST_F(Supporting, SoftmaxIsAccurateDownToTheSmallestNormalNumbers) {
  // With zero as the maximum, the subtraction is exact and the error is the exponential's.
  std::vector<double> values = {0};
  for (int i = 1; i < 8000; ++i) values.push_back(-i / 100.0);
  check_output("softmax", {{"x", cast(tensor(values), DType::kFloat32)}}, {}, 8);
  check_output("softmax", {{"x", mul(tensor(values), 8.7)}}, {}, 8);
}

TEST_F(Supporting, SoftmaxesColumnsThatAreCopiedFirst) {
  const Dims shapes[] = {{2, 130, 1024}, {1, 513, 515}, {1, 9, 2560}, {5, 17, 3}, {1, 40001, 2}};
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Dims& shape : shapes) {
      const Tensor x = cast(random_floats(shape), dtype);
      const Tensor upstream = cast(random_floats(shape), dtype);
      check_output("softmax", {{"x", x}, {"axis", 1}}, {}, 32);
      check_output("softmax_grad", {{"upstream", upstream}, {"result", softmax(x, 1)}, {"axis", 1}},
                   {}, 32);
    }
  }
}

TEST_F(Supporting, SoftmaxOfARowIsTheSameInAnyBatch) {
  for (const Dims& shape : {Dims{300, 1001}, Dims{8, 70001}}) {
    const Tensor x = random_floats(shape, -9, 9);
    EXPECT_EQ(softmax(slice(x, 0, 5, 6)).to_vector<float>(),
              slice(softmax(x), 0, 5, 6).to_vector<float>());
  }
}

TEST_F(Supporting, SoftmaxesLongRowsInPieces) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    const Tensor x = cast(random_floats({2, 40001}, -9, 9), dtype);
    const Tensor upstream = cast(random_floats(x.shape()), dtype);
    check_output("softmax", {{"x", x}}, {}, 32);
    check_output("log_softmax", {{"x", x}}, {}, 32);
    check_output("softmax_grad", {{"upstream", upstream}, {"result", softmax(x)}, {"axis", 1}}, {},
                 32);
    check_output("log_softmax_grad", {{"upstream", upstream}, {"x", x}, {"axis", 1}}, {}, 32);
  }
}

TEST_F(Supporting, TwoNaNsGiveTheSameBitsOnAnyThreads) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Dims& shape : {Dims{53, 1003}, Dims{1501, 37}}) {
      const Tensor x = cast(tensor(std::vector<double>(shape.product(), NAN), shape), dtype);
      const Tensor y = cast(tensor(std::vector<double>(shape[1], -NAN)), dtype);
      for (const char* op : {"add", "mul"}) check_output(op, {{"x", x}, {"y", y}}, {});
      const Tensor gradient = cast(tensor(std::vector<double>(x.size(), -NAN), shape), dtype);
      check_output("sgd_", {{"parameter", x}, {"gradient", gradient}, {"lr", 0.1}}, {});
    }
  }
}

TEST_F(Supporting, MultipliesMatricesThatAreCutIntoTiles) {
  const Dims shapes[][2] = {{{200, 150}, {150, 130}},   {{1600, 20}, {20, 210}},
                            {{700, 400}, {400}},        {{400}, {400, 700}},
                            {{3, 2, 70, 50}, {50, 90}}, {{3, 1, 70, 50}, {2, 50, 90}}};
  for (const auto& [x, y] : shapes) {
    check_output("matmul", {{"x", random_floats(x)}, {"y", random_floats(y)}}, {}, 8);
  }
}

TEST_F(Supporting, MultipliesLargeMatricesByThinOnes) {
  const Dims shapes[][2] = {{{1100}, {1100, 130}},        {{130, 1100}, {1100}},
                            {{3, 70}, {70, 2100}},        {{2, 1, 300, 250}, {2, 250, 5}},
                            {{2, 33001}, {33001, 4}},     {{2, 3, 300}, {300, 450}},
                            {{7, 1101}, {1101, 37}},      {{37, 1101}, {1101, 8}},
                            {{2, 1, 2, 90}, {3, 90, 77}}, {{15, 67}, {67, 67}}};
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const auto& [x, y] : shapes) {
      check_output("matmul",
                   {{"x", cast(random_floats(x), dtype)}, {"y", cast(random_floats(y), dtype)}}, {},
                   8);
    }
  }
}

TEST_F(Supporting, AThinProductOfGreatDepthStaysAccurate) {
  constexpr int64_t kDepth = 200'000;
  for (const float sum : matmul(full({2, kDepth}, 1), full({kDepth, 16}, 0.1)).to_vector<float>())
    EXPECT_NEAR(sum, 20'000, 0.2);
}

TEST_F(Supporting, MultipliesSmallMatrices) {
  const Dims shapes[][2] = {{{9001, 2, 2}, {9001, 2, 2}}, {{5, 1, 7, 3}, {301, 3, 13}},
                            {{40, 1, 5}, {40, 5, 1}},     {{3, 1001, 20}, {3, 20, 27}},
                            {{53, 9}, {9, 1001}},         {{29, 3001}, {3001, 35}}};
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const auto& [x, y] : shapes) {
      check_output("matmul",
                   {{"x", cast(random_floats(x), dtype)}, {"y", cast(random_floats(y), dtype)}}, {},
                   8);
    }
  }
}

TEST_F(Supporting, MatmulRefusesMoreColumnsThanABlasCounts) {
  const Tensor x = full({}, 1).as_strided({int64_t{1} << 31}, {0});
  EXPECT_THROW(matmul(x, x), ValueError);
}

TEST_F(Supporting, MatmulWorksAfterFork) {
  const Tensor x = random_floats({300, 300});
  const std::vector<float> expected = matmul(x, x).to_vector<float>();
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    _exit(matmul(x, x).to_vector<float>() == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Supporting, LoadingTheBlasStartsNoThreads) {
  // This style runs the statement in a fresh process, in which no op has run.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto threads = [] {
    return static_cast<int>(
        std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
  };
  EXPECT_EXIT(_exit(threads()), ::testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace oploom
