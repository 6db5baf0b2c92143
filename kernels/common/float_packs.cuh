// Choosing the types with which a kernel reads rows of floats.
#pragma once

#include <algorithm>

#include "kernels/common/packs.cuh"
#include "kernels/common/rows.h"

namespace oploom::cu {

// Float rows as packs of kWidth elements.
template <class T, int kWidth>
struct PackedRows {
  using Pack = ElementPack<T, kWidth>;
  using Wide = ElementPack<Widened<T>, kWidth>;

  explicit PackedRows(const kernels::Rows& rows)
      : data(static_cast<const Pack*>(rows.data)),
        stride(rows.stride / kWidth),
        columns(rows.width / kWidth) {}

  __device__ __forceinline__ Wide load(int64_t row, int64_t column) const {
    return convert_pack<Widened<T>>(data[row * stride + column]);
  }

  const Pack* data;
  int64_t stride;
  int64_t columns;
};

// The part of a reducer, as in segment_reduce.cuh, that adds up widened packs.
template <class T, int kWidth>
struct PackAdder {
  using Value = ElementPack<Widened<T>, kWidth>;

  __device__ Value start(int64_t /*segment*/, int64_t /*column*/) const { return {}; }

  __device__ Value combine(Value a, Value b) const {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) a.items[i] += b.items[i];
    return a;
  }
};

inline int widest_word_of(const kernels::Rows& rows) {
  return widest_word(rows.data, rows.row_bytes(), rows.stride * size_of(rows.dtype));
}

// Calls `visitor` with `rows` as PackedRows, in packs that also suit words of `word_bytes`.
template <class Visitor>
void visit_packed(const kernels::Rows& rows, int word_bytes, const Visitor& visitor) {
  visit_dtype(rows.dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>) {
      visit_pack_width<T>(std::min(word_bytes, widest_word_of(rows)),
                          [&]<int kWidth>(std::integral_constant<int, kWidth>) {
                            visitor(PackedRows<T, kWidth>(rows));
                          });
    }
  });
}

}  // namespace oploom::cu
