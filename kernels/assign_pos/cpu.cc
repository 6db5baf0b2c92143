#include <algorithm>
#include <atomic>

#include "kernels/assign_pos/checks.h"
#include "kernels/common/cursor_loop.h"
#include "kernels/common/group_by_key.h"
#include "kernels/common/index_check.h"
#include "kernels/common/prefetch.h"
#include "oploom/kernels/assign_pos.h"

namespace oploom::kernels::assign_pos {
namespace {

// Threads share each expert's run, which pays only if the runs are long or out of cache.
constexpr int64_t kIdsPerThread = 8192;
constexpr int64_t kShortestSharedRun = 512;
constexpr int64_t kUncachedIds = 65536;

constexpr int64_t kFewestGrouped = 512;
constexpr int64_t kManyExperts = 1 << 19;

// Counting first costs about as much as this many threads gain.
constexpr int kMostPartsUncounted = 3;

// Threads' cursors lie this far apart, or their prefetchers would take each other's lines.
constexpr int64_t kWordsApart = 256;

// Throws if the arguments disagree with the counted ids. Returns the result's length.
int64_t check(const Context& context, const Args& args, const KeyCounts& keys) {
  const int64_t experts = args.cum_count.size();
  int64_t total = 0;
  for (int64_t expert = 0; expert < experts; ++expert) total += keys.counts()[expert];
  // If every id was counted, none is out of range.
  if (total < args.ids.size()) {
    check_indices(context, "ids", args.ids.shape, args.ids, INT64_MIN, experts);
  }
  return checked_length(args, keys.counts());
}

// Places ids [first, last) upwards from `cursors`, or last to first downwards, but for any whose
// cursor has left [0, total). Returns false if an id is out of range.
template <bool kUp, bool kFetches, class I>
bool place(const I* ids, int64_t first, int64_t last, uint64_t experts, int64_t* cursors,
           uint64_t total, int64_t* positions) {
  const auto position = [=](int64_t i) { return kUp ? first + i : last - 1 - i; };
  bool valid = true;
  for_each_slot(
      last - first,
      [&](int64_t i) {
        const int64_t id = ids[position(i)];
        if (static_cast<uint64_t>(id) >= experts) [[unlikely]] {
          valid = valid && id < 0;
          return total;
        }
        return static_cast<uint64_t>(kUp ? cursors[id]++ : --cursors[id]);
      },
      [=](int64_t i, uint64_t slot) {
        // Relaxed, since threads may meet here if the counts are wrong.
        if (slot < total) [[likely]] {
          if (kFetches) prefetch_lines(positions + slot, kUp ? kCacheLine : -kCacheLine, 1);
          __atomic_store_n(positions + slot, position(i), __ATOMIC_RELAXED);
        }
      });
  return valid;
}

// Ids that are grouped already would each wait for the cursor of the one before, and need none.
// Returns false if they are not.
bool place_grouped(const Context& context, IndexSpan ids, const int64_t* starts, int64_t experts,
                   int64_t* positions) {
  const auto expert_at = [&](int64_t i) {
    return std::upper_bound(starts, starts + experts, i) - starts - 1;
  };
  const int64_t count = ids.size();
  if (count < kFewestGrouped || starts[experts] != count) return false;
  for (const int64_t i : {int64_t{0}, count / 3, count / 2, count - 1}) {
    if (ids[i] != expert_at(i)) return false;
  }
  std::atomic<bool> grouped = true;
  ids.visit([&](const auto* data) {
    context.parallel_for(count, kIdsPerThread, [&, data, positions](Range range) {
      int64_t others = 0;
      for (int64_t i = range.begin, expert = expert_at(i); i < range.end && others == 0; ++expert) {
        const int64_t end = std::min(starts[expert + 1], range.end);
#pragma GCC unroll 4
        for (; i < end; ++i) {
          others |= data[i] ^ expert;
          positions[i] = i;
        }
      }
      if (others != 0) grouped = false;
    });
  });
  return grouped;
}

// Trusts the counts, and so needs no pass to take them: one thread fills each run from its start
// and another from its end. Returns whether they met in every run, as they do if the counts match.
bool place_from_both_ends(const Context& context, IndexSpan ids, const int64_t* starts,
                          int64_t experts, int parts, int64_t* positions) {
  auto* lows = context.scratch<int64_t>(2 * experts + kWordsApart);
  int64_t* highs = lows + experts + kWordsApart;
  std::copy_n(starts, experts, lows);
  std::copy_n(starts + 1, experts, highs);
  const int64_t total = starts[experts];
  const int64_t middle = parts > 1 ? ids.size() / 2 : ids.size();
  bool placed[] = {true, true};
  const auto run = [&]<bool kFetches>(const auto* data, std::bool_constant<kFetches>) {
    context.parallel_for(std::min(parts, 2), 1, [&](Range range) {
      placed[range.part] =
          range.part == 0
              ? place<true, kFetches>(data, 0, middle, experts, lows, total, positions)
              : place<false, kFetches>(data, middle, ids.size(), experts, highs, total, positions);
    });
  };
  // The hardware follows only so many runs, which matters once they are out of cache.
  const bool fetches = experts > 16 && total >= 1 << 20;
  ids.visit([&](const auto* data) {
    fetches ? run(data, std::true_type()) : run(data, std::false_type());
  });
  return placed[0] && placed[1] && std::equal(lows, lows + experts, highs);
}

// For so many experts that their cursors would not stay in cache. Returns whether the counts match.
bool place_by_sorting(const Context& context, IndexSpan ids, const int64_t* starts, int64_t experts,
                      int64_t* positions) {
  const Groups groups = group_by_key(context, ids);
  if (groups.entries() != starts[experts]) return false;
  std::atomic<bool> match = true;
  context.parallel_for(groups.count, kIdsPerThread, [&](Range range) {
    for (int64_t group = range.begin; group < range.end; ++group) {
      const int64_t expert = groups.keys[group];
      if (expert >= experts || starts[expert] != groups.offsets[group] ||
          starts[expert + 1] != groups.offsets[group + 1]) {
        match = false;
        return;
      }
    }
    std::copy(groups.positions + groups.offsets[range.begin],
              groups.positions + groups.offsets[range.end],
              positions + groups.offsets[range.begin]);
  });
  return match;
}

}  // namespace

void cpu(const Context& context, const Args& args) {
  const IndexSpan cum_count = args.cum_count;
  const int64_t count = args.ids.size();
  const int64_t experts = cum_count.size();
  auto* starts = context.scratch<int64_t>(experts + 1);
  starts[0] = 0;
  for (int64_t expert = 0; expert < experts; ++expert) starts[expert + 1] = cum_count[expert];
  const int64_t total = starts[experts];
  const int64_t length = args.eff_num_len.value_or(total);
  const bool plausible =
      total <= std::min(count, length) && std::is_sorted(starts, starts + experts + 1);
  const int parts =
      context.parts(count, std::clamp(kShortestSharedRun * experts, kIdsPerThread, kUncachedIds));

  int64_t* positions = nullptr;
  const bool sorts = experts >= std::max(kManyExperts, count / 2);
  if (plausible && (sorts || parts <= kMostPartsUncounted)) {
    positions = args.positions.allocate({length}).data;
    if (!place_grouped(context, args.ids, starts, experts, positions) &&
        !(sorts ? place_by_sorting(context, args.ids, starts, experts, positions)
                : place_from_both_ends(context, args.ids, starts, experts, parts, positions))) {
      check(context, args, KeyCounts(context, args.ids, experts));
      throw ValueError("ids changed during the call");
    }
  } else {
    const KeyCounts keys(context, args.ids, experts);
    positions = args.positions.allocate({check(context, args, keys)}).data;
    keys.place(starts, positions);
  }
  std::fill(positions + total, positions + length, -1);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::assign_pos
