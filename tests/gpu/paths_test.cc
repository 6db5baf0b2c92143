// The sizes at which the GPU kernels change path, which lie beyond the specs' draws.
#include "oploom/oploom.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/op_checks.h"
#include "oploom/testing/tensors.h"
#include "tests/gpu/fixture.h"

namespace oploom::testing {
namespace {

class GpuPaths : public GpuTest {
 protected:
  void check(std::string_view name, const std::vector<Named>& call) {
    const OpDef& op = find_op(name);
    const Args args = named_args(op, call);
    in_context([&] { return describe(op, args); },
               [&] { check_call_on(Device::cuda(), op, args, find_cases(name).tolerance, rng_); });
  }

  // Whole numbers in [low, high), so that few of them means many ties.
  Tensor numbers(const Dims& shape, DType dtype, int64_t low, int64_t high) {
    return generate(shape, dtype,
                    [&](int64_t) { return static_cast<double>(low + rng_.below(high - low)); });
  }

 private:
  Rng rng_{1};
};

TEST_F(GpuPaths, TopKInTinyRowsWarpsTilesAndBySorting) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kInt64}) {
    for (const int64_t length : {32, 33, 256, 257, 8192, 8193, 20001}) {
      for (const int64_t k : {1, 32, 33, 128, 129, 512, 513, 2048, 2049}) {
        if (k > length) continue;
        for (const int64_t spread : {2, 1000000}) {
          check("top_k", {{"x", numbers({2, length}, dtype, -spread, spread)},
                          {"k", k},
                          {"largest", k % 2 == 0}});
        }
      }
    }
  }
}

TEST_F(GpuPaths, TopKOfSortedAndConstantRowsInSeveralRounds) {
  for (const double slope : {-1, 0, 1}) {
    const auto line = [=](int64_t i) { return slope * static_cast<double>(i); };
    for (const int64_t k : {50, 2048}) {
      check("top_k", {{"x", generate({150000}, DType::kFloat32, line)}, {"k", k}});
    }
  }
}

TEST_F(GpuPaths, SampleFromAShortlistOrTheWholeRow) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    for (const int64_t size : {1024, 1025, 8193, 40000}) {
      for (const int64_t spread : {1, 8, 1000}) {
        for (const int64_t top_k : {2, 50, 700, 1025}) {
          check("sample", {{"logits", numbers({2, size}, dtype, 0, spread)},
                           {"temperature", static_cast<double>(spread)},
                           {"top_k", top_k},
                           {"top_p", 0.77},
                           {"seed", size}});
        }
      }
    }
  }
}

TEST_F(GpuPaths, SampleIsTheSameWhetherOrNotItsRowsAreAligned) {
  constexpr int64_t kSize = 16384;
  const Tensor line = numbers({2 * kSize + 1}, DType::kFloat32, 0, 9).to(Device::cuda());
  const Tensor unaligned = reshape(slice(line, 0, 1, 2 * kSize + 1), {2, kSize});
  const auto draw = [](const Tensor& logits) { return sample(logits, 1.0, 0, 0.9, 0.0, 1); };
  const auto [ids, logprobs] = draw(unaligned);
  const auto [aligned_ids, aligned_logprobs] = draw(unaligned.clone());
  expect_same_bits("ids", ids, aligned_ids);
  expect_same_bits("logprobs", logprobs, aligned_logprobs);
}

TEST_F(GpuPaths, CumsumInTeamsTilesAndChunksOfColumns) {
  constexpr int64_t kTile = 4096;
  const std::vector<Dims> shapes = {
      {300, 16, 1},       {300, 17, 1},           {9, 513, 1}, {3, kTile, 1}, {3, kTile + 1, 1},
      {2, 32 * kTile, 1}, {2, 33 * kTile + 1, 1}, {3, 64, 5},  {3, 65, 5},    {1, 70001, 2}};
  for (const Dims& shape : shapes) {
    for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kUInt8, DType::kInt32}) {
      for (const bool turned : {false, true}) {
        check("cumsum", {{"x", numbers(shape, dtype, dtype == DType::kUInt8 ? 0 : -9, 99)},
                         {"axis", 1},
                         {"exclusive", turned},
                         {"reverse", turned}});
      }
    }
  }
}

TEST_F(GpuPaths, CumsumOfARowWithThreeLevelsOfTiles) {
  check("cumsum", {{"x", numbers({1058 * 4096 + 1}, DType::kInt32, -9, 99)}});
}

TEST_F(GpuPaths, SumsInPiecesOfEverySize) {
  for (const int64_t count : {63, 64, 65, 4095, 4096, 4097, 30000}) {
    for (const int64_t height : {1, 3}) {
      const Tensor ids = numbers({count}, DType::kInt32, 0, height);
      for (const int64_t width : {3, 8}) {
        check("embedding_dense_grad", {{"ids", ids},
                                       {"y_grad", numbers({count, width}, DType::kFloat16, -2, 3)},
                                       {"height", height}});
        for (const char* reduce : {"mean", "amax"}) {
          check("put_along_axis", {{"arr", numbers({height, width}, DType::kFloat32, 0, 9)},
                                   {"indices", reshape(ids, {count, 1})},
                                   {"values", numbers({count, width}, DType::kFloat32, -99, 99)},
                                   {"axis", 0},
                                   {"reduce", reduce}});
        }
      }
      for (const char* reduce : {"assign", "add", "mean", "amin"}) {
        check("put_along_axis", {{"arr", numbers({height}, DType::kInt64, 0, 9)},
                                 {"indices", ids},
                                 {"values", numbers({count}, DType::kInt64, -1000000, 1000000)},
                                 {"axis", 0},
                                 {"reduce", reduce}});
      }
    }
  }
}

TEST_F(GpuPaths, CountsAndRanksInSharedMemoryAndBeyond) {
  for (const int64_t count : {1024, 1025, 262145}) {
    for (const int64_t experts : {1024, 1025, 8193}) {
      const Tensor ids = numbers({count}, DType::kInt64, -1, experts);
      check("number_count", {{"ids", ids}, {"upper_range", experts}});
      check("prune_gate_by_capacity",
            {{"gate_idx", ids},
             {"expert_count", numbers({experts}, DType::kInt32, 0, 2 * count / experts + 2)}});
    }
  }
}

}  // namespace
}  // namespace oploom::testing
