#include "kernels/common/streaming.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/streaming.cc"
#include <hwy/foreach_target.h>

#include "kernels/common/streaming-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

void stream_bytes(const char* from, char* to, int64_t bytes) {
  stream_copy(reinterpret_cast<const uint8_t*>(from), reinterpret_cast<uint8_t*>(to), bytes);
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {
namespace {

HWY_EXPORT(stream_bytes);

int64_t offset_in_line(const void* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % kCacheLine);
}

}  // namespace

ResultWriter::ResultWriter(void* first, bool streams)
    : streams_(streams),
      to_(static_cast<char*>(first)),
      begin_(buffer_ + offset_in_line(first)),
      end_(streams ? begin_ : to_) {}

ResultWriter::~ResultWriter() {
  if (!streams_) return;
  if (end_ - begin_ >= 2 * kCacheLine) drain();
  std::memcpy(to_, begin_, end_ - begin_);
  hwy::FlushStream();
}

void ResultWriter::copy(const void* from, int64_t bytes) {
  if (!streams_ || bytes < kStreamedPiece) {
    std::memcpy(next(bytes), from, bytes);
    return;
  }
  // Only the two ends pass through the buffer.
  const auto* source = static_cast<const char*>(from);
  const int64_t head = 3 * kCacheLine - offset_in_line(end_);
  const int64_t body = (bytes - head) / kCacheLine * kCacheLine;
  std::memcpy(next(head), source, head);
  drain();
  HWY_DYNAMIC_DISPATCH(stream_bytes)(source + head, to_, body);
  to_ += body;
  std::memcpy(next(bytes - head - body), source + head + body, bytes - head - body);
}

void ResultWriter::drain() {
  const int64_t rest = offset_in_line(end_);
  const int64_t bytes = end_ - rest - begin_;
  HWY_DYNAMIC_DISPATCH(stream_bytes)(begin_, to_, bytes);
  std::memcpy(buffer_, end_ - rest, kCacheLine);
  to_ += bytes;
  begin_ = buffer_;
  end_ = buffer_ + rest;
}

}  // namespace oploom::kernels
#endif
