// What the rest of the runtime needs from CUDA. The implementation is in runtime/cuda, and the
// default build has none.
#pragma once

#include <cstddef>

#include "oploom/runtime/context.h"
#include "oploom/runtime/memory.h"
#include "oploom/runtime/op.h"

namespace oploom {

// A word for each of a call's arguments, which holds it if it is a number for a tensor.
struct Scalars {
  int64_t words[kMaxParams];
};

class Gpu : public Allocator {
 public:
  // Zero where there is no driver.
  virtual int device_count() = 0;

  // Makes a device this thread's current one, and returns the one that was.
  virtual int select(int index) = 0;

  // Copies between any strides, without waiting.
  virtual void copy(const Context& context, const View<const void>& from, const View<void>& to) = 0;

  // Writes a call's numbers, taken from the host at once, so that it is safe under graph capture.
  virtual void store(const Context& context, const Scalars& scalars, Scalars* to) = 0;

  // Copies bytes from or to a GPU on the current stream. A copy to the host waits, and throws a
  // pending error; one from or to the host is an error under graph capture.
  virtual void transfer(const void* from, Device from_device, void* to, Device to_device,
                        size_t bytes) = 0;

  // Makes later work on `waiting` run after the work now queued on `stream`.
  virtual void order(Device device, Stream stream, Stream waiting) = 0;

  // Throws, once, the error that a finished kernel reported, if any. Does not wait.
  virtual void throw_pending_error() = 0;

  virtual void synchronize() = 0;

 protected:
  ~Gpu() = default;
};

// Called by runtime/cuda as it loads.
void install_gpu(Gpu& gpu);

// Throws ValueError, saying why, unless `device` is a usable GPU.
Gpu& gpu(Device device);

}  // namespace oploom
