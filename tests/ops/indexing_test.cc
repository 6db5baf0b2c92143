// The sizes at which the kernels that put, take and route change their strategy.
#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "oploom/oploom.h"
#include "oploom/testing/op_test.h"
#include "oploom/testing/rng.h"
#include "oploom/testing/tensors.h"

namespace oploom {
namespace {

using Indexing = testing::OpTest;

// Whole numbers in [low, high), so that sums are exact in any order.
Tensor whole_numbers(const Dims& shape, int64_t low, int64_t high, DType dtype) {
  std::mt19937_64 engine(shape.product() + high);
  std::vector<int64_t> values(shape.product());
  for (int64_t& value : values) value = low + static_cast<int64_t>(engine() % (high - low));
  return cast(tensor(values, shape), dtype);
}

// Puts with each kind of accumulator.
void check_puts(const Dims& shape, int axis, const Tensor& indices) {
  Dims value_shape = shape;
  value_shape[axis] = indices.shape()[axis];
  struct Variant {
    const char* reduce;
    DType dtype;
    bool include_self;
  };
  for (const auto& [reduce, dtype, include_self] :
       {Variant{"assign", DType::kInt16, true}, Variant{"add", DType::kFloat32, true},
        Variant{"add", DType::kBFloat16, false}, Variant{"mean", DType::kInt8, true},
        Variant{"amax", DType::kFloat64, false}, Variant{"amin", DType::kFloat16, true}}) {
    SCOPED_TRACE(concat(reduce, " of ", dtype));
    Indexing::check_output("put_along_axis",
                           {{"arr", whole_numbers(shape, 1, 9, dtype)},
                            {"indices", indices},
                            {"values", whole_numbers(value_shape, 1, 20, dtype)},
                            {"axis", axis},
                            {"reduce", reduce},
                            {"include_self", include_self}},
                           {});
  }
}

void check_puts(const Dims& shape, int axis, const Dims& index_shape) {
  check_puts(shape, axis, whole_numbers(index_shape, -shape[axis], shape[axis], DType::kInt64));
}

TEST_F(Indexing, PutsLongLinesInChunks) { check_puts({2, 900, 2}, 1, {2, 17000, 2}); }
TEST_F(Indexing, PutsStripsOfColumns) { check_puts({30, 1100}, 0, {10, 1100}); }
TEST_F(Indexing, PutsBlocksOfColumns) { check_puts({2, 160, 1280}, 1, {2, 80, 1280}); }
TEST_F(Indexing, PutsFewValuesInBands) { check_puts({50, 3000}, 1, {50, 3}); }
TEST_F(Indexing, PutsBatchesOfWideRows) { check_puts({2, 30, 1030}, 1, {2, 25, 1}); }
TEST_F(Indexing, PutsRowsThatGetFewValuesOrMany) {
  for (const int64_t count : {7, 200, 420}) check_puts({60, 133}, 0, {count, 1});
}
TEST_F(Indexing, PutsAboutOneRowOfValuesARow) {
  for (const int64_t width : {5, 17, 70}) check_puts({2, 150, width}, 1, {2, 500 - 5 * width, 1});
}
TEST_F(Indexing, PutsFewVeryWideRows) { check_puts({4, 20001}, 0, {5, 1}); }
TEST_F(Indexing, PutsManyRowsIntoFew) { check_puts({3, 40}, 0, {2000, 1}); }

TEST_F(Indexing, PutsTheSameValuesIntoManyLinesOrRows) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    for (const int axis : {0, 1}) {
      const Dims shape = {3001, 11};
      const Dims index_shape = axis == 0 ? Dims{1500, 1} : Dims{1, 3};
      for (const Dims& value_shape : {Dims{1, 1}, Dims{1, axis == 0 ? 11 : 3}}) {
        check_output(
            "put_along_axis",
            {{"arr", whole_numbers(shape, 1, 9, dtype)},
             {"indices", whole_numbers(index_shape, -shape[axis], shape[axis], DType::kInt64)},
             {"values", whole_numbers(value_shape, 1, 20, dtype)},
             {"axis", axis},
             {"reduce", "add"}},
            {});
      }
    }
  }
}

// Only some of the cells are hit, and NaNs of several kinds are among both them and the values.
TEST_F(Indexing, KeepsTheSameNaNsInExtremesOnAnyThreads) {
  testing::Rng rng(2);
  const auto element = [&](int64_t) {
    return rng.chance(0.01) ? bit_cast<double>(rng.pick({0x7ffaULL, 0xfffcULL}) << 48)
                            : rng.normal();
  };
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    for (const char* reduce : {"amax", "amin"}) {
      for (const int64_t cells : {300, 20'000}) {
        check_output("put_along_axis",
                     {{"arr", testing::generate({cells}, dtype, element)},
                      {"indices", whole_numbers({40'000}, 0, 290, DType::kInt64)},
                      {"values", testing::generate({40'000}, dtype, element)},
                      {"axis", 0},
                      {"reduce", reduce}},
                     {});
      }
    }
  }
}

TEST_F(Indexing, PutsRunsThatHitOneCell) {
  const Tensor indices = sort(whole_numbers({30, 170}, 0, 3, DType::kInt64)).values;
  for (const char* reduce : {"add", "amin", "amax", "mean"}) {
    for (const DType dtype : {DType::kFloat32, DType::kInt64}) {
      check_output("put_along_axis",
                   {{"arr", whole_numbers({30, 5}, -9, 9, dtype)},
                    {"indices", indices},
                    {"values", whole_numbers({30, 170}, -999, 999, dtype)},
                    {"axis", 1},
                    {"reduce", reduce}},
                   {});
    }
  }
}

TEST_F(Indexing, PutsByIndicesThatMostlyAscend) {
  for (const Dims& shape : {Dims{50000}, Dims{17000, 3}}) {
    const Tensor sorted = sort(whole_numbers(shape, 0, shape[0] - 999, DType::kInt64), 0).values;
    const Tensor shaken = add(sorted, whole_numbers(shape, 0, 999, DType::kInt64));
    for (const Tensor& indices : {sorted, shaken, sub(sorted, 5)}) check_puts(shape, 0, indices);
  }
}

TEST_F(Indexing, PutsALongLineIntoASmallPartOfTheResult) {
  for (const bool include_self : {false, true}) {
    check_output("put_along_axis",
                 {{"arr", whole_numbers({20000, 2}, 1, 9, DType::kFloat32)},
                  {"indices", whole_numbers({9000, 2}, 700, 800, DType::kInt32)},
                  {"values", whole_numbers({9000, 2}, 1, 20, DType::kFloat32)},
                  {"axis", 0},
                  {"reduce", "mean"},
                  {"include_self", include_self}},
                 {});
  }
}

// Takes elements of every size, with and without negative indices.
void check_takes(const Dims& shape, int axis, const Dims& index_shape, bool broadcast = true) {
  for (const DType dtype : {DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kInt64}) {
    for (const int64_t lowest : {int64_t{0}, -shape[axis]}) {
      const DType index_dtype =
          (lowest < 0) == (size_of(dtype) < 4) ? DType::kInt32 : DType::kInt64;
      Indexing::check_output(
          "take_along_axis",
          {{"arr", whole_numbers(shape, 0, 1000000, dtype)},
           {"indices", whole_numbers(index_shape, lowest, shape[axis], index_dtype)},
           {"axis", axis},
           {"broadcast", broadcast}},
          {});
    }
  }
}

TEST_F(Indexing, TakesStripsOfColumns) { check_takes({2, 70, 330}, 1, {2, 23, 301}, false); }
TEST_F(Indexing, TakesPackedStripsOfColumns) { check_takes({140, 512}, 0, {71, 512}); }
TEST_F(Indexing, TakesPackedStripsOfALargeTable) { check_takes({900, 1210}, 0, {451, 1210}); }

TEST_F(Indexing, TakesShortRuns) {
  for (const int64_t size : {4, 7, 10, 13}) {
    check_takes({701, 70}, 1, {701, size});
    check_takes({3, 70, size}, 1, {3, 401, size});
  }
  check_takes({20001, 5}, 0, {3001, 5});
}

TEST_F(Indexing, TakesOneSlice) {
  for (const int axis : {0, 1, 2}) check_takes({50, 3, 7}, axis, {1, 1, 1});
}

TEST_F(Indexing, TakesStripsOfTransposedColumns) {
  for (const int64_t length : {5, 170}) {
    check_output("take_along_axis",
                 {{"arr", transpose(whole_numbers({333, length}, 0, 1000000, DType::kFloat32))},
                  {"indices", whole_numbers({90, 333}, 0, length, DType::kInt64)},
                  {"axis", 0}},
                 {});
  }
}

TEST_F(Indexing, TakesRowsOfSeveralTables) {
  for (const auto& [tables, count, width] :
       {std::array{3, 9001, 2}, {301, 47, 3}, {5, 1100, 9}, {999, 5, 2}, {2, 3, 9}}) {
    check_takes({tables, 300, width}, 1, {1, count, 1});
    check_takes({tables, 300, width}, 1, {tables, count, 1});
  }
}

TEST_F(Indexing, TakesNarrowRows) { check_takes({300, 3}, 0, {9001, 1}); }
TEST_F(Indexing, TakesFromASmallTableByShuffles) { check_takes({21}, 0, {40001}); }
TEST_F(Indexing, TakesFromFewRowsByShuffles) { check_takes({2, 3, 1111}, 1, {2, 4, 1111}); }

TEST_F(Indexing, TakesFromSmallSlabsByShuffles) {
  for (const auto& [length, count, inner] :
       {std::array{3, 1, 1}, {3, 5, 2}, {5, 2, 3}, {61, 37, 1}, {10, 9, 3}, {16, 16, 1}}) {
    check_takes({1001, length, inner}, 1, {1001, count, inner});
  }
}

TEST_F(Indexing, RefusesAnIndexWhoseLowBitsAreInRange) {
  for (const Dims& shape : {Dims{5}, Dims{5, 100}}) {
    Dims index_shape = shape;
    index_shape[0] = 9000;
    const Tensor indices = zeros(index_shape, DType::kInt64);
    indices.mutable_data<int64_t>()[8009] = (int64_t{1} << 32) + 1;
    EXPECT_THROW(take_along_axis(zeros(shape), indices, 0), IndexError);
  }
}

TEST_F(Indexing, PutsIntoLinesThatShareTheirIndices) { check_puts({77, 90}, 1, {1, 301}); }

TEST_F(Indexing, PutsNarrowRowsByRangesOfCells) {
  check_puts({70001, 3}, 0, {3001, 3});
  check_puts({70001, 2}, 0, {3001, 1});
}

TEST_F(Indexing, PutsNarrowRowsWhole) {
  for (const int64_t width : {2, 3, 4, 6, 15, 16, 31}) {
    check_puts({300, width}, 0, {1201, 1});
    check_puts({5, width}, 0, {4001, 1});
    for (const char* reduce : {"add", "amin"}) {
      check_output("put_along_axis",
                   {{"arr", whole_numbers({900, width}, -9, 9, DType::kFloat16)},
                    {"indices", whole_numbers({1201, 1}, 0, 900, DType::kInt32)},
                    {"values", whole_numbers({1201, width}, -9, 9, DType::kFloat16)},
                    {"axis", 0},
                    {"reduce", reduce}},
                   {});
    }
  }
}

TEST_F(Indexing, PutsIntoTheOnlyRowWhateverItsStride) {
  for (const int64_t stride : {0, 1, 3, 100}) {
    const Tensor row = zeros({3}).as_strided({1, 3}, {stride, 1});
    put_along_axis_(row, zeros({50, 1}, DType::kInt64), full({50, 3}, 2), 0, "add");
    EXPECT_EQ(row.to_vector<float>(), std::vector<float>(3, 100));
  }
}

TEST_F(Indexing, PutsRowsOnThreadsThatOwnSomeEach) {
  for (const int64_t width : {8, 27, 100}) {
    for (const char* reduce : {"assign", "add", "amax"}) {
      for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
        check_output("put_along_axis",
                     {{"arr", whole_numbers({3001, width}, -9, 9, dtype)},
                      {"indices", whole_numbers({8500, 1}, -3001, 3001, DType::kInt32)},
                      {"values", whole_numbers({8500, width}, -9, 9, dtype)},
                      {"axis", 0},
                      {"reduce", reduce}},
                     {});
      }
    }
  }
}

TEST_F(Indexing, RefusesANegativeIndexOnEveryPathWithoutWrap) {
  const std::pair<Dims, Dims> shapes[] = {
      {{5}, {9000}},        {{900}, {9000}},     {{200000}, {9000}},   {{90, 300}, {50, 300}},
      {{90, 40}, {300, 1}}, {{90, 5}, {900, 5}}, {{3, 300}, {50, 300}}};
  for (const auto& [shape, index_shape] : shapes) {
    const Tensor arr = zeros(shape);
    const Tensor indices = whole_numbers(index_shape, 0, shape[0], DType::kInt64);
    indices.mutable_data<int64_t>()[indices.size() - 1] = -1;
    EXPECT_THROW(take_along_axis(arr, indices, 0, true, false), IndexError);
    EXPECT_THROW(put_along_axis(arr, indices, 1, 0, "add", true, true, false), IndexError);
    EXPECT_THROW(put_along_axis_(arr, indices, 1, 0, "assign", true, true, false), IndexError);
    EXPECT_EQ(arr.to_vector<float>(), std::vector<float>(arr.size()));
  }
}

TEST_F(Indexing, PutsOneUncachedLineByRangesOfCells) {
  constexpr int64_t kLength = 6000000;
  const Tensor indices = whole_numbers({100000}, 0, kLength, DType::kInt64);
  const Tensor values = whole_numbers({100000}, 1, 1000, DType::kInt64);
  std::vector<int64_t> expected(kLength);
  for (int64_t i = 0; i < indices.size(); ++i) {
    expected[indices.data<int64_t>()[i]] = values.data<int64_t>()[i];
  }
  const int threads = get_num_threads();
  set_num_threads(3);
  const Tensor result = put_along_axis(zeros({kLength}, DType::kInt64), indices, values, 0);
  set_num_threads(threads);
  EXPECT_TRUE(result.to_vector<int64_t>() == expected);
}

TEST_F(Indexing, AddsAMillionBFloat16Updates) {
  const Tensor indices = whole_numbers({1000000}, 0, 10, DType::kInt32);
  const Tensor sums = put_along_axis(zeros({10}, DType::kBFloat16), indices, 1, 0, "add");
  const Tensor counts = cast(number_count(indices, 10), DType::kBFloat16);
  EXPECT_EQ(cast(sums, DType::kFloat32).to_vector<float>(),
            cast(counts, DType::kFloat32).to_vector<float>());
}

TEST_F(Indexing, CountsAndPlacesIdsOfAVeryWideRange) {
  constexpr int64_t kRange = 600'001;
  for (const DType dtype : {DType::kInt32, DType::kInt64}) {
    const Tensor ids = whole_numbers({50'001}, -1000, kRange, dtype);
    check_output("number_count", {{"ids", ids}, {"upper_range", kRange - 1000}}, {});
    const Tensor cum_count = cumsum(number_count(ids, kRange));
    check_output("assign_pos", {{"ids", ids}, {"cum_count", cum_count}}, {});
  }
  const Tensor ends = cumsum(number_count(tensor<int64_t>({3, 5}), kRange));
  check_raises("assign_pos", {{"ids", tensor<int64_t>({3, 4})}, {"cum_count", ends}}, "ValueError");
  check_raises("assign_pos", {{"ids", tensor<int64_t>({3, kRange})}, {"cum_count", ends}},
               "IndexError");
}

TEST_F(Indexing, SharesAFloat16MeanAmongMoreValuesThanItCanCount) {
  const Tensor values = zeros({131072}, DType::kFloat16).set_requires_grad(true);
  const Tensor arr = zeros({1}, DType::kFloat16);
  put_along_axis(arr, zeros({131072}, DType::kInt64), values, 0, "mean", false)
      .backward(full({1}, 1024, DType::kFloat16));
  EXPECT_EQ(cast(values.grad(), DType::kFloat32).to_vector<float>(),
            std::vector<float>(131072, 0x1p-7F));
}

TEST_F(Indexing, ReachesBeyond32BitOffsetsWithInt32Indices) {
  // Only the last row is ever touched.
  constexpr int32_t kRows = 65537;
  constexpr int64_t kWidth = 32768;
  const Tensor arr = Tensor::empty({kRows, kWidth}, DType::kUInt8);
  for (const Dims& shape : {Dims{1, 1}, Dims{1, kWidth}}) {
    const Tensor last = full(shape, kRows - 1, DType::kInt32);
    const Tensor row = whole_numbers({1, kWidth}, 0, 100 + shape[1] % 7, DType::kUInt8);
    put_along_axis_(arr, last, row, 0);
    const std::vector<uint8_t> expected = row.to_vector<uint8_t>();
    EXPECT_TRUE(
        std::equal(expected.begin(), expected.end(), arr.data<uint8_t>() + (kRows - 1) * kWidth));
    EXPECT_EQ(take_along_axis(arr, last, 0).to_vector<uint8_t>(), expected);
  }
}

TEST_F(Indexing, PlacesIdsIntoManyUncachedRuns) {
  const Tensor ids = whole_numbers({1'100'000}, 0, 33, DType::kInt32);
  check_output("assign_pos", {{"ids", ids}, {"cum_count", cumsum(number_count(ids, 33))}}, {});
}

TEST_F(Indexing, PlacesIdsThatAreGroupedOrAlmostSo) {
  std::vector<int64_t> ids(20000);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int64_t>(i / 700 * 2);
  const Tensor cum_count = cumsum(number_count(tensor(ids), 60));
  check_output("assign_pos", {{"ids", tensor(ids)}, {"cum_count", cum_count}}, {});
  std::swap(ids[15000], ids[19000]);
  check_output("assign_pos", {{"ids", tensor(ids)}, {"cum_count", cum_count}}, {});
  ids[15000] = ids[19000];
  EXPECT_THROW(assign_pos(tensor(ids), cum_count), ValueError);
}

TEST_F(Indexing, RoutesNoTokensAndStaysInTheGraph) {
  const Tensor x = zeros({0, 6}).set_requires_grad(true);
  const Tensor weights = zeros({0, 2}).set_requires_grad(true);
  const auto [rows, offsets, slots, counts] = moe_dispatch(x, zeros({0, 2}, DType::kInt64), 5);
  moe_combine(rows, slots, weights).backward();
  EXPECT_EQ(x.grad().shape(), x.shape());
  EXPECT_EQ(weights.grad().shape(), weights.shape());
}

TEST_F(Indexing, DispatchesMoreThan32BitsOfElements) {
  constexpr int64_t kTokens = 38000;
  constexpr int64_t kChoices = 8;
  constexpr int64_t kWidth = 7168;
  // Token `t` is the run of bytes from `t` on.
  const Tensor bytes = whole_numbers({kTokens + kWidth}, 1, 256, DType::kUInt8);
  const auto [rows, offsets, slots, counts] =
      moe_dispatch(bytes.as_strided({kTokens, kWidth}, {1, 1}),
                   whole_numbers({kTokens, kChoices}, 0, 256, DType::kInt32), 256);
  for (int64_t i = 0; i < slots.size(); ++i) {
    const uint8_t* token = bytes.data<uint8_t>() + i / kChoices;
    ASSERT_TRUE(std::equal(token, token + kWidth,
                           rows.data<uint8_t>() + slots.data<int64_t>()[i] * kWidth));
  }
}

}  // namespace
}  // namespace oploom
