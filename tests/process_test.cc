// Ops inside a busy process: threads, fork, instruction sets and the heap.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "hwy/targets.h"
#include "oploom/runtime/context.h"
#include "oploom/testing/conditions.h"
#include "tests/heap.h"
#include "tests/support.h"

namespace oploom {
namespace {

// Large enough to be shared among threads.
Tensor large_input() {
  testing::Rng rng(0);
  return testing::generate({64, 8192}, DType::kFloat32, [&](int64_t) { return rng.unit(); });
}

std::vector<float> some_work(const Tensor& x) {
  return top_k(cumsum(x, 0), 20).values.to_vector<float>();
}

template <class Body>
void on_eight_threads(const Body& body) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) threads.emplace_back(body);
}

TEST(Threads, ManyMayCallOpsAtOnce) {
  const testing::CpuScope scope(get_instruction_set(), 3);
  const Tensor x = large_input();
  const std::vector<float> expected = some_work(x);
  on_eight_threads([&] {
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(some_work(x), expected);
      EXPECT_THROW(embedding(tensor<int64_t>({64}), x), IndexError);
    }
  });
}

TEST(Threads, ManyMayAddToOneGradientAndEachHasItsOwnNoGrad) {
  const Tensor x = leaf({1});
  const NoGrad only_here;
  on_eight_threads([&] {
    for (int i = 0; i < 500; ++i) mul(x, x).backward();
  });
  EXPECT_ELEMENTS(x.grad(), 8000);
}

TEST(Threads, ParallelForCoversItsRangeOnceAndRethrowsTheFirstError) {
  const testing::CpuScope scope(get_instruction_set(), 7);
  const Context context(Device::cpu());
  std::vector<int> visits(100);
  context.parallel_for(100, 1, [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) ++visits[i];
  });
  EXPECT_THAT(visits, ::testing::Each(1));
  const auto fail_from_two = [](Range range) {
    if (range.part >= 2) throw IndexError(concat("part ", range.part));
  };
  EXPECT_RAISES(context.parallel_for(100, 1, fail_from_two), IndexError, "part 2");
  EXPECT_THROW(set_num_threads(0), ValueError);
}

TEST(Fork, BothSidesGoOnAfterThreadedWork) {
  const testing::CpuScope scope(get_instruction_set(), 3);
  const Tensor x = large_input();
  const std::vector<float> expected = some_work(x);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);  // A hang becomes a failure.
    _exit(some_work(x) == expected ? 0 : 1);
  }
  EXPECT_EQ(some_work(x), expected);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

// If they were the same, the op tests would run one kernel three times.
TEST(InstructionSets, EachHoldsHighwayToAnotherTarget) {
  int64_t better = 0;
  for (const std::string_view name : instruction_sets()) {
    const testing::CpuScope scope(name, 1);
    set_instruction_set(name);
    EXPECT_TRUE(hwy::GetChosenTarget().IsInitialized()) << "threads would race to choose " << name;
    const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
    const int64_t best = targets & -targets;
    EXPECT_GT(best, better) << name;
    better = best;
  }
  EXPECT_THROW(set_instruction_set("mmx"), ValueError);
}

TEST(Heap, SmallCallsWithOutAllocateNothing) {
  const Tensor x = tensor<float>({1, 4, 5, 7, 2, 6, 2, 5}, {2, 4});
  const Tensor y = zeros({2, 4});
  const Tensor values = zeros({2, 2});
  const Tensor indices = zeros({2, 2}, DType::kInt64);
  const Tensor order = zeros({2, 4}, DType::kInt64);
  const Tensor ids = tensor<int64_t>({1, 0});
  const Tensor counts = zeros({4}, DType::kInt64);
  const auto allocations = [](const auto& call) {
    call();
    CountingAllocator memory;
    const int64_t before = heap_allocations;
    call();
    return heap_allocations - before + memory.blocks;
  };
  EXPECT_GT(allocations([&] { top_k(x, 2); }), 0);
  EXPECT_EQ(allocations([&] { top_k_out(values, indices, x, 2); }), 0);
  EXPECT_EQ(allocations([&] { sort_out(y, order, x); }), 0);
  EXPECT_EQ(allocations([&] { cumsum_out(y, x, 1); }), 0);
  EXPECT_EQ(allocations([&] { take_along_axis_out(values, x, indices, 1); }), 0);
  EXPECT_EQ(allocations([&] { put_along_axis_out(y, x, indices, values, 1, "add"); }), 0);
  EXPECT_EQ(allocations([&] { put_along_axis_(y, indices, 3.0, 1); }), 0);
  const Tensor view = slice(zeros({2, 100000}), 1, 0, 90000);
  EXPECT_EQ(allocations([&] { put_along_axis_(view, indices, 3.0, 1); }), 0);
  EXPECT_EQ(allocations([&] { embedding_out(y, ids, x); }), 0);
  EXPECT_EQ(allocations([&] { number_count_out(counts, indices, 4); }), 0);
  EXPECT_EQ(allocations([&] { add_out(y, x, 1); }), 0);
  EXPECT_EQ(allocations([&] { add_out(y, y, x); }), 0);
  EXPECT_EQ(allocations([&] { zeros_like_out(y, x); }), 0);
  EXPECT_EQ(allocations([&] { softmax_out(y, x); }), 0);
}

TEST(Heap, StaysFlatThroughAMillionCallsAndThroughFailures) {
  const Tensor x = tensor<float>({1, 4, 5, 7}, {2, 2}).set_requires_grad(true);
  const Tensor bad_id = tensor<int64_t>({2});
  const auto round = [&] {
    for (int i = 0; i < 100; ++i) top_k(x, 1);
    relu(x).backward();
    x.clear_grad();
    EXPECT_THROW(top_k(x, 3), ValueError);
    EXPECT_THROW(embedding(bad_id, x), IndexError);
  };
  round();
  CountingAllocator memory;
  const int64_t live = heap_allocations - heap_releases;
  for (int i = 0; i < 10'000; ++i) round();
  EXPECT_EQ(heap_allocations - heap_releases, live);
  EXPECT_EQ(memory.live_bytes, 0);
}

}  // namespace
}  // namespace oploom
