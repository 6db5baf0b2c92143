// Runs CUDA kernels on one CPU thread: a block at a time, with a fiber for each of its threads.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace oploom::emulator {

inline constexpr int kLanes = 32;
inline constexpr size_t kSharedBytes = 96 << 10;

// Runs `work` now, or adds it to the graph that the stream is capturing.
void enqueue(cudaStream_t stream, std::function<void()> work);

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

// Waits for the whole warp, which must be at a call of the same kind, and returns each lane's value.
const uint64_t* exchange(uint64_t value, const char* kind);

// Waits for the block's living threads, and returns whether any of them voted.
bool barrier(bool vote);

// A thread of a kernel that was launched early must call this.
void await_earlier_grids();

[[noreturn]] void fail(const char* reason);

}  // namespace oploom::emulator
