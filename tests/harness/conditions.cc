#include "oploom/testing/conditions.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include "oploom/runtime/cpu.h"
#include "oploom/runtime/gpu.h"
#include "oploom/testing/compare.h"
#include "oploom/testing/tensors.h"

namespace oploom::testing {
namespace {

constexpr char kSubjectByte = '\x7b';
constexpr char kOracleByte = '\xfa';

std::atomic<size_t> overrun_block_bytes = 0;

class PoisonAllocator final : public Allocator {
 public:
  explicit constexpr PoisonAllocator(char poison) : poison_(poison) {}

  void* allocate(size_t bytes, Device device, Stream stream) override {
    // A size read from bad data must not exhaust the machine.
    if (bytes > kMostBytes) throw MemoryError(concat("a test cannot allocate ", bytes, " bytes"));
    if (!device.is_cpu()) {
      void* block = gpu(device).allocate(bytes, device, stream);
      poison_on_gpu(static_cast<char*>(block), bytes, device);
      return block;
    }
    auto* start = static_cast<char*>(operator new(bytes + 2 * kGuard, kAligned));
    std::memset(start, poison_, bytes + 2 * kGuard);
    return start + kGuard;
  }

  void release(void* block, size_t bytes, Device device, Stream stream) noexcept override {
    if (!device.is_cpu()) {
      gpu(device).release(block, bytes, device, stream);
      return;
    }
    char* start = static_cast<char*>(block) - kGuard;
    if (!is_intact(start) || !is_intact(start + kGuard + bytes)) overrun_block_bytes = bytes + 1;
    operator delete(start, kAligned);
  }

 private:
  static constexpr size_t kGuard = kAlignment;
  static constexpr size_t kMostBytes = size_t{1} << 30;
  static constexpr std::align_val_t kAligned{kAlignment};

  // The host sends only the start, which is then doubled: each matmul has 32 MB of scratch.
  void poison_on_gpu(char* block, size_t bytes, Device device) const {
    static const bool skipped = std::getenv("OPLOOM_TEST_UNPOISONED") != nullptr;
    if (skipped || bytes == 0) return;
    const std::string start(std::min<size_t>(bytes, 1 << 16), poison_);
    gpu(device).transfer(start.data(), Device::cpu(), block, device, start.size());
    for (size_t done = start.size(); done < bytes; done *= 2)
      gpu(device).transfer(block, device, block + done, device, std::min(done, bytes - done));
  }

  bool is_intact(const char* guard) const {
    return std::all_of(guard, guard + kGuard, [this](char byte) { return byte == poison_; });
  }

  char poison_;
};

Allocator& allocator_for(Poison::Side side) {
  static PoisonAllocator subject(kSubjectByte);
  static PoisonAllocator oracle(kOracleByte);
  return side == Poison::kSubject ? subject : oracle;
}

Results compute_on(std::string_view instruction_set, int threads, Compute compute,
                   const Args& args) {
  const CpuScope scope(instruction_set, threads);
  const Poison poison;
  // Small scratch blocks are reused without an allocator, and would still hold the last run's.
  constexpr int64_t kReusedScratch = 128 << 10;
  std::memset(Context(Device::cpu()).scratch<char>(kReusedScratch), kSubjectByte, kReusedScratch);
  return compute(args);
}

}  // namespace

Poison::Poison(Side side) : cpu_(DeviceType::kCpu, allocator_for(side)) {
  if (cuda_device_count() > 0) cuda_.emplace(DeviceType::kCuda, allocator_for(side));
}

void Poison::expect_no_overrun() {
  if (const size_t marker = overrun_block_bytes.exchange(0)) {
    throw CheckFailure(concat("something wrote just outside a block of ", marker - 1, " bytes"));
  }
}

CpuScope::CpuScope(std::string_view instruction_set, int threads)
    : instruction_set_(get_instruction_set()), threads_(get_num_threads()) {
  if (instruction_set != instruction_set_) set_instruction_set(instruction_set);
  set_num_threads(threads);
}

CpuScope::~CpuScope() {
  if (get_instruction_set() != instruction_set_) set_instruction_set(instruction_set_);
  set_num_threads(threads_);
}

void check_repeatable(Compute compute, const Args& args, Device device, Verify verify, Rng& rng) {
  const Args before = with_tensors(args, [](const Tensor& tensor) { return copied(tensor); });
  const std::string_view instruction_set = rng.pick(instruction_sets());
  in_context(device.is_cpu() ? concat("with ", instruction_set) : "on the GPU", [&] {
    const Results first = compute_on(instruction_set, 1, compute, args);
    verify(first);
    for (const int threads : {2, 7}) {
      in_context(concat("comparing a run on ", threads, " threads with one on 1"), [&] {
        const Results again = compute_on(instruction_set, threads, compute, args);
        for (size_t i = 0; i < first.size(); ++i) {
          expect_same_bits(concat("result ", i, " "), again.at(i), first[i]);
        }
      });
    }
    for (size_t i = 0; i < args.size(); ++i) {
      if (!args[i].is_tensor()) continue;
      expect_same_bits(concat("after the call, argument ", i, " "), args[i].tensor(),
                       before[i].tensor());
    }
  });
  Poison::expect_no_overrun();
}

void check_all_conditions(Compute compute, const Args& args, Device device, Verify verify,
                          Rng& rng) {
  check_repeatable(compute, args, device, verify, rng);
  if (device.is_cpu()) {
    for (const std::string_view instruction_set : instruction_sets()) {
      in_context(concat("with ", instruction_set),
                 [&] { verify(compute_on(instruction_set, 1, compute, args)); });
    }
  }

  std::string layouts = "with the strides";
  const Args strided = with_tensors(args, [&](const Tensor& tensor) {
    const Poison poison;
    Tensor changed = rng.chance(0.8) ? restrided(tensor, rng) : tensor;
    layouts += concat(" ", elements_of(changed).strides());
    return changed;
  });
  in_context(layouts, [&] { check_repeatable(compute, strided, device, verify, rng); });
}

}  // namespace oploom::testing
