// CUB's device-wide algorithms, for cub_peer.py. As in CUB, a call with no storage sets `bytes` to
// what it needs. Arrays are contiguous, with under 2^31 elements.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

namespace {

// Up to this many rows get a call each. More share one segmented call.
constexpr int kFewRows = 8;

template <class Call>
cudaError_t for_each_row(int rows, int length, const Call& call) {
  cudaError_t status = cudaSuccess;
  for (int row = 0; row < rows && status == cudaSuccess; ++row) status = call(row * length);
  return status;
}

struct RowOf {
  unsigned length;
  __host__ __device__ unsigned operator()(unsigned i) const { return i / length; }
};

}  // namespace

extern "C" {

cudaError_t scan_rows(void* storage, size_t& bytes, cudaStream_t stream, const float* x, float* y,
                      int rows, int length) {
  if (rows <= kFewRows) {
    return for_each_row(rows, length, [&](int first) {
      return cub::DeviceScan::InclusiveSum(storage, bytes, x + first, y + first, length, stream);
    });
  }
  const auto keys = thrust::make_transform_iterator(thrust::counting_iterator<unsigned>(0),
                                                    RowOf{static_cast<unsigned>(length)});
  return cub::DeviceScan::InclusiveSumByKey(storage, bytes, keys, x, y, rows * length,
                                            cuda::std::equal_to<>(), stream);
}

// Largest first. `offsets` has the start of each row, and the end of the last.
cudaError_t sort_rows(void* storage, size_t& bytes, cudaStream_t stream, const float* x,
                      const int* positions, const int* offsets, float* values, int* order, int rows,
                      int length) {
  constexpr int kBits = 32;
  if (rows <= kFewRows) {
    return for_each_row(rows, length, [&](int first) {
      return cub::DeviceRadixSort::SortPairsDescending(storage, bytes, x + first, values + first,
                                                       positions, order + first, length, 0, kBits,
                                                       stream);
    });
  }
  return cub::DeviceSegmentedRadixSort::SortPairsDescending(storage, bytes, x, values, positions,
                                                            order, rows * length, rows, offsets,
                                                            offsets + 1, 0, kBits, stream);
}

// By the lowest `bits` bits.
cudaError_t sort_ids(void* storage, size_t& bytes, cudaStream_t stream, const int64_t* ids,
                     const int* positions, int64_t* sorted, int* order, int count, int bits) {
  return cub::DeviceRadixSort::SortPairs(storage, bytes, ids, sorted, positions, order, count, 0,
                                         bits, stream);
}

cudaError_t count_ids(void* storage, size_t& bytes, cudaStream_t stream, const int64_t* ids,
                      int* counts, int count, int range) {
  return cub::DeviceHistogram::HistogramEven(storage, bytes, ids, counts, range + 1, int64_t{0},
                                             int64_t{range}, count, stream);
}

}  // extern "C"
