// The sizes at which the GPU kernels change path, which lie beyond the specs' draws.
#include <cmath>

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

TEST_F(GpuPaths, TopKInTinyRowsWarpsBlocksAndBySorting) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kInt8, DType::kInt64}) {
    for (const int64_t length : {32, 33, 64, 65, 256, 257, 4096, 8193, 20001}) {
      for (const int64_t k : {1, 16, 17, 129, 512, 2048, 2049, 4096, 4097}) {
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

TEST_F(GpuPaths, TopKOfSortedAndConstantRowsThroughSummaries) {
  for (const double slope : {-1, 0, 1}) {
    const auto line = [=](int64_t i) { return slope * static_cast<double>(i); };
    for (const int64_t k : {50, 300, 2048}) {
      check("top_k", {{"x", generate({700001}, DType::kFloat32, line)}, {"k", k}});
    }
  }
}

TEST_F(GpuPaths, TopKOfMoreThanItsShortestSummaryHolds) {
  check("top_k", {{"x", numbers({640000}, DType::kInt32, 0, 1000000)}, {"k", 300}});
}

TEST_F(GpuPaths, TopKOfManyRowsInSmallBlocks) {
  for (const int64_t k : {3, 100, 700}) {
    check("top_k", {{"x", numbers({300, 700}, DType::kFloat32, -999, 999)}, {"k", k}});
  }
}

TEST_F(GpuPaths, SampleFromAShortlistOrTheWholeRow) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    for (const int64_t size : {128, 129, 8193, 140000}) {
      for (const int64_t spread : {1, 8, 1000}) {
        for (const int64_t top_k : {0, 1, 2, 50, 700, 4097}) {
          check("sample", {{"logits", numbers({2, size}, dtype, 0, spread)},
                           {"temperature", static_cast<double>(spread)},
                           {"top_k", top_k},
                           {"top_p", 0.47},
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

TEST_F(GpuPaths, CumsumInTeamsTilesAndColumns) {
  constexpr int64_t kTile = 8192;
  const std::vector<Dims> shapes = {{2100, 1, 1},
                                    {600, 16, 1},
                                    {300, 17, 1},
                                    {70, 33, 1},
                                    {70, 128, 1},
                                    {40, 136, 1},
                                    {9, 513, 1},
                                    {5, 1032, 1},
                                    {3, kTile, 1},
                                    {3, kTile + 1, 1},
                                    {3, kTile + 8, 1},
                                    {1, 32 * kTile, 1},
                                    {2, 33 * kTile + 8, 1},
                                    {300, 3, 5},
                                    {9, 65, 5},
                                    {1, 70001, 2},
                                    {2, 4500, 13},
                                    {3, 64, 33},
                                    {3, 65, 33},
                                    {1, 8400, 33},
                                    {3, 64, 5},
                                    {3, 4097, 1},
                                    {2, 33 * 4096 + 1, 1}};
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
  for (const int64_t length : {1058 * 4096, 1058 * 4096 + 1})
    check("cumsum", {{"x", numbers({length}, DType::kInt32, -9, 99)}});
}

TEST_F(GpuPaths, CumsumIsTheSameAloneInABatchOrUnaligned) {
  for (const int64_t length : {12, 37, 1000, 20000}) {
    const Tensor line = generate({3 * length + 1}, DType::kFloat32, [](int64_t i) {
                          return std::sin(i);
                        }).to(Device::cuda());
    const Tensor unaligned = reshape(slice(line, 0, 1, 3 * length + 1), {3, length});
    const Tensor sums = cumsum(unaligned.clone(), 1);
    expect_same_bits("unaligned", cumsum(unaligned, 1), sums);
    expect_same_bits("alone", cumsum(slice(unaligned, 0, 2, 3).clone(), 1), slice(sums, 0, 2, 3));
  }
}

TEST_F(GpuPaths, SumsOfBroadcastArrays) {
  for (const DType dtype : {DType::kFloat32, DType::kInt32}) {
    const Tensor stored = numbers({300}, dtype, -9, 99);
    for (const Dims& strides : {Dims{0, 1}, Dims{1, 0}, Dims{0, 0}}) {
      const Tensor x = stored.as_strided({300, 300}, strides);
      const Tensor on_gpu = stored.to(Device::cuda()).as_strided({300, 300}, strides);
      expect_equal("all", sum(on_gpu), sum(x));
      expect_equal("columns", sum(on_gpu, 0), sum(x, 0));
    }
  }
}

TEST_F(GpuPaths, SumsInPiecesOfEverySize) {
  for (const int64_t count : {31, 32, 33, 1023, 1024, 1025, 30000}) {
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

TEST_F(GpuPaths, GroupsByOneToThreeDigitsAndInCub) {
  for (const auto& [count, height] :
       {std::pair{2049, 1000}, {70000, 5000}, {5000, 1100000}, {4200000, 9}}) {
    check("put_along_axis", {{"arr", numbers({height}, DType::kInt32, 0, 9)},
                             {"indices", numbers({count}, DType::kInt32, 0, height)},
                             {"values", numbers({count}, DType::kInt32, -99999999, 99999999)},
                             {"axis", 0},
                             {"reduce", "amax"}});
  }
}

TEST_F(GpuPaths, CrowdedSumsOfEveryExponent) {
  constexpr int64_t kCount = 40000;
  const auto any_size = [&](int64_t i) { return std::ldexp(i % 7 - 3.3, i * 37 % 260 - 150); };
  for (const int64_t cells : {1, 260, 9000}) {
    for (const char* reduce : {"add", "mean"}) {
      for (const bool include_self : {false, true}) {
        check("put_along_axis",
              {{"arr", numbers({cells}, DType::kFloat32, -2, 2)},
               {"indices",
                generate({kCount}, DType::kInt64, [=](int64_t i) { return 1.0 * (i % cells); })},
               {"values", generate({kCount}, DType::kFloat32, any_size)},
               {"axis", 0},
               {"reduce", reduce},
               {"include_self", include_self}});
      }
    }
  }
}

TEST_F(GpuPaths, CrowdedSumsKeepSignsOfZeroAndInfinities) {
  const std::vector<float> specials = {-0.0F, 0.0F, 1, -1, INFINITY, -INFINITY, NAN};
  const auto count = std::ssize(specials);
  // A line for each old value and two addends, of which one cell is hit and one is not.
  const int64_t lines = count * count * count;
  const Tensor arr =
      generate({lines, 2}, DType::kFloat32, [&](int64_t i) { return specials[i / 2 % count]; });
  const Tensor values = generate({lines, 8}, DType::kFloat32, [&](int64_t i) {
    return specials[i / 8 / (i % 2 == 0 ? count : count * count) % count];
  });
  const Tensor indices = zeros({lines, 8}, DType::kInt64);
  for (const bool include_self : {false, true}) {
    const auto put_on = [&](Device device) {
      return put_along_axis(arr.to(device), indices.to(device), values.to(device), 1, "add",
                            include_self);
    };
    expect_equal("y", put_on(Device::cuda()), put_on(Device::cpu()));
  }
}

TEST_F(GpuPaths, GateInRegistersAndBeyond) {
  for (const auto& [groups, size] :
       {std::pair{8, 8}, {5, 13}, {8, 32}, {3, 87}, {32, 16}, {33, 4}, {2, 257}}) {
    for (const int64_t k : {1, 4, 32, 33}) {
      const int64_t top_groups = groups - groups / 2;
      if (k > top_groups * size) continue;
      check("moe_gate", {{"logits", numbers({9, groups * size}, DType::kFloat32, -4, 4)},
                         {"k", k},
                         {"score", k == 4 ? "sigmoid" : "softmax"},
                         {"groups", groups},
                         {"top_groups", top_groups}});
    }
  }
}

TEST_F(GpuPaths, CountsAndRanksInSharedMemoryAndBeyond) {
  for (const int64_t count : {2048, 2049, 65536, 262145}) {
    for (const int64_t experts : {3, 1024, 1025, 8193}) {
      const Tensor ids = numbers({count}, DType::kInt64, -1, experts);
      check("number_count", {{"ids", ids}, {"upper_range", experts}});
      check("assign_pos", {{"ids", ids}, {"cum_count", cumsum(number_count(ids, experts))}});
      check("prune_gate_by_capacity",
            {{"gate_idx", ids},
             {"expert_count", numbers({experts}, DType::kInt32, 0, 2 * count / experts + 2)}});
    }
  }
}

TEST_F(GpuPaths, RanksInHundredsOfTiles) {
  for (const int64_t count : {280001, 550001, 1100001}) {
    const Tensor ids = numbers({count}, count < 300000 ? DType::kInt32 : DType::kInt64, -1, 1000);
    check("assign_pos", {{"ids", ids}, {"cum_count", cumsum(number_count(ids, 1000))}});
    check("prune_gate_by_capacity",
          {{"gate_idx", ids}, {"expert_count", numbers({1000}, DType::kInt32, 0, count / 500)}});
  }
}

TEST_F(GpuPaths, DenseGradientIsClearedWhileItsIdsAreSorted) {
  for (const int64_t count : {0, 1, 5000}) {
    check("embedding_dense_grad", {{"ids", numbers({count}, DType::kInt64, 0, 40000)},
                                   {"y_grad", numbers({count, 12}, DType::kFloat32, -2, 3)},
                                   {"height", 40000}});
  }
}

}  // namespace
}  // namespace oploom::testing
