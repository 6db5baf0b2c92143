// Running sums of a block that fits in cache.
#if defined(OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_
#undef OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_
#else
#define OPLOOM_KERNELS_CUMSUM_SCAN_INL_H_
#endif

#include <hwy/highway.h>

#include <cmath>

#include "kernels/cumsum/columns-inl.h"
#include "kernels/cumsum/packed_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::cumsum::HWY_NAMESPACE {

// Sums down the rows of slabs of [length, inner], in the way that suits their shape.
template <class T, class In>
class BlockScan {
 public:
  using Sum = Widened<T>;
  using D = hn::ScalableTag<Sum>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  explicit BlockScan(const Problem& p)
      : p_(p),
        packed_(PackedRows<T, In>::packs_slabs(p) || PackedRows<T, In>::packs_rows(p.inner)) {
    if (packed_) packed_rows_.plan(p);
  }

  // Writes `base` plus the running sums, and the sum of all rows to `totals`. Either may be null.
  // What is packed must be contiguous. `y` has no data if only the totals are wanted.
  void run(Block<const In> x, Block<T> y, int64_t slabs, int64_t rows, int64_t width,
           const Sum* base, Sum* totals) const {
    V ends = hn::Zero(D());
    if (packed_) {
      ends = packed_rows_.run(p_, x, y, slabs, rows * width, base, totals);
    } else if (y.data == nullptr) {
      Columns<T, In>::template run<false>(p_, x, y, slabs, rows, width, base, totals);
    } else {
      ends = Columns<T, In>::template run<true>(p_, x, y, slabs, rows, width, base, totals);
    }
    if constexpr (kIsFloat<T>) {
      if (y.data != nullptr && !hn::AllTrue(D(), hn::IsFinite(ends)))
        unify_nans(y, slabs, rows, width);
    }
  }

 private:
  // Which of two NaNs an addition keeps depends on the compiler's order of operands, which differs
  // between the paths that threads take. Each scan returns the sum of its lines' last sums, which is
  // not finite if a NaN came in. Every NaN then becomes the one that the CPU makes of inf - inf.
  HWY_NOINLINE void unify_nans(Block<T> y, int64_t slabs, int64_t rows, int64_t width) const {
    const D d;
    const bool dense = y.row_pitch == width;
    for (int64_t slab = 0; slab < slabs; ++slab) {
      for (int64_t row = 0; row < (dense ? 1 : rows); ++row) {
        T* run = y.data + slab * y.slab_pitch + row * y.row_pitch;
        simd::for_each_vector(d, dense ? rows * width : width, [&](int64_t i, auto count) HWY_ATTR {
          const V sums = simd::load_widened(d, run + i, count);
          store(d, hn::IfThenElse(hn::IsNaN(sums), hn::Set(d, HWY_ARCH_X86 ? -NAN : NAN), sums),
                run + i, count);
        });
      }
    }
  }

  const Problem& p_;

  bool packed_;

  PackedRows<T, In> packed_rows_;
};

}  // namespace oploom::kernels::cumsum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
