#include <algorithm>

#include "kernels/common/group_by_key.h"
#include "oploom/kernels/number_count.h"

namespace oploom::kernels::number_count {

namespace {

// So many counters are out of cache, and unless there are far more ids, too many to copy for each thread.
constexpr int64_t kWideRange = 1 << 18;

// Each thread reads all the ids, and counts those of its share of the range.
template <class I>
void count_by_shares(const Context& context, const Args<I>& args) {
  context.parallel_for(args.upper_range, kWideRange / 2, [&](Range share) {
    constexpr int64_t kBatch = 256;
    const I* ids = args.ids.data;
    const int64_t size = args.ids.size();
    const auto width = static_cast<uint64_t>(share.end - share.begin);
    int64_t* counts = args.counts.data + share.begin;
    std::fill_n(counts, width, 0);
    for (int64_t first = 0; first < size; first += kBatch) {
      uint64_t own[kBatch];
      int64_t found = 0;
      for (int64_t i = first; i < std::min(first + kBatch, size); ++i) {
        own[found] = static_cast<uint64_t>(int64_t{ids[i]}) - static_cast<uint64_t>(share.begin);
        found += own[found] < width;
      }
      for (int64_t i = 0; i < found; ++i) ++counts[own[i]];
    }
  });
}

}  // namespace

template <class I>
void cpu(const Context& context, const Args<I>& args) {
  if (args.upper_range >= std::max(kWideRange, args.ids.size() / 2))
    return count_by_shares(context, args);
  const KeyCounts keys(context, args.ids, args.upper_range);
  std::copy_n(keys.counts(), args.upper_range, args.counts.data);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::number_count
