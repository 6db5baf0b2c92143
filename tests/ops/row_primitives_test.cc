// The shared CPU primitives, at the sizes and key ranges that the ops' drawn calls do not reach.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "kernels/common/convert.h"
#include "kernels/common/group_by_key.h"
#include "kernels/common/row_gather.h"
#include "kernels/common/row_spread.h"
#include "kernels/common/segment_reduce.h"
#include "kernels/common/streaming.h"
#include "oploom/runtime/cpu.h"
#include "oploom/runtime/random.h"
#include "oploom/runtime/tensor.h"
#include "oploom/testing/conditions.h"

namespace oploom::kernels {
namespace {

using Numbers = std::vector<int64_t>;

template <class Check>
void under_all_conditions(const Check& check) {
  for (const std::string_view instruction_set : instruction_sets()) {
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(concat(instruction_set, ", ", threads, " threads"));
      const testing::CpuScope scope(instruction_set, threads);
      check(Context(Device::cpu()));
    }
  }
}

// Keys from -1 to `highest`, with repeats.
Numbers draw_keys(int64_t count, int64_t highest) {
  Numbers keys;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t kind = random_bits(1, i) % (count / 2 + 3);
    const auto key = static_cast<int64_t>(random_bits(2, kind) % (highest + uint64_t{1}));
    keys.push_back(kind == 0 ? -1 : kind == 1 ? highest : key);
  }
  return keys;
}

TEST(GroupByKey, IsStableForAnyRange) {
  for (const int64_t count : {0, 1, 32, 33, 1000, 32'767, 50'000}) {
    for (const int64_t highest : Numbers{0, 5, 1 << 15, 1 << 20, INT64_MAX}) {
      SCOPED_TRACE(concat(count, " keys up to ", highest));
      const Numbers keys = draw_keys(count, highest);
      const int64_t skip = count > 1 && highest > 0 ? keys[1] : -1;
      std::map<int64_t, Numbers> expected;
      for (int64_t i = 0; i < count; ++i) {
        if (keys[i] >= 0 && keys[i] != skip) expected[keys[i]].push_back(i);
      }
      under_all_conditions([&](const Context& context) {
        const Groups groups = group_by_key(context, {keys.data(), count}, skip);
        ASSERT_EQ(groups.count, std::ssize(expected));
        int64_t group = 0;
        for (const auto& [key, positions] : expected) {
          ASSERT_EQ(groups.keys[group], key);
          ASSERT_EQ(Numbers(groups.positions + groups.offsets[group],
                            groups.positions + groups.offsets[group + 1]),
                    positions);
          ++group;
        }
      });
    }
  }
}

// The labels repeat, and outgrow the number of keys.
TEST(GroupByKey, ListsLabelsInPlaceOfPositions) {
  for (const int64_t count : {1, 1000, 40'000}) {
    for (const int64_t highest : Numbers{5, 4000, INT64_MAX}) {
      const Numbers keys = draw_keys(count, highest);
      Numbers labels(count);
      for (int64_t i = 0; i < count; ++i) labels[i] = 100 + i / 3 * 50;
      Numbers expected;
      for (int64_t i = 0; i < count; ++i) {
        if (keys[i] >= 0) expected.push_back(i);
      }
      std::ranges::stable_sort(expected, {}, [&](int64_t i) { return keys[i]; });
      for (int64_t& position : expected) position = labels[position];
      under_all_conditions([&](const Context& context) {
        const Groups groups = group_by_key(context, {keys.data(), count}, -1, labels.data());
        EXPECT_EQ(Numbers(groups.positions, groups.positions + groups.entries()), expected);
      });
    }
  }
}

// Some of the keys that are left out would be in range by their low 32 bits, and some come in runs.
TEST(KeyCounts, LeavesOutEveryKeyBeyondItsRange) {
  const Numbers offsets = {0, 0, 0, 256, int64_t{1} << 32, -(int64_t{1} << 32), INT64_MIN};
  for (const int64_t range : {3, 32, 64, 65, 511, 512, 1024, 5000}) {
    Numbers keys;
    Numbers expected(range);
    for (uint64_t i = 0; i < 30'011; ++i) {
      const auto near = static_cast<int64_t>(random_bits(1, i) % (range + 1));
      int64_t key = i % 50 == 0 ? -1 : near + offsets[random_bits(2, i) % offsets.size()];
      if (i % 1000 > 700 && i % 997 != 900) key = keys.back();
      keys.push_back(key);
      if (key >= 0 && key < range) ++expected[key];
    }
    under_all_conditions([&](const Context& context) {
      const KeyCounts counts(context, {keys.data(), std::ssize(keys)}, range);
      EXPECT_EQ(Numbers(counts.counts(), counts.counts() + range), expected) << range;
    });
  }
}

TEST(ReduceSegments, GivesASegmentTheSameBitsWhereverItLies) {
  constexpr int64_t kWidth = 37;
  constexpr int64_t kLength = 5 * kSegmentChunk + 3;
  std::vector<float> table(kLength * kWidth);
  for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<float>(random_unit(3, i));
  const Rows source = {table.data(), DType::kFloat32, kLength, kWidth, kWidth};

  std::vector<float> first;
  under_all_conditions([&](const Context& context) {
    for (const int64_t before : {int64_t{0}, int64_t{1}, kSegmentChunk + 1, 9 * kSegmentChunk}) {
      Numbers rows(before);
      for (int64_t row = 0; row < kLength; ++row) rows.push_back(row);
      const Numbers offsets = {0, before, before + kLength};
      std::vector<float> out(2 * kWidth);
      reduce_segments(context, source, {.count = 2, .offsets = offsets.data(), .rows = rows.data()},
                      {}, {out.data(), DType::kFloat32, 2, kWidth, kWidth});
      const std::vector<float> sum(out.begin() + kWidth, out.end());
      if (first.empty()) first = sum;
      ASSERT_EQ(sum, first);
    }
  });
  EXPECT_NEAR(first[0], kLength / 2.0, kLength / 20.0);
}

// Every number of vectors in a block, and every number of wide rows that are added in one loop or in
// several.
template <class T>
void check_sums_of_few_rows(int64_t width, SegmentOp op) {
  constexpr int64_t kSegments = 19;
  Numbers rows;
  Numbers offsets = {0};
  for (int64_t length = 0; length < kSegments; ++length) {
    for (int64_t i = 0; i < length; ++i) rows.push_back(length % 5 == 2 && i == 1 ? -1 : i);
    offsets.push_back(std::ssize(rows));
  }
  const auto element = [](int64_t row, int64_t column) { return (row + column) % 13; };
  std::vector<T> table(kSegments * width);
  for (int64_t i = 0; i < std::ssize(table); ++i)
    table[i] = convert<T>(element(i / width, i % width));
  under_all_conditions([&](const Context& context) {
    std::vector<T> out(kSegments * width);
    reduce_segments(context, {table.data(), kDTypeOf<T>, kSegments, width, width},
                    {.count = kSegments, .offsets = offsets.data(), .rows = rows.data()},
                    {.op = op}, {out.data(), kDTypeOf<T>, kSegments, width, width});
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      int64_t sum = 0;
      int64_t kept = 0;
      for (int64_t j = offsets[i / width]; j < offsets[i / width + 1]; ++j) {
        sum += rows[j] < 0 ? 0 : element(rows[j], i % width);
        kept += rows[j] < 0 ? 0 : 1;
      }
      const auto divisor = static_cast<Widened<T>>(op == SegmentOp::kMean && kept > 0 ? kept : 1);
      ASSERT_EQ(convert<double>(out[i]),
                convert<double>(convert<T>(static_cast<Widened<T>>(sum) / divisor)))
          << "element " << i << " of width " << width;
    }
  });
}

TEST(ReduceSegments, SumsFewRowsOfAnyWidth) {
  for (const int64_t width : {12, 16,  17,  32,  33,  50,  64,  70,  79,  85,  90,
                              99, 110, 115, 128, 131, 170, 256, 260, 530, 4121}) {
    for (const SegmentOp op : {SegmentOp::kSum, SegmentOp::kMean}) {
      check_sums_of_few_rows<float>(width, op);
      check_sums_of_few_rows<BFloat16>(width, op);
      check_sums_of_few_rows<Float16>(width, op);
      check_sums_of_few_rows<double>(width, op);
    }
  }
}

TEST(ResultWriter, StreamsPiecesOfAnySizeToAnyAddress) {
  constexpr int64_t kSize = 40000;
  std::vector<uint8_t> source(kSize);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<uint8_t>(1 + i % 251);
  under_all_conditions([&](const Context& /*context*/) {
    for (int64_t start = 0; start < 70; ++start) {
      for (const int64_t most : {3, 100, 1500, 8192}) {
        const int64_t size = start % 3 == 0 ? 2 * start : kSize - start;
        std::vector<uint8_t> actual(kSize + kCacheLine);
        std::vector<uint8_t> expected = actual;
        std::copy_n(source.data(), size, &expected[start]);
        {
          ResultWriter writer(&actual[start], true);
          for (int64_t done = 0, turn = start; done < size; ++turn) {
            const int64_t bytes = std::min(most - turn * turn % most, size - done);
            if (turn % 3 == 0) {
              writer.copy(&source[done], bytes);
            } else {
              std::memcpy(writer.next(bytes), &source[done], bytes);
            }
            done += bytes;
          }
        }
        ASSERT_EQ(actual, expected) << start << ", " << most;
      }
    }
  });
}

// Outputs this large are written past the caches.
TEST(GatherRows, StreamsLargeOutputs) {
  for (const int64_t width : {256, 515, 2051}) {
    std::vector<uint8_t> table(3 * width);
    for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<uint8_t>(1 + i % 251);
    const Numbers ids = draw_keys((33 << 20) / width, 2);
    const int64_t count = std::ssize(ids);
    std::vector<uint8_t> expected(count * width);
    for (int64_t i = 0; i < count; ++i) {
      if (ids[i] >= 0) std::copy_n(&table[ids[i] * width], width, &expected[i * width]);
    }
    under_all_conditions([&](const Context& context) {
      const Tensor out = Tensor::empty({count, width}, DType::kUInt8);
      uint8_t* bytes = out.mutable_data<uint8_t>();
      std::fill_n(bytes, out.size(), 0xff);
      const MutableRows rows = rows_of(out.mutable_view());
      gather_rows(context, {table.data(), DType::kUInt8, 3, width, width}, {ids.data(), count},
                  rows);
      ASSERT_EQ(std::memcmp(bytes, expected.data(), expected.size()), 0);

      const Numbers kept = {0, 2, 3, count / 3, count - 2};
      zero_other_rows(context, kept.data(), std::ssize(kept), rows);
      std::vector<uint8_t> left(expected.size());
      for (const int64_t i : kept) std::copy_n(&expected[i * width], width, &left[i * width]);
      ASSERT_EQ(std::memcmp(bytes, left.data(), left.size()), 0);
    });
  }
}

template <class Half>
void check_conversions() {
  std::vector<Half> halves(1 << 16);
  std::vector<float> floats;
  for (uint32_t i = 0; i < halves.size(); ++i) {
    halves[i].bits = static_cast<uint16_t>(i);
    // Every tie of either format, and its two neighbours.
    for (uint32_t low = 0; low < 0x10000; low += 0x1000) {
      for (const int step : {-1, 0, 1}) floats.push_back(bit_cast<float>((i << 16 | low) + step));
    }
  }
  under_all_conditions([&](const Context& /*context*/) {
    std::vector<float> wide(halves.size());
    convert_run(halves.data(), kDTypeOf<Half>, wide.data(), DType::kFloat32, std::ssize(halves));
    for (size_t i = 0; i < halves.size(); ++i) {
      const float expected = halves[i];
      ASSERT_TRUE(std::isnan(expected)
                      ? std::isnan(wide[i])
                      : bit_cast<uint32_t>(wide[i]) == bit_cast<uint32_t>(expected))
          << "bits " << i;
    }
    std::vector<Half> narrow(floats.size());
    convert_run(floats.data(), DType::kFloat32, narrow.data(), kDTypeOf<Half>, std::ssize(floats));
    for (size_t i = 0; i < floats.size(); ++i) {
      ASSERT_EQ(narrow[i].bits, Half(floats[i]).bits) << floats[i];
    }
  });
}

// These products include ties, overflows, and a NaN that rounding would carry out of.
template <class Half>
void check_rounded_products() {
  constexpr int64_t kCount = 1 << 16;
  const std::vector<float> weights = {1.5, 1 + 0x1p-8, 1 + 0x1p-11, 0.3F, bit_cast<float>(~0U)};
  const Numbers slots = {0, 1, 2, 3, 4};
  std::vector<Half> halves(kCount);
  for (int64_t i = 0; i < kCount; ++i) halves[i].bits = static_cast<uint16_t>(i);
  under_all_conditions([&](const Context& context) {
    std::vector<Half> products(slots.size() * kCount);
    ASSERT_TRUE(spread_rows(context, {halves.data(), kDTypeOf<Half>, 1, kCount, kCount},
                            slots.data(), std::ssize(slots), weights.data(),
                            {products.data(), kDTypeOf<Half>, std::ssize(slots), kCount, kCount}));
    for (int64_t i = 0; i < std::ssize(products); ++i) {
      const float exact = float{halves[i % kCount]} * weights[i / kCount];
      ASSERT_TRUE(std::isnan(exact) ? std::isnan(float{products[i]})
                                    : products[i].bits == Half(exact).bits)
          << exact;
    }
  });
}

TEST(Vectors, RoundPairsOfFloat16AsScalarsDo) { check_rounded_products<Float16>(); }
TEST(Vectors, RoundPairsOfBFloat16AsScalarsDo) { check_rounded_products<BFloat16>(); }
TEST(Vectors, ConvertFloat16AsScalarsDo) { check_conversions<Float16>(); }
TEST(Vectors, ConvertBFloat16AsScalarsDo) { check_conversions<BFloat16>(); }

}  // namespace
}  // namespace oploom::kernels
