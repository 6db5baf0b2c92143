// Stable grouping of positions by key, on the CPU's threads. Within a key, positions ascend.
// Results live in the context's scratch memory.
#pragma once

#include "kernels/common/index_span.h"
#include "oploom/runtime/context.h"

namespace oploom::kernels {

// A counting sort in steps, for callers that want an entry for every key of a small range, such as
// the experts of a layer. Keys outside [0, range) are left out. Scratch: 8 bytes a key of the range
// for each thread, of which it uses fewer where the range is large beside the number of keys.
class KeyCounts {
 public:
  KeyCounts(const Context& context, IndexSpan keys, int64_t range);

  // How often each of the `range` keys occurs.
  const int64_t* counts() const { return counts_; }

  // Writes the positions of each key, in order, from `positions[starts[key]]` on.
  void place(const int64_t* starts, int64_t* positions) const;

  // The inverse: `slots[i]` becomes `starts[key]` plus the number of earlier positions with that
  // key. It is -1 where the key is left out or that number has reached `limits[key]`.
  void rank(const int64_t* starts, const int64_t* limits, int64_t* slots) const;

 private:
  int64_t* cursors_from(const int64_t* starts) const;

  const Context& context_;
  IndexSpan keys_;
  int64_t range_;
  int64_t grain_;
  int parts_;
  int64_t stride_;
  int64_t* part_counts_;
  int64_t* counts_;
};

// Group `g` has the key `keys[g]`, and the positions from `positions[offsets[g]]` up to
// `positions[offsets[g + 1]]`. Keys ascend, and no group is empty.
struct Groups {
  int64_t count;
  const int64_t* keys;
  const int64_t* offsets;
  const int64_t* positions;

  int64_t entries() const { return offsets[count]; }
};

// Groups the positions of all keys but negative ones and `skip`. Time and memory follow the number
// of keys, however large they are. Scratch: 16 bytes a key and 16 a group. Given `labels`,
// which start at 0 or more and never descend, the groups list those instead of their positions.
Groups group_by_key(const Context& context, IndexSpan keys, int64_t skip = -1,
                    const int64_t* labels = nullptr);

}  // namespace oploom::kernels
