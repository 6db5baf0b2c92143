#include "oploom/runtime/cpu.h"

#include <omp.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "hwy/targets.h"
#include "oploom/runtime/error.h"

namespace oploom {
namespace {

constexpr int kMaxThreads = 1024;

std::atomic<int>& thread_count() {
  static std::atomic<int> count = omp_get_max_threads();
  return count;
}

struct InstructionSet {
  std::string_view name;
  int64_t needs;     // A Highway target.
  int64_t excludes;  // The better ones, which have the lower bits.
};

constexpr InstructionSet kInstructionSets[] = {
    {"avx512", HWY_AVX3, 0},
    {"avx2", HWY_AVX2, HWY_AVX2 - 1},
    {"portable", ~int64_t{0}, HWY_SSE2 - 1},
};

int64_t targets_of_cpu() {
  static const int64_t kTargets = hwy::SupportedTargets();
  return kTargets;
}

std::string_view& chosen_instruction_set() {
  static std::string_view chosen = instruction_sets().front();
  return chosen;
}

[[gnu::constructor]] void apply_environment() {
  thread_count();
  const char* name = std::getenv("OPLOOM_INSTRUCTION_SET");
  try {
    if (name != nullptr && *name != '\0') set_instruction_set(name);
  } catch (const ValueError& error) {
    std::fprintf(stderr, "oploom: ignoring OPLOOM_INSTRUCTION_SET: %s\n", error.what());
  }
}

}  // namespace

int get_num_threads() { return thread_count().load(std::memory_order_relaxed); }

void set_num_threads(int threads) {
  if (threads < 1 || threads > kMaxThreads) {
    throw ValueError(
        concat("set_num_threads: needs 1 to ", kMaxThreads, " threads, but got ", threads));
  }
  thread_count() = threads;
}

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (const InstructionSet& set : kInstructionSets) {
    if ((targets_of_cpu() & set.needs) != 0) names.push_back(set.name);
  }
  return names;
}

std::string_view get_instruction_set() { return chosen_instruction_set(); }

void set_instruction_set(std::string_view name) {
  for (const InstructionSet& set : kInstructionSets) {
    if (set.name != name || (targets_of_cpu() & set.needs) == 0) continue;
    chosen_instruction_set() = set.name;
    hwy::DisableTargets(set.excludes);
    // Left to the next kernel, the choice passes through the CPU's best target, which that kernel's
    // other threads may then run.
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
    return;
  }
  throw ValueError(concat("this CPU runs ", join(instruction_sets(), "and"), ", not '", name, "'"));
}

}  // namespace oploom
