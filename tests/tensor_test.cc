// What holds for tensors and for every op: layouts, errors, `out`, and sharing through DLPack.
#include <dlpack/dlpack.h>

#include <array>
#include <cstring>

#include "oploom/runtime/cpu.h"
#include "oploom/runtime/matrix_copy.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/conditions.h"
#include "tests/support.h"

namespace oploom {
namespace {

Tensor counting(const Dims& shape, DType dtype = DType::kFloat32) {
  return testing::generate(shape, dtype, [](int64_t i) { return static_cast<double>(i % 101); });
}

// The op tests rearrange their inputs with these copies, so here they meet plain indexing.
TEST(Tensor, CopiesBetweenAnyStrides) {
  testing::Rng rng(0);
  for (int round = 0; round < 300; ++round) {
    Dims shape;
    for (int rank = rng.below(5); rank > 0; --rank) shape.push_back(rng.pick({0, 1, 2, 3, 5, 7}));
    if (round % 10 == 0) shape = {rng.pick({3, 517}), 301};
    if (round % 10 == 5) shape = {rng.pick({2, 19}), 1501, rng.pick({3, 18})};
    const DType dtype = rng.pick({DType::kInt8, DType::kInt16, DType::kFloat32, DType::kInt64});
    const Tensor from = testing::restrided(counting(shape, dtype), rng);
    const Tensor to = testing::Strided(shape, dtype, Device::cpu(), rng).tensor;
    to.copy_from(from);
    visit_dtype(dtype, [&]<class T>(T) {
      const View<const T> view = to.view().as<const T>();
      for (int64_t i = 0; i < view.size(); ++i) ASSERT_EQ(convert<int>(view.at(i)), i % 101);
    });
  }
}

// Few interleaved lines, lines that collide in the cache, short axes that are joined, and steps.
void check_transpositions() {
  std::vector<Dims> shapes = {{300, 512},   {512, 270},   {700, 41, 3},
                              {10, 333, 2}, {2, 311, 55}, {3, 2, 70, 2, 5},
                              {3, 90, 2},   {1024, 37},   {33, 1024}};
  for (int64_t ways = 2; ways <= 9; ++ways) shapes.insert(shapes.end(), {{ways, 75}, {75, ways}});
  for (const Dims& shape : shapes) {
    Dims strides = shape;
    for (int axis = 0; axis < shape.size(); ++axis) strides[axis] = shape.product(0, axis);
    for (const DType dtype : {DType::kInt8, DType::kInt16, DType::kFloat32, DType::kInt64}) {
      const Tensor all = counting({shape.product()}, dtype);
      const int64_t step = shape[0];
      Dims backwards = strides;
      backwards[0] = -1;
      Dims halved = shape;
      Dims stepped = strides;
      halved[0] /= 2;
      stepped[0] = 2;
      for (const Tensor& from :
           {all.as_strided(shape, strides), all.as_strided(shape, backwards, step - 1),
            all.as_strided(halved, stepped),
            all.as_strided({all.size() / step}, {step}, step - 1)}) {
        const Tensor copy = from.contiguous();
        visit_dtype(dtype, [&]<class T>(T) {
          const View<const T> view = from.view().as<const T>();
          for (int64_t i = 0; i < view.size(); ++i) {
            ASSERT_EQ(convert<int>(copy.data<T>()[i]), convert<int>(view.at(i)))
                << concat(shape, " of ", dtype);
          }
        });
      }
    }
  }
}

// Straight through copy_matrix, as kernels stage their tiles.
void check_stepped_transpositions() {
  for (const DType dtype : {DType::kInt8, DType::kInt16, DType::kFloat32, DType::kInt64}) {
    for (const auto& [rows, columns, step, gap] : {std::array<int64_t, 4>{5, 700, 2, 0},
                                                   {70, 150, 3, 1},
                                                   {2500, 5, 4, 0},
                                                   {600, 33, 2, 7}}) {
      const int64_t pitch = rows * step + gap;
      const Tensor from = counting({columns * pitch}, dtype);
      const Tensor to = zeros({rows, columns}, dtype);
      visit_dtype(dtype, [&, rows = rows, columns = columns, step = step]<class T>(T) {
        copy_matrix(from.data<T>(), {step, pitch}, to.mutable_data<T>(), {columns, 1}, rows,
                    columns, sizeof(T));
        for (int64_t i = 0; i < to.size(); ++i)
          ASSERT_EQ(convert<int>(to.data<T>()[i]),
                    (i / columns * step + i % columns * pitch) % 101);
      });
    }
  }
}

TEST(Tensor, CopiesEveryKindOfTransposition) {
  for (const std::string_view instruction_set : instruction_sets()) {
    SCOPED_TRACE(instruction_set);
    const testing::CpuScope scope(instruction_set, 3);
    check_transpositions();
    check_stepped_transpositions();
  }
}

template <class... Args>
constexpr bool kJoinsAsText = requires(Args... args) { oploom::concat(args...); };

TEST(Tensor, LeavesTheNameConcatToAUsersOp) {
  EXPECT_FALSE((kJoinsAsText<Tensor, Tensor, int>));
  EXPECT_TRUE((kJoinsAsText<Tensor, const char*, int>));
}

TEST(Tensor, RefusesWrongReads) {
  const Tensor x = counting({2});
  EXPECT_THROW(x.data<double>(), TypeError);
  EXPECT_THROW(x.item<float>(), ValueError);
  EXPECT_THROW(tensor<float>({1, 2, 3}, {2, 2}), ValueError);
  EXPECT_THROW(Tensor().shape(), TypeError);
}

TEST(Tensor, SelectedRowsChecksItsRows) {
  const Tensor value = counting({2, 1});
  EXPECT_ELEMENTS(SelectedRows(tensor<int32_t>({2, 0}), add(value, 5), 3).to_dense(), 6, 0, 5);
  EXPECT_RAISES(SelectedRows(tensor<int64_t>({1, 1}), value, 3), ValueError, "distinct");
  EXPECT_THROW(SelectedRows(tensor<int64_t>({0, 3}), value, 3), IndexError);
  EXPECT_THROW(SelectedRows(tensor<int64_t>({0}), value, 3), ValueError);
  EXPECT_RAISES(relu(SelectedRows(tensor<int64_t>({0, 1}), value, 3)), TypeError, "dense");
}

TEST(EveryOp, TakesRanksFromZeroToEight) {
  EXPECT_ELEMENTS(top_k(full({}, 4), 1, -1).values, 4);
  EXPECT_ELEMENTS(cumsum(full({}, 4), 0), 4);
  const Tensor deep = counting({1, 1, 2, 1, 1, 1, 1, 2});
  EXPECT_ELEMENTS(cumsum(deep, 2), 0, 1, 2, 4);
  EXPECT_THROW(expand_dims(deep, 0), ValueError);
}

TEST(EveryOp, NamesTheOpTheArgumentAndItsValue) {
  const Tensor x = counting({2, 4});
  EXPECT_RAISES(top_k(x, 9), ValueError,
                "top_k: requires 0 <= k <= x.shape[axis], but k = 9 and x.shape[1] = 4 "
                "(x: float32[2, 4])");
  EXPECT_RAISES(top_k(x, 1, 2), ValueError, "top_k: axis must be from -2 to 1, but is 2");
  EXPECT_RAISES(add(x, cast(x, DType::kFloat64)), TypeError, "x is float32 but y is float64");
  EXPECT_RAISES(embedding(x, x), TypeError, "embedding: unsupported dtype float32 for ids");
  EXPECT_RAISES(embedding(tensor<int64_t>({0, 2}), x), IndexError,
                "embedding: ids[1] = 2 is out of range for size 2");
  EXPECT_ELEMENTS(embedding(tensor<int64_t>({1}), x), 4, 5, 6, 7);
}

TEST(EveryOp, RefusesAResultTooLargeToAllocate) {
  EXPECT_THROW(zeros({int64_t{1} << 50}), MemoryError);
  EXPECT_THROW(zeros({int64_t{1} << 40, int64_t{1} << 40}), MemoryError);
}

TEST(EveryOp, LeavesTheGapsOfAStridedOutAlone) {
  const Tensor buffer = full({10}, -1);
  const Tensor every_fifth = slice(buffer, 0, 0, std::nullopt, 5);
  const TopKResult result = top_k_out(every_fifth, zeros({2}, DType::kInt64), counting({4}), 2);
  EXPECT_TRUE(result.values.is(every_fifth));
  EXPECT_ELEMENTS(buffer, 3, -1, -1, -1, -1, 2, -1, -1, -1, -1);
}

TEST(EveryOp, ReadsAnInputAsItWasBeforeAnOverlappingWrite) {
  const Tensor x = counting({4});
  cumsum_out(slice(x, 0, std::nullopt, std::nullopt, -1), x);
  EXPECT_ELEMENTS(x, 6, 3, 1, 0);
  put_along_axis_(x, tensor<int64_t>({1, 2, 3, 0}), x, 0);
  EXPECT_ELEMENTS(x, 0, 6, 3, 1);
}

TEST(EveryOp, WritesNothingWhenItFails) {
  const Tensor row = counting({1, 4});
  const Tensor stretched = row.as_strided({3, 4}, {0, 1});
  const Tensor index = tensor<int64_t>({0}, {1, 1});
  EXPECT_RAISES(put_along_axis_(stretched, index, 9, 0), ValueError, "overlaps itself");
  EXPECT_THROW(put_along_axis_(row, tensor<int64_t>({1, 4}, {1, 2}), 9, 1), IndexError);
  const Tensor read_only = from_dlpack(to_dlpack(row, /*read_only=*/true));
  EXPECT_RAISES(relu_out(read_only, full({1, 4}, 9)), ValueError, "read-only");
  const Tensor both = zeros({1}, DType::kInt64);
  EXPECT_RAISES(top_k_out(both, both, tensor<int64_t>({5}), 1), ValueError, "overlaps");
  EXPECT_ELEMENTS(row, 0, 1, 2, 3);
  EXPECT_ELEMENTS(both, 0);
}

TEST(DLPack, SharesEveryDTypeAndLayoutBothWays) {
  testing::Rng rng(0);
  for (int dtype = 0; dtype < kNumDTypes; ++dtype) {
    const Tensor x = testing::restrided(counting({3, 4}, static_cast<DType>(dtype)), rng);
    for (const Tensor& y : {from_dlpack(to_dlpack(x)), from_dlpack(to_unversioned_dlpack(x))}) {
      EXPECT_EQ(y.view().data, x.view().data);
      testing::expect_same_bits("y", y, x);
    }
  }
}

TEST(DLPack, ALoanOutlivesItsTensor) {
  CountingAllocator memory;
  DLManagedTensorVersioned* loan = to_dlpack(tensor<int16_t>({5, 6}));
  EXPECT_EQ(loan->version.major, DLPACK_MAJOR_VERSION);
  EXPECT_EQ(loan->dl_tensor.dtype.code, kDLInt);
  EXPECT_EQ(loan->dl_tensor.dtype.bits, 16);
  EXPECT_EQ(static_cast<int16_t*>(loan->dl_tensor.data)[1], 6);
  EXPECT_GT(memory.live_bytes, 0);
  loan->deleter(loan);
  EXPECT_EQ(memory.live_bytes, 0);
}

TEST(DLPack, AnEmptyTensorHasNoData) {
  DLManagedTensorVersioned* loan = to_dlpack(zeros({2, 0}));
  EXPECT_EQ(loan->dl_tensor.data, nullptr);
  EXPECT_EQ(cumsum(from_dlpack(loan), 0).shape(), (Dims{2, 0}));
}

TEST(DLPack, TakesAScalarWithNoShapeStridesOrDeleter) {
  float value = 3;
  DLManagedTensor managed = {};
  managed.dl_tensor = {&value, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0};
  EXPECT_EQ(from_dlpack(&managed).item<float>(), 3);
}

TEST(DLPack, TellsOnlyNewConsumersOfAReadOnlyTensor) {
  DLManagedTensorVersioned* loan = to_dlpack(zeros({1}), /*read_only=*/true);
  EXPECT_EQ(loan->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_RAISES(to_unversioned_dlpack(from_dlpack(loan)), ValueError, "read-only");
}

// Another library's array of two floats, without strides.
struct Foreign {
  explicit Foreign(uint64_t byte_offset) {
    const float values[] = {1.5, -2};
    std::memcpy(bytes + byte_offset, values, sizeof(values));
    managed.version = {DLPACK_MAJOR_VERSION, 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++static_cast<Foreign*>(self->manager_ctx)->deletions;
    };
    managed.dl_tensor = {bytes, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, nullptr, byte_offset};
  }

  alignas(8) char bytes[16] = {};
  int64_t length = 2;
  int deletions = 0;
  DLManagedTensorVersioned managed = {};
};

TEST(DLPack, HonoursTheByteOffsetAndDeletesOnceAtTheEnd) {
  Foreign array(4);
  array.managed.version.minor = DLPACK_MINOR_VERSION + 1;
  {
    const Tensor view = slice(from_dlpack(&array.managed), 0, 1);
    EXPECT_ELEMENTS(view, -2);
    EXPECT_EQ(array.deletions, 0);
  }
  EXPECT_EQ(array.deletions, 1);
}

TEST(DLPack, CopiesMisalignedElementsAndRefusesToWriteThem) {
  Foreign array(1);
  const Tensor x = from_dlpack(&array.managed);
  EXPECT_ELEMENTS(relu(x), 1.5, 0);
  EXPECT_RAISES(relu_out(x, x), ValueError, "read-only");
}

TEST(DLPack, DeletesWhatItRefuses) {
  Foreign newer(0);
  ++newer.managed.version.major;
  EXPECT_RAISES(from_dlpack(&newer.managed), ValueError, "version");
  Foreign complex(0);
  complex.managed.dl_tensor.dtype = {kDLComplex, 64, 1};
  EXPECT_RAISES(from_dlpack(&complex.managed), TypeError, "complex64");
  Foreign elsewhere(0);
  elsewhere.managed.dl_tensor.device = {kDLVulkan, 0};
  EXPECT_RAISES(from_dlpack(&elsewhere.managed), ValueError, "device");
  Foreign vectors(0);
  vectors.managed.dl_tensor.dtype.lanes = 4;
  EXPECT_RAISES(from_dlpack(&vectors.managed), TypeError, "4 lanes");
  Foreign unallocated(0);
  unallocated.managed.dl_tensor.data = nullptr;
  EXPECT_RAISES(from_dlpack(&unallocated.managed), ValueError, "no memory");
  for (const Foreign* array : {&newer, &complex, &elsewhere, &vectors, &unallocated}) {
    EXPECT_EQ(array->deletions, 1);
  }
}

}  // namespace
}  // namespace oploom
