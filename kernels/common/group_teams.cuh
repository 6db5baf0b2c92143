// Reading contiguous rows in groups of neighbours, a team of lanes a group, to summarise each group.
#pragma once

#include "kernels/common/collectives.cuh"
#include "kernels/common/packs.cuh"

namespace oploom::cu {

class GroupTeams {
 public:
  static constexpr int kItemBits = 4;
  static constexpr int kItems = 1 << kItemBits;  // A lane's.
  static constexpr int kMostGroupBits = kItemBits + 5;

  // A group has 2^group_bits elements, but for a row's last.
  GroupTeams(int64_t rows, int64_t length, int group_bits)
      : rows_(rows),
        length_(length),
        team_bits_(group_bits - kItemBits),
        groups_(ceil_div(length, int64_t{1} << group_bits)) {}

  OPLOOM_HOST_DEVICE int64_t groups_in_row() const { return groups_.divisor(); }
  Grid grid() const {
    return {length_ > 0 ? ceil_div((rows_ * groups_in_row()) << team_bits_, kBlockSize) : 0};
  }

  struct Place {
    int64_t row;
    int64_t group;
  };

  // Spare teams repeat the last group.
  __device__ __forceinline__ Place place() const {
    const auto [row, group] =
        groups_(std::min(thread_index() >> team_bits_, rows_ * groups_in_row() - 1));
    return {row, group};
  }

  __device__ __forceinline__ int member() const {
    return static_cast<int>(threadIdx.x) & ((1 << team_bits_) - 1);
  }

  // Whether this thread is the one to write its group's summary.
  __device__ __forceinline__ bool leads() const {
    return member() == 0 && thread_index() >> team_bits_ < rows_ * groups_in_row();
  }

  // This lane's share of a group, with `pad(address of the group)` past the row's end. The
  // shares do not hang on where the row lies in memory.
  template <class T, class Pad>
  __device__ __forceinline__ void load(const T* row, int64_t index, T (&items)[kItems],
                                       const Pad& pad) const {
    constexpr int kWidth = kPackBytes / sizeof(T);
    const int64_t start = index << (team_bits_ + kItemBits);
    const T* group = row + start;
    const int size = static_cast<int>(std::min<int64_t>(length_ - start, kItems << team_bits_));
    const auto offset_of = [&](int j) {
      return ((j / kWidth << team_bits_) + member()) * kWidth + j % kWidth;
    };
    if (size < kItems << team_bits_) {
      const T padding = pad(group);
#pragma unroll
      for (int j = 0; j < kItems; ++j)
        items[j] = offset_of(j) < size ? group[offset_of(j)] : padding;
    } else if (reinterpret_cast<uintptr_t>(group) % kPackBytes != 0) {
#pragma unroll
      for (int j = 0; j < kItems; ++j) items[j] = group[offset_of(j)];
    } else {
#pragma unroll
      for (int j = 0; j < kItems; j += kWidth) {
        const ElementPack<T, kWidth> pack = load_pack<kWidth>(group + offset_of(j));
#pragma unroll
        for (int i = 0; i < kWidth; ++i) items[j + i] = pack.items[i];
      }
    }
  }

  template <class V, class Combine>
  __device__ __forceinline__ V reduce(V value, Combine combine) const {
    for (int distance = 1; distance < 1 << team_bits_; distance *= 2) {
      value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
    }
    return value;
  }

 private:
  int64_t rows_;
  int64_t length_;
  int team_bits_;
  Divider groups_;
};

}  // namespace oploom::cu
