// Writing a large result past the caches, which saves reading each of its lines first.
#pragma once

#include <cstdint>

#include "kernels/common/prefetch.h"

namespace oploom::kernels {

// Results this large would only flush the caches. Smaller ones are still there for the next op.
inline constexpr int64_t kStreamedBytes = int64_t{28} << 20;

// Memory is kept busy only if reads and streamed writes take turns in pieces about this small.
inline constexpr int64_t kStreamedPiece = 1024;

// One thread's writes to consecutive bytes of a result, which are all there once it is destroyed.
// If it streams, they collect in the first-level cache and leave it in whole lines.
class ResultWriter {
 public:
  static constexpr int64_t kLargestPiece = 8192;

  ResultWriter(void* first, bool streams);
  ~ResultWriter();
  ResultWriter(const ResultWriter&) = delete;
  ResultWriter& operator=(const ResultWriter&) = delete;

  // Where to put the next `bytes` before asking for more. To stream, they are kLargestPiece at most.
  void* next(int64_t bytes) {
    if (streams_ && end_ - buffer_ >= kStreamedPiece) drain();
    char* piece = end_;
    end_ += bytes;
    return piece;
  }

  // Writes any number of bytes.
  void copy(const void* from, int64_t bytes);

 private:
  // Leaves less than a line in the buffer.
  void drain();

  bool streams_;
  // The bytes in the buffer, at the same offsets in their lines as they will have from `to_` on.
  char* to_;
  char* begin_;
  char* end_;
  alignas(kCacheLine) char buffer_[kStreamedPiece + kLargestPiece + kCacheLine];
};

}  // namespace oploom::kernels
