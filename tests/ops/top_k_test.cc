// top_k on data and shapes chosen to reach each of its kernels' paths, which random draws seldom do.
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "oploom/oploom.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/op_test.h"
#include "oploom/testing/rng.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

using TopK = OpTest;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr DType kDTypes[] = {DType::kFloat32, DType::kFloat64, DType::kBFloat16,
                             DType::kInt64,   DType::kUInt8,   DType::kFloat16,
                             DType::kInt32,   DType::kInt8,    DType::kInt16};
constexpr int kPatterns = 9;

double patterned(int pattern, int64_t i, int64_t size, Rng& rng) {
  const double rising = 100.0 * static_cast<double>(i) / static_cast<double>(size);
  switch (pattern) {
    case 0:
      return 30 * rng.normal();
    case 1:
      return rising;
    case 2:
      return -rising;
    case 3:  // An integer's extremes, which no threshold can exceed or undercut.
      return rng.chance(0.999) ? kInfinity : -kInfinity;
    case 4:  // The best all fall in one lane.
      return rng.normal() + (i % 16 == 3 ? 50 : 0);
    case 5:  // Outliers stretch the range, so the rest differ only in bits that are sorted last.
      return rng.chance(0.01) ? rng.sign() * 1e30 : 1 + rng.unit() * rng.pick({1e-4, 1e-12});
    case 6:
      return rng.pick({0.0, -0.0, 0.0, -0.0, -1.0});
    case 7:
      return rng.chance(0.001) ? std::copysign(kNaN, rng.sign()) : -kInfinity;
    default:
      return std::round(rng.normal());
  }
}

struct Geometry {
  Dims shape;
  int64_t axis;
  int64_t k;
};

// Each geometry meets every pattern and every dtype, in pairs that rotate.
void check_geometries(const std::vector<Geometry>& geometries) {
  Rng rng(1);
  int turn = 0;
  for (const auto& [shape, axis, k] : geometries) {
    for (int pattern = 0; pattern < kPatterns; ++pattern) {
      const Tensor x =
          generate(shape, kDTypes[(pattern + turn) % std::size(kDTypes)],
                   [&](int64_t i) { return patterned(pattern, i, shape.product(), rng); });
      SCOPED_TRACE(concat("pattern ", pattern));
      OpTest::check_output("top_k",
                           {{"x", x}, {"k", k}, {"axis", axis}, {"largest", rng.chance(0.5)}}, {});
    }
    ++turn;
  }
}

TEST_F(TopK, RowsOfEveryProportion) {
  std::vector<Geometry> geometries;
  for (const int64_t length : {70, 300, 1100, 5003}) {
    for (const int64_t k : {int64_t{1}, int64_t{8}, int64_t{33}, length / 5, length / 2, length}) {
      geometries.push_back({{2, length}, 1, k});
    }
  }
  check_geometries(geometries);
}

TEST_F(TopK, ManyShortLinesAndLinesSideBySide) {
  check_geometries({{{1000, 3}, 1, 3},
                    {{333, 8}, 1, 2},
                    {{700, 2}, 1, 2},
                    {{300, 40}, 1, 1},
                    {{45, 1100}, 0, 2},
                    {{150, 37}, 1, 9},
                    {{7, 2100}, 0, 1},
                    {{400, 83}, 0, 4},
                    {{700, 21}, 0, 90},
                    {{30, 50, 3}, 1, 5},
                    {{3, 20, 100}, 1, 20},
                    {{900, 27}, 0, 5},
                    {{77, 64}, 1, 64},
                    {{61, 13}, 1, 13}});
}

// Lines end in every part of a block and of a vector, and a NaN comes late if at all.
TEST_F(TopK, TheBestOneOrTwoInEveryLayout) {
  Rng rng(5);
  for (const DType dtype : kDTypes) {
    for (const int64_t length : {2, 3, 4, 7, 9, 16, 17, 35, 127, 129}) {
      const int64_t lines = rng.pick({5, 13, 67, 130});
      const int pattern = rng.pick({0, 6, 8});
      const int64_t nan_at = is_float(dtype) && rng.chance(0.3) ? 2 * (lines - 2) * length : -1;
      const Tensor wide = generate({lines, 2 * length}, dtype, [&](int64_t i) -> double {
        if (i / (2 * length) % 7 == 3) return rng.pick({kInfinity, -kInfinity});
        return i == nan_at ? kNaN : patterned(pattern, i, 1, rng);
      });
      const Tensor stepped = slice(wide, 1, 0, 2 * length, 2);
      const Tensor columns = transpose(stepped).contiguous();
      for (const int64_t k : {1, 2}) {
        const bool largest = rng.chance(0.5);
        for (const Tensor& x : {stepped, stepped.contiguous(), slice(wide, 1, 0, length, 1),
                                slice(wide, 1, 0, 2 * length, 3), transpose(columns)}) {
          if (k <= x.shape()[1])
            check_output("top_k", {{"x", x}, {"k", k}, {"largest", largest}}, {});
        }
        check_output("top_k", {{"x", columns}, {"k", k}, {"axis", 0}, {"largest", largest}}, {});
      }
    }
  }
}

TEST_F(TopK, AFewOfManyMiddlingLines) {
  check_geometries({{{35, 33}, 1, 1},
                    {{33, 64}, 1, 1},
                    {{41, 97}, 1, 2},
                    {{64, 256}, 1, 8},
                    {{37, 511}, 1, 32},
                    {{34, 1024}, 1, 3},
                    {{33, 2047}, 1, 17},
                    {{1000, 45}, 0, 30}});
}

// Each ninth line has a NaN, or too few elements above the lowest. From line `crowded` on, all do.
TEST_F(TopK, NaNsAndMaskedElementsInAnyShareOfTheLines) {
  for (const DType dtype : kDTypes) {
    for (const int64_t crowded : {100, 299}) {
      for (const bool largest : {true, false}) {
        Rng rng(4);
        const Tensor x = generate({299, 300}, dtype, [&](int64_t i) -> double {
          const int64_t line = i / 300;
          if (line % 9 != 0 && line < crowded) return 30 * rng.normal();
          if (line % 135 == 0 && is_float(dtype)) return i % 300 == 298 ? kNaN : rng.normal();
          return i % 300 == 144 || i % 300 == 298 ? 1 : largest ? -kInfinity : kInfinity;
        });
        check_output("top_k", {{"x", x}, {"k", 4}, {"largest", largest}}, {});
        check_output("top_k", {{"x", slice(x, 1, 0, 300, 2)}, {"k", 3}, {"largest", largest}}, {});
      }
    }
  }
}

// The last vector of lines overlaps the one before, and here is the one at which the rounds give up.
TEST_F(TopK, MaskedLinesThatFillJustOverAVector) {
  for (const DType dtype : {DType::kFloat64, DType::kFloat32, DType::kInt16}) {
    for (const int64_t lines : {3, 5, 9, 17, 33}) {
      const Tensor x =
          generate({lines, 256}, dtype, [](int64_t i) { return i % 256 == 100 ? 1 : -kInfinity; });
      const Tensor expected = generate({lines, 3}, DType::kInt64, [](int64_t i) {
        return i % 3 == 0 ? 100.0 : static_cast<double>(i % 3 - 1);
      });
      check_output("top_k", {{"x", x}, {"k", 3}}, {{"indices", expected}});
    }
  }
}

// The best two of some lines differ only in their last bit, with the better one later. From line
// `crowded` on, that holds for all.
TEST_F(TopK, TheLastBitDecidesInAnyShareOfTheLines) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const double last_bit = dtype == DType::kFloat32 ? 0x1p-20 : 0x1p-49;
    for (const int64_t crowded : {0, 150, 203}) {
      Rng rng(3);
      const Tensor x = generate({203, 40}, dtype, [&](int64_t i) {
        const bool close = i / 40 % 9 == 0 || i / 40 >= crowded;
        if (close && (i % 40 == 5 || i % 40 == 31)) return i % 40 == 5 ? 8 : 8 + last_bit;
        return i % 40 == 0 || i % 40 == 39 ? 9.0 + static_cast<double>(i % 40) : rng.normal();
      });
      for (const int64_t k : {3, 4, 7}) {
        check_output("top_k", {{"x", x}, {"k", k}}, {});
        check_output("top_k", {{"x", transpose(x).contiguous()}, {"k", k}, {"axis", 0}}, {});
      }
    }
  }
}

// Each fifth line has a few elements around a power of two, or nothing else, with the better ones later.
TEST_F(TopK, LargeElementsStayApartInShortLines) {
  for (const DType dtype : {DType::kInt32, DType::kInt64, DType::kFloat64}) {
    const int top = dtype == DType::kInt32 ? 30 : dtype == DType::kInt64 ? 52 : 200;
    for (const int power : {24, 25, 26, 30, top}) {
      for (const double sign : {1, -1}) {
        Rng rng(power);
        const Tensor x = generate({90, 40}, dtype, [&](int64_t i) {
          const double step = power > 52 ? std::ldexp(1, power - 52) : 1;
          const double large = std::ldexp(sign, power) + step * static_cast<double>(i % 40 - 20);
          return i / 40 % 10 == 0 || (i / 40 % 10 == 5 && i % 7 == 0) ? large : 1000 * rng.normal();
        });
        for (const bool largest : {true, false}) {
          check_output("top_k", {{"x", x}, {"k", 5}, {"largest", largest}}, {});
          check_output("top_k", {{"x", x}, {"k", 40}, {"largest", largest}}, {});
        }
      }
    }
  }
}

TEST_F(TopK, FewLongLinesSharedAmongThreads) {
  check_geometries(
      {{{120'001}, 0, 50}, {{30'011}, 0, 30'011}, {{50'003, 2}, 0, 7}, {{9001, 17}, 0, 2}});
}

TEST_F(TopK, ALongSortOfKeysThatNearlyAllShareTheirTopBits) {
  Rng rng(6);
  const Tensor x = generate({40'000}, DType::kInt32, [&](int64_t i) {
    return i % 100 == 0 ? 2e9 * rng.sign() * rng.unit() : 1e6 + 1e6 * rng.unit();
  });
  check_output("top_k", {{"x", x}, {"k", 40'000}}, {});
}

TEST_F(TopK, LongSortsKeepTheBitsOfZerosAndNaNs) {
  Rng rng(7);
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Dims& shape : {Dims{3, 3001}, Dims{2, 70'001}}) {
      const Tensor x = generate(shape, dtype, [&](int64_t i) {
        const double size = i % 97 == 0 ? 0 : i % 101 == 0 ? double{kNaN} : rng.unit();
        return std::copysign(size, rng.sign());
      });
      check_output("top_k", {{"x", x}, {"k", shape[1]}}, {});
    }
  }
}

TEST_F(TopK, ALongSortOfDoublesThatDifferOnlyInTheirLowBits) {
  Rng rng(8);
  const Tensor x = generate({20'001}, DType::kFloat64, [&](int64_t i) {
    return static_cast<double>(i % 3 - 1) + 1e-12 * rng.unit();
  });
  check_output("top_k", {{"x", x}, {"k", 20'001}}, {});
}

TEST_F(TopK, NaNsOfEitherSignRankFirstInOrder) {
  check_output("top_k", {{"x", tensor(std::vector<float>(128, kNaN))}, {"k", 8}},
               {{"indices", tensor<int64_t>({0, 1, 2, 3, 4, 5, 6, 7})}});
  check_output("top_k", {{"x", tensor<float>({1, kNaN, -kNaN, 2})}, {"k", 4}},
               {{"indices", tensor<int64_t>({1, 2, 3, 0})}});
  std::vector<float> row(20'000, 0);
  row[100] = 1;
  row[5000] = kNaN;
  row[9000] = -kNaN;
  row[15'000] = 2;
  check_output("top_k", {{"x", tensor(row)}, {"k", 4}},
               {{"indices", tensor<int64_t>({5000, 9000, 15'000, 100})}});
}

#ifdef __x86_64__
TEST_F(TopK, SubnormalsKeepTheirOrderOnAThreadThatReadsThemAsZero) {
  std::vector<float> row(20'000, 0);
  row[9000] = 1e-40F;
  row[17'000] = 2e-40F;
  row[17'003] = 3e-40F;
  const Tensor x = tensor(row);
  constexpr unsigned kSubnormalsAreZero = 1U << 6;
  const unsigned mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(mode | kSubnormalsAreZero);
  const Tensor indices = top_k(x, 4).indices;
  const Tensor in_rows = top_k(reshape(x, {100, 200}), 1).indices;
  __builtin_ia32_ldmxcsr(mode);
  expect_equal("indices", indices, tensor<int64_t>({17'003, 17'000, 9000, 0}));
  EXPECT_EQ(in_rows.to_vector<int64_t>()[85], 3);
}
#endif

TEST_F(TopK, TheLastElementBeatsARowOfTiesByOne) {
  for (const int64_t length : {101, 1001, 50'001}) {
    std::vector<int32_t> row(length, 7);
    row.back() = 8;
    check_output("top_k", {{"x", tensor(row)}, {"k", 3}},
                 {{"indices", tensor<int64_t>({length - 1, 0, 1})}});
  }
}

TEST_F(TopK, OneElementOfARowThatLooksConstantStandsOut) {
  for (const int64_t place : {1, 17, 520, 1098}) {
    std::vector<float> row(1100, 7);
    row[place] = 8;
    check_output("top_k", {{"x", tensor(row)}, {"k", 1}}, {{"indices", tensor<int64_t>({place})}});
    check_output("top_k", {{"x", tensor(row)}, {"k", 2}},
                 {{"indices", tensor<int64_t>({place, 0})}});
  }
}

TEST_F(TopK, ValuesKeepTheirBits) {
  const std::vector<uint32_t> bits = {0x80000000, 0xffc12345, 0x7f800001, 0};
  std::vector<float> row;
  for (const uint32_t word : bits) row.push_back(bit_cast<float>(word));
  std::vector<uint32_t> found;
  for (const float value : top_k(tensor(row), 4).values.to_vector<float>())
    found.push_back(bit_cast<uint32_t>(value));
  EXPECT_EQ(found, (std::vector<uint32_t>{bits[1], bits[2], bits[0], bits[3]}));

  // Many short lines share vectors, and their values are otherwise made from their keys.
  const Tensor lines = tensor(row).as_strided({40, 4}, {0, 1}).contiguous();
  const std::vector<float> values = top_k(lines, 4).values.to_vector<float>();
  for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(bit_cast<uint32_t>(values[i]), found[i % 4]);
}

TEST_F(TopK, OffsetsBeyond32Bits) {
  constexpr int64_t kStride = (int64_t{1} << 30) + 7;
  // Only the pages of the three rows are ever touched.
  const Tensor x =
      Tensor::empty({2 * kStride + 100}, DType::kInt8).as_strided({3, 100}, {kStride, 1});
  x.copy_from(generate({3, 100}, DType::kInt8, [](int64_t i) { return i % 101 == 0 ? 9.0 : 0.0; }));
  EXPECT_EQ(top_k(x, 1).indices.to_vector<int64_t>(), (std::vector<int64_t>{0, 1, 2}));
  EXPECT_EQ(top_k(x, 1, 0).indices.to_vector<int64_t>()[2], 2);
}

TEST_F(TopK, ALineOfMoreThan2To31Elements) {
  const Tensor x = tensor<int8_t>({5}).as_strided({(int64_t{1} << 31) + 5}, {0});
  EXPECT_EQ(top_k(x, 3).indices.to_vector<int64_t>(), (std::vector<int64_t>{0, 1, 2}));
}

}  // namespace
}  // namespace oploom::testing
