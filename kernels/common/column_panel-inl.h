// Some neighbouring columns of a matrix, copied a row at a time to and from scratch memory. There each
// vector's width of them is a contiguous strip, filled out with zeros.
#if defined(OPLOOM_KERNELS_COMMON_COLUMN_PANEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_COMMON_COLUMN_PANEL_INL_H_
#undef OPLOOM_KERNELS_COMMON_COLUMN_PANEL_INL_H_
#else
#define OPLOOM_KERNELS_COMMON_COLUMN_PANEL_INL_H_
#endif

#include "kernels/common/prefetch.h"
#include "kernels/common/vectors-inl.h"
#include "oploom/runtime/context.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {

template <class T>
struct ColumnPanel {
  using D = hn::Rebind<hwy::UnsignedFromSize<sizeof(T)>, hn::ScalableTag<Widened<T>>>;
  using Bits = hn::TFromD<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int64_t kLineItems = kCacheLine / sizeof(T);

  // Strips that are an odd number of cache lines apart do not evict each other.
  static int64_t strip_pitch(int64_t rows) {
    return (ceil_div(rows * kLanes, kLineItems) | 1) * kLineItems;
  }

  int64_t rows;
  int64_t columns;
  int64_t stride;

  HWY_NOINLINE void stage(const T* matrix, T* strips) const {
    for_each_place(matrix, [=](int64_t at, int64_t staged, auto count) HWY_ATTR {
      hn::StoreU(load_widened(D(), reinterpret_cast<const Bits*>(matrix + at), count), D(),
                 reinterpret_cast<Bits*>(strips + staged));
    });
  }

  HWY_NOINLINE void unstage(const T* strips, T* matrix) const {
    for_each_place(matrix, [=](int64_t at, int64_t staged, auto count) HWY_ATTR {
      store_narrowed(D(), hn::LoadU(D(), reinterpret_cast<const Bits*>(strips + staged)),
                     reinterpret_cast<Bits*>(matrix + at), count);
    });
  }

 private:
  template <class Move>
  HWY_INLINE void for_each_place(const T* matrix, const Move& move) const {
    constexpr int64_t kBytesAhead = 2048;
    const ColumnPanel own = *this;  // So that no store can seem to change it.
    const int64_t spread = strip_pitch(rows) / kLanes;
    const int64_t bytes = columns * sizeof(T);
    const int64_t ahead = ceil_div(kBytesAhead, bytes);
    for (int64_t row = 0; row < own.rows; ++row) {
      if (row + ahead < own.rows) prefetch(matrix + (row + ahead) * own.stride, 0, bytes);
      for_each_vector(D(), own.columns, [&](int64_t i, auto count) HWY_ATTR {
        move(row * own.stride + i, row * kLanes + i * spread, count);
      });
    }
  }
};

}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
