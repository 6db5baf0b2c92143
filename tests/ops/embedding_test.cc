// An embedding's gradient at the sizes where a kernel could stall, or forget the padding.
#include <gmock/gmock.h>

#include <optional>
#include <vector>

#include "oploom/oploom.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/op_test.h"
#include "oploom/testing/rng.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Of a table of one column, whose rows `count` ids name in turn.
Tensor gradient(int64_t height, int64_t count, const Tensor& upstream,
                std::optional<int64_t> padding, bool sparse) {
  const Tensor ids =
      generate({count}, DType::kInt64, [&](int64_t i) { return static_cast<double>(i % height); });
  const Tensor table = zeros({height, 1}, upstream.dtype()).set_requires_grad(true);
  embedding(ids, table, padding, sparse)
      .backward(upstream.rank() == 0 ? upstream.as_strided({count, 1}, {0, 0}) : upstream);
  return table.grad();
}

TEST(EmbeddingGradient, DoesNotStallInFloat16) {
  for (const bool sparse : {false, true}) {
    const Tensor upstream = full({}, 0.01, DType::kFloat16);
    EXPECT_THAT(to_doubles(gradient(8, 100'000, upstream, std::nullopt, sparse)), Each(125));
  }
}

TEST(EmbeddingGradient, LeavesThePaddingOutAtAnySize) {
  for (const int64_t count : {2, 768, 769, 20'000}) {
    const Tensor rows = gradient(2, count, full({}, 1), 0, /*sparse=*/true);
    EXPECT_THAT(to_doubles(SelectedRows(rows).rows()), ElementsAre(1));
    for (const Tensor& table : {rows, gradient(2, count, full({}, 1), 0, /*sparse=*/false)}) {
      EXPECT_THAT(to_doubles(table), ElementsAre(0, count / 2));
    }
  }
}

TEST(EmbeddingGradient, OfASmallTableOfNarrowRowsIsTheReferences) {
  Rng rng(0);
  for (const int64_t width : {0, 1, 2, 3, 4, 8, 13, 16, 23, 31}) {
    for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
      for (const int64_t count : {3001, 17'001}) {
        // Half of the ids crowd into three rows.
        const Tensor ids = generate({count}, DType::kInt32,
                                    [&](int64_t i) { return rng.below(i % 2 == 0 ? 3 : 90); });
        const Tensor upstream =
            generate({count, width}, dtype, [&](int64_t) { return rng.below(9); });
        OpTest::check_output(
            "embedding_dense_grad",
            {{"ids", ids}, {"y_grad", upstream}, {"height", 91}, {"padding_idx", 1}}, {});
      }
    }
  }
}

TEST(EmbeddingGradient, OfNarrowRowsIsTheReferencesAtEveryWidth) {
  Rng rng(0);
  const Tensor ids = generate({600}, DType::kInt64, [&](int64_t) { return rng.below(2); });
  for (int64_t width = 1; width <= 65; ++width) {
    for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
      const Tensor upstream = generate({600, width}, dtype, [&](int64_t) { return rng.below(4); });
      // With many ids a row, and with few.
      for (const int64_t height : {2, 100}) {
        OpTest::check_output("embedding_dense_grad",
                             {{"ids", ids}, {"y_grad", upstream}, {"height", height}}, {});
      }
    }
  }
}

TEST(EmbeddingGradient, OfATallTableOfNarrowRowsIsTheReferences) {
  Rng rng(0);
  // A third of the ids crowd into the first and the last row.
  const Tensor ids = generate({30'001}, DType::kInt64, [&](int64_t i) {
    return i % 3 == 0 ? i % 2 * 70'000 : rng.below(70'001);
  });
  for (const DType dtype : {DType::kFloat16, DType::kFloat32}) {
    const Tensor upstream = generate({30'001, 5}, dtype, [&](int64_t) { return rng.below(9); });
    OpTest::check_output("embedding_dense_grad",
                         {{"ids", ids}, {"y_grad", upstream}, {"height", 70'001}}, {});
  }
}

TEST(EmbeddingGradient, OfAFewThousandIdsHasTheSameBitsDenseOrSparse) {
  Rng rng(0);
  const Tensor upstream =
      generate({4000, 1}, DType::kFloat32, [&](int64_t) { return rng.normal(); });
  expect_same_bits(
      "table", gradient(3, 4000, upstream, std::nullopt, /*sparse=*/false),
      SelectedRows(gradient(3, 4000, upstream, std::nullopt, /*sparse=*/true)).to_dense());
}

TEST(EmbeddingGradient, HasNoRowsIfEveryIdIsThePadding) {
  const SelectedRows rows(gradient(1, 2, full({}, 1), 0, /*sparse=*/true));
  EXPECT_THAT(to_doubles(rows.rows()), IsEmpty());
  EXPECT_THAT(to_doubles(rows.to_dense()), ElementsAre(0));
}

}  // namespace
}  // namespace oploom::testing
