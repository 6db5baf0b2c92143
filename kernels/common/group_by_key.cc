#include "kernels/common/group_by_key.h"

#include <algorithm>
#include <bit>

#include "kernels/common/index_check.h"
#include "kernels/common/key_words.h"
#include "kernels/common/radix_sort.h"

namespace oploom::kernels {
namespace {

constexpr int64_t kGrain = 8192;

int bits_for(uint64_t value) { return std::bit_width(value); }

class Grouper {
 public:
  Grouper(const Context& context, IndexSpan keys, KeyWords layout)
      : context_(context),
        keys_(keys),
        layout_(layout),
        size_(keys.size()),
        words_(context.scratch<uint64_t>(size_)),
        spare_(context.scratch<uint64_t>(size_)) {}

  Groups group(int rank_bits, const int64_t* labels) {
    const int shift = layout_.position_bits;
    const bool fits = shift + rank_bits <= 64;
    context_.parallel_for(size_, kGrain, [&, labels, words = words_](Range part) {
      layout_.pack(keys_, part, words);
      if (labels == nullptr || !fits) return;
#pragma GCC unroll 4
      for (int64_t i = part.begin; i < part.end; ++i) words[i] += labels[i] - i;
    });
    if (!fits) return group_in_pieces(rank_bits, labels);
    if (rank_bits > 0 && !std::is_sorted(words_, words_ + size_)) {
      radix_sort(&context_, words_, spare_, size_, shift, rank_bits);
    }
    const auto kept = [&](uint64_t word) { return word >> shift != layout_.left_out; };
    return split(std::partition_point(words_, words_ + size_, kept) - words_);
  }

 private:
  // Ranks too wide to fit beside a position are sorted a piece at a time. The words then take the
  // numbers of their groups, which do fit.
  Groups group_in_pieces(int rank_bits, const int64_t* labels) {
    const int shift = layout_.position_bits;
    const int room = 64 - shift;
    const auto rank_at = [&](int64_t i) {
      return layout_.rank(keys_[layout_.position(words_[i])]);
    };
    const auto set_rank = [&](int64_t i, uint64_t rank) {
      words_[i] = rank << shift | static_cast<uint64_t>(layout_.position(words_[i]));
    };
    for (int done = 0; done < rank_bits; done += room) {
      for (int64_t i = 0; done > 0 && i < size_; ++i) set_rank(i, rank_at(i) >> done);
      radix_sort(&context_, words_, spare_, size_, shift, std::min(room, rank_bits - done));
    }
    int64_t kept = 0;
    for (uint64_t group = 0; kept < size_ && rank_at(kept) != layout_.left_out; ++kept) {
      if (kept > 0 && rank_at(kept) != rank_at(kept - 1)) ++group;
      set_rank(kept, group);
    }
    Groups groups = split(kept);
    auto* keys = reinterpret_cast<int64_t*>(words_);
    for (int64_t g = 0; g < groups.count; ++g) keys[g] = keys_[groups.positions[groups.offsets[g]]];
    groups.keys = keys;
    for (int64_t i = 0; labels != nullptr && i < kept; ++i) spare_[i] = labels[spare_[i]];
    return groups;
  }

  // Turns the first `kept` sorted words into groups.
  Groups split(int64_t kept) {
    const int parts = context_.parts(kept, kGrain);
    auto* firsts = context_.scratch<int64_t>(parts + 1);
    std::fill_n(firsts, parts + 1, 0);
    auto* positions = reinterpret_cast<int64_t*>(spare_);
    context_.parallel_for(kept, kGrain, [&](Range part) {
      firsts[part.part + 1] = layout_.unpack(words_, part, positions);
    });
    for (int part = 0; part < parts; ++part) firsts[part + 1] += firsts[part];

    const int64_t count = firsts[parts];
    auto* keys = context_.scratch<int64_t>(count);
    auto* offsets = context_.scratch<int64_t>(count + 1);
    context_.parallel_for(kept, kGrain, [&](Range part) {
      const int64_t first = firsts[part.part];
      layout_.list_groups(words_, part, firsts[part.part + 1] - first, keys + first,
                          offsets + first);
    });
    offsets[count] = kept;
    return {count, keys, offsets, positions};
  }

  const Context& context_;
  IndexSpan keys_;
  KeyWords layout_;
  int64_t size_;
  uint64_t* words_;
  uint64_t* spare_;
};

}  // namespace

Groups group_by_key(const Context& context, IndexSpan keys, int64_t skip, const int64_t* labels) {
  static constexpr int64_t kNoOffsets[] = {0};
  const IndexBounds bounds = index_bounds(context, keys);
  if (bounds.max < 0) return {0, kNoOffsets, kNoOffsets, kNoOffsets};

  const int64_t lowest = std::max<int64_t>(bounds.min, 0);
  const auto highest_rank = static_cast<uint64_t>(bounds.max - lowest);
  const bool leaves_out = bounds.min < 0 || (bounds.min <= skip && skip <= bounds.max);
  const int64_t last_label = labels != nullptr ? labels[keys.size() - 1] : 0;
  return Grouper(context, keys,
                 {lowest, skip, highest_rank + 1, bits_for(std::max(keys.size(), last_label))})
      .group(bits_for(leaves_out ? highest_rank + 1 : highest_rank), labels);
}

}  // namespace oploom::kernels
