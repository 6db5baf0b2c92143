// Each warp runs alone as far as the block's next barrier, and warps and lanes go in a changing
// order, so a missing barrier soon gives a wrong result.
#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <span>
#include <utility>

#include "emulator.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace oploom::cu {
thread_local uint4 dynamic_shared_memory[emulator::kSharedBytes / sizeof(uint4)];
}  // namespace oploom::cu

namespace oploom::emulator {
namespace {

constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = (64 << 10) + 320;  // So that the stacks share no cache sets.
constexpr size_t kGuardBytes = 256;
constexpr char kPoison = 0x5a;

enum class State : uint8_t { kAtWarp, kAtBlock, kDone };

// Fibers switch by _longjmp, since swapcontext makes a system call each time.
struct Fiber {
  jmp_buf place;
  std::unique_ptr<char[]> stack;
  State state;
  const char* kind;
  bool awaited;
  bool turn;  // Exchanges alternate between two sets of slots, as slower lanes still read the last.
};

Fiber fibers[kMostThreads];
uint64_t slots[2][kMostThreads];
jmp_buf scheduler;
const std::function<void()>* body;
bool votes;
bool last_votes;

void pause(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  if (_setjmp(fiber.place) == 0) _longjmp(scheduler, 1);
}

[[noreturn]] void serve() {
  while (true) {
    (*body)();
    pause(State::kDone);
  }
}

void resume(unsigned thread) {
  threadIdx = {thread, 0, 0};
  if (_setjmp(scheduler) != 0) return;
  Fiber& fiber = fibers[thread];
  if (fiber.stack) _longjmp(fiber.place, 1);
  fiber.stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

unsigned random_below(unsigned bound) {
  static std::minstd_rand random;
  return random() % bound;
}

// Returns whether it has stopped at a barrier.
bool run_warp(unsigned first) {
  const std::span lanes(fibers + first, std::min<unsigned>(kLanes, blockDim.x - first));
  const auto count = [&](State state) { return std::ranges::count(lanes, state, &Fiber::state); };
  while (true) {
    const unsigned shuffle = lanes.size() == kLanes ? random_below(kLanes) : 0;
    for (unsigned i = 0; i < lanes.size(); ++i) {
      if (lanes[i ^ shuffle].state != State::kDone) resume(first + (i ^ shuffle));
    }
    if (count(State::kAtWarp) == 0) return count(State::kAtBlock) > 0;
    if (count(State::kAtWarp) != kLanes ||
        std::ranges::count(lanes, lanes[0].kind, &Fiber::kind) != kLanes) {
      fail("a warp's lanes did not all reach the same call");
    }
  }
}

void run_block() {
  const unsigned warps = (blockDim.x + kLanes - 1) / kLanes;
  for (bool waiting = true; waiting;) {
    waiting = false;
    const unsigned first = random_below(warps);
    const unsigned step = random_below(2) == 0 ? 1 : warps - 1;
    for (unsigned i = 0; i < warps; ++i) waiting |= run_warp((first + i * step) % warps * kLanes);
    last_votes = std::exchange(votes, false);
  }
}

}  // namespace

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  body = &thread;
  if (blockDim.x == 0 || blockDim.x > kMostThreads ||
      config.dynamicSmemBytes + kGuardBytes > kSharedBytes) {
    fail("no GPU takes such a block");
  }
  const std::span threads(fibers, blockDim.x);
  const std::span shared(reinterpret_cast<char*>(cu::dynamic_shared_memory),
                         config.dynamicSmemBytes + kGuardBytes);
  for (blockIdx = {}; blockIdx.x < gridDim.x; ++blockIdx.x) {
    std::ranges::fill(shared, kPoison);
    for (Fiber& fiber : threads) {
      fiber.state = State::kAtBlock;
      fiber.awaited = fiber.turn = false;
    }
    run_block();
    if (std::ranges::count(shared.last(kGuardBytes), kPoison) != kGuardBytes) {
      fail("a block wrote past its dynamic shared memory");
    }
    if (config.numAttrs > 0 && !std::ranges::all_of(threads, &Fiber::awaited)) {
      fail("a kernel that was launched early did not wait");
    }
  }
}

const uint64_t* exchange(uint64_t value, const char* kind) {
  const unsigned thread = threadIdx.x;
  Fiber& fiber = fibers[thread];
  fiber.kind = kind;
  fiber.turn = !fiber.turn;
  slots[fiber.turn][thread] = value;
  pause(State::kAtWarp);
  return &slots[fiber.turn][thread - thread % kLanes];
}

bool barrier(bool vote) {
  votes |= vote;
  pause(State::kAtBlock);
  return last_votes;
}

void await_earlier_grids() { fibers[threadIdx.x].awaited = true; }

void fail(const char* reason) {
  std::fprintf(stderr, "emulated GPU: %s\n", reason);
  std::abort();
}

}  // namespace oploom::emulator
