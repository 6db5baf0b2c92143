#include "kernels/matmul/blas.h"

#include <cblas.h>

namespace oploom::kernels::matmul {
namespace {

template <class Real, class... Arguments>
void gemm(Arguments... arguments) {
  if constexpr (std::is_same_v<Real, float>) {
    cblas_sgemm(CblasRowMajor, arguments...);
  } else {
    cblas_dgemm(CblasRowMajor, arguments...);
  }
}

// Sets `z`, whose elements are `z_stride` apart, to a matrix times a vector.
template <class Real>
void gemv(const Real* matrix, bool transposed, int leading, int rows, int depth, const Real* vector,
          int stride, Real* z, int z_stride) {
  const auto call = [&](auto function) {
    function(transposed ? CblasColMajor : CblasRowMajor, CblasNoTrans, rows, depth, 1, matrix,
             leading, vector, stride, 0, z, z_stride);
  };
  if constexpr (std::is_same_v<Real, float>) {
    call(cblas_sgemv);
  } else {
    call(cblas_dgemv);
  }
}

}  // namespace

template <class Real>
void multiply_block(const Block& block, Real* z, int pitch) {
  const auto& [rows, depth, columns, x, y] = block;
  const auto* left = static_cast<const Real*>(x.data);
  const auto* right = static_cast<const Real*>(y.data);
  if (columns == 1) {
    gemv(left, x.transposed, x.leading, rows, depth, right, static_cast<int>(y.offset(1, 0)), z,
         pitch);
  } else if (rows == 1) {
    gemv(right, !y.transposed, y.leading, columns, depth, left, static_cast<int>(x.offset(0, 1)), z,
         1);
  } else {
    gemm<Real>(x.transposed ? CblasTrans : CblasNoTrans, y.transposed ? CblasTrans : CblasNoTrans,
               rows, columns, depth, Real{1}, left, x.leading, right, y.leading, Real{0}, z, pitch);
  }
}

template void multiply_block(const Block&, float*, int);
template void multiply_block(const Block&, double*, int);

// OpenBLAS is linked privately, and calls this instead of reading OPENBLAS_NUM_THREADS: see
// third_party/environment.BUILD. It therefore starts no threads of its own.
extern "C" __attribute__((visibility("hidden"))) int __wrap_openblas_num_threads_env() { return 1; }

}  // namespace oploom::kernels::matmul
