// cumsum's accuracy on long lines, and the layouts and casts that random draws seldom reach.
#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "oploom/oploom.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/op_test.h"
#include "oploom/testing/rng.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

using Cumsum = OpTest;

constexpr double kTolerance = 8;

TEST_F(Cumsum, EveryWayOfFillingAVector) {
  Rng rng(1);
  const std::vector<Dims> shapes = {
      {700, 3, 1},    {500, 4, 2},    {90, 16, 1},   {60, 150, 1}, {61, 35, 1},   {9, 20, 3},
      {2, 3000, 3},   {1, 70'001, 2}, {1, 6001, 23}, {3, 41, 700}, {1, 9, 9001},  {1, 130'003, 1},
      {1, 1, 5000},   {203, 11, 1},   {2, 77, 300},  {2, 70, 40},  {1, 37, 2100}, {1, 700, 270},
      {1, 40'003, 3}, {1, 9003, 5},   {40, 17, 7},   {300, 2, 5},  {70, 8, 3}};
  for (const Dims& shape : shapes) {
    for (const DType dtype :
         {DType::kFloat32, DType::kFloat64, DType::kBFloat16, DType::kInt16, DType::kInt32}) {
      const Tensor x = generate(shape, dtype, [&](int64_t) { return 10 * rng.normal() + 3; });
      check_output(
          "cumsum",
          {{"x", x}, {"axis", 1}, {"exclusive", rng.chance(0.5)}, {"reverse", rng.chance(0.5)}}, {},
          kTolerance);
    }
  }
}

// Whole numbers add up exactly in any order, so a lost or repeated element cannot pass as rounding.
TEST_F(Cumsum, LinesAreExactWhereverTheyEnd) {
  Rng rng(6);
  for (const int64_t length : {16, 18, 32, 33, 47, 64, 65, 95, 128, 191, 4096 + 70, 200'005}) {
    const Tensor x = generate({length < 5000 ? 3 : 1, length}, DType::kFloat64,
                              [&](int64_t) { return rng.pick({-2.0, -1.0, 1.0, 2.0}); });
    for (const int mode : {0, 1, 2, 3}) {
      const bool exclusive = mode % 2 == 1;
      const bool reverse = mode >= 2;
      const Tensor sums = cumsum(x, 1, std::nullopt, exclusive, reverse);
      for (const DType dtype : {DType::kBFloat16, DType::kInt32, DType::kInt64}) {
        check_output(
            "cumsum",
            {{"x", cast(x, dtype)}, {"axis", 1}, {"exclusive", exclusive}, {"reverse", reverse}},
            {{"y", cast(sums, is_float(dtype) ? dtype : DType::kInt64)}});
      }
    }
  }
}

// Columns that are too large for the cache are prefetched, and streamed if they are aligned.
TEST_F(Cumsum, ColumnsBeyondTheCache) {
  for (const int64_t width : {80, 2101, 4096}) {
    const int64_t length = 3'200'000 / width;
    const auto value = [](int64_t column) { return static_cast<double>(column % 7); };
    const Tensor x =
        generate({length, width}, DType::kFloat64, [&](int64_t i) { return value(i % width); });
    const bool backward = width == 2101;
    const Tensor sums = generate(x.shape(), x.dtype(), [&](int64_t i) {
      const int64_t count = backward ? length - 1 - i / width : i / width + 1;
      return value(i % width) * static_cast<double>(count);
    });
    expect_same_bits("y", cumsum(x, 0, std::nullopt, /*exclusive=*/backward, /*reverse=*/backward),
                     sums);
  }
}

TEST_F(Cumsum, TransposedLinesGiveTheBitsOfContiguousOnes) {
  Rng rng(4);
  for (const Dims& shape : {Dims{1, 6, 9001}, Dims{3, 37, 4097}, Dims{21, 50, 53}}) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kInt32}) {
      const Tensor x = generate({shape.product()}, dtype, [&](int64_t) {
                         return 9 * rng.normal();
                       }).as_strided(shape, {1, shape[0], shape[0] * shape[1]});
      expect_same_bits("y", cumsum(x, -1), cumsum(x.contiguous(), -1));
      check_output("cumsum", {{"x", x}, {"axis", -1}, {"reverse", true}}, {}, kTolerance);
    }
  }
}

TEST_F(Cumsum, ManySmallSlabsOfAnyStridesGiveTheBitsOfContiguousOnes) {
  Rng rng(5);
  for (const Dims& shape : {Dims{1031, 2, 2}, Dims{198, 7, 3}, Dims{35, 16, 16}, Dims{3, 3, 2}}) {
    const int64_t slabs = shape[0];
    const int64_t rows = shape[1];
    for (const Dims& strides : {Dims{1, slabs, slabs * rows}, Dims{2, 2 * slabs, 2 * slabs * rows},
                                Dims{rows * shape[2], 1, rows}}) {
      for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kInt8}) {
        const Tensor x = generate({2 * shape.product()}, dtype, [&](int64_t) {
                           return 9 * rng.normal();
                         }).as_strided(shape, strides);
        expect_same_bits("y", cumsum(x, 1), cumsum(x.contiguous(), 1));
      }
    }
  }
}

TEST_F(Cumsum, CastsBetweenAnyTwoDTypesFirst) {
  Rng rng(2);
  for (int from = 0; from < kNumDTypes; ++from) {
    for (int to = 1; to < kNumDTypes; ++to) {
      // Eighths of this size round in 16 bits and saturate in 8, but add exactly in float32.
      const Tensor x = generate({20, 131}, static_cast<DType>(from),
                                [&](int64_t) { return rng.below(2400) / 8.0; });
      check_output("cumsum", {{"x", x}, {"axis", rng.below(2)}, {"dtype", static_cast<DType>(to)}},
                   {});
    }
  }
}

TEST_F(Cumsum, SixteenBitFloatsDoNotStall) {
  const Tensor ones = generate({5000}, DType::kFloat16, [](int64_t) { return 1.0; });
  EXPECT_EQ(to_doubles(cumsum(ones)).back(), 5000);
}

// Adding 0.1 in sequence drifts by a percent within a million steps, and stalls at 2^21.
TEST_F(Cumsum, Float32StaysAccurateOnLongLines) {
  for (const int64_t width : {1, 3, 17, 300}) {
    const int64_t length = (int64_t{1} << 25) / width;
    const Tensor sums = cumsum(tensor<float>({0.1F}).as_strided({length, width}, {0, 0}), 0);
    const float* data = sums.data<float>();
    double worst = 0;
    for (int64_t i = 0; i < length; ++i) {
      const double exact = static_cast<double>(i + 1) * double{0.1F};
      worst = std::max(worst, std::abs(data[(i + 1) * width - 1] - exact) / exact);
    }
    EXPECT_LE(worst, kTolerance * 0x1p-23) << width << " columns";
  }
}

TEST_F(Cumsum, AnInfinityStaysOneAndReachesOnlyLaterSums) {
  for (const int64_t width : {1, 2, 40, 300}) {
    const int64_t length = 200'000 / width;
    for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
      const int64_t row = length / 3;
      const Tensor x = generate({length, width}, dtype,
                                [&](int64_t i) { return i == row * width ? INFINITY : 1.0; });
      const Tensor sums = generate(x.shape(), dtype, [&](int64_t i) {
        const int64_t count = i / width + 1;
        return i % width == 0 && count > row ? INFINITY : static_cast<double>(count);
      });
      check_output("cumsum", {{"x", x}, {"axis", 0}}, {{"y", sums}});
    }
  }
}

TEST_F(Cumsum, ARowGivesTheSameBitsInAnyBatch) {
  Rng rng(3);
  for (const int64_t length : {3, 5, 11, 16, 27, 100, 5000, 120'000}) {
    const DType dtype = length == 11 || length == 27 ? DType::kFloat64 : DType::kFloat32;
    const Tensor x = generate({7, length}, dtype, [&](int64_t) { return rng.normal(); });
    const Tensor sums = cumsum(x, -1);
    for (const int64_t row : {1, 6}) {
      expect_same_bits("the row alone", cumsum(x.as_strided({length}, {1}, row * length), -1),
                       sums.as_strided({length}, {1}, row * length));
    }
  }
}

// Otherwise its bits would depend on the order of an addition's operands.
TEST_F(Cumsum, EveryNaNIsTheSameOne) {
  for (const Dims& shape :
       {Dims{90, 4, 1}, Dims{90, 40, 1}, Dims{1, 70'001, 1}, Dims{2, 900, 70}}) {
    Rng rng(5);
    const Tensor x = generate(shape, DType::kFloat32, [&](int64_t) {
      return rng.chance(0.02) ? bit_cast<double>(rng.pick({0x7ffcULL, 0xfffaULL}) << 48)
                              : rng.pick({1.0, 3e38, -3e38});
    });
    std::set<uint32_t> nans;
    for (const float sum : cumsum(x, 1).to_vector<float>()) {
      if (std::isnan(sum)) nans.insert(bit_cast<uint32_t>(sum));
    }
    EXPECT_EQ(nans.size(), 1);
  }
}

// A payload of all ones must not be rounded up into the sign.
TEST_F(Cumsum, SixteenBitNaNsStayNaN) {
  const auto check = [](auto nan) {
    nan.bits = 0x7fff;
    for (const Dims& shape : {Dims{9, 3, 1}, Dims{2, 333, 1}, Dims{1, 50, 21}}) {
      const Tensor x = tensor(std::vector(shape.product(), nan), shape);
      for (const double sum : to_doubles(cumsum(x, 1))) ASSERT_TRUE(std::isnan(sum));
    }
  };
  check(Float16());
  check(BFloat16());
}

TEST_F(Cumsum, AnEmptyResultStaysInTheGraph) {
  const Tensor x = Tensor::empty({3, 0}, DType::kFloat32).set_requires_grad(true);
  cumsum(x, 1).backward();
  EXPECT_EQ(x.grad().shape(), x.shape());
}

}  // namespace
}  // namespace oploom::testing
