#include "kernels/common/key_words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/key_words.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<uint64_t>;
using Keys = hn::ScalableTag<int64_t>;

template <class Count>
HWY_INLINE hn::Vec<Keys> load_keys(IndexSpan keys, int64_t i, Count count) {
  if (keys.wide()) return load_widened(Keys(), static_cast<const int64_t*>(keys.data()) + i, count);
  const hn::Rebind<int32_t, Keys> d32;
  return hn::PromoteTo(Keys(),
                       load_widened(d32, static_cast<const int32_t*>(keys.data()) + i, count));
}

void pack_words(KeyWords layout, IndexSpan keys, Range part, uint64_t* words) {
  const Keys d;
  const auto lanes = hn::Iota(d, 0);
  for_each_vector(d, part.end - part.begin, [=](int64_t at, auto count) HWY_ATTR {
    const int64_t i = part.begin + at;
    const auto key = load_keys(keys, i, count);
    const auto rank = hn::IfThenElse(
        hn::Or(hn::IsNegative(key), hn::Eq(key, hn::Set(d, layout.skip))),
        hn::Set(d, static_cast<int64_t>(layout.left_out)), hn::Sub(key, hn::Set(d, layout.lowest)));
    const auto word =
        hn::Or(hn::ShiftLeftSame(rank, layout.position_bits), hn::Add(lanes, hn::Set(d, i)));
    store_narrowed(Words(), hn::BitCast(Words(), word), words + i, count);
  });
}

// Which of the words from `at` on have another rank than the word before. Lanes past `count` have
// zeros on both sides.
template <class Count>
HWY_INLINE hn::Mask<Words> begin_groups(const uint64_t* at, int position_bits, Count count) {
  const Words d;
  const auto change = hn::Xor(load_widened(d, at, count), load_widened(d, at - 1, count));
  return hn::Ne(hn::ShiftRightSame(change, position_bits), hn::Zero(d));
}

// These two take parts that do not include the very first word.
int64_t unpack_words(KeyWords layout, const uint64_t* words, Range part, int64_t* positions) {
  const Words d;
  const auto mask = hn::Set(d, (uint64_t{1} << layout.position_bits) - 1);
  size_t groups = 0;
  for_each_vector(d, part.end - part.begin, [&](int64_t at, auto count) HWY_ATTR {
    const int64_t i = part.begin + at;
    groups += hn::CountTrue(d, begin_groups(words + i, layout.position_bits, count));
    const auto position = hn::And(load_widened(d, words + i, count), mask);
    store_narrowed(Keys(), hn::BitCast(Keys(), position), positions + i, count);
  });
  return static_cast<int64_t>(groups);
}

void list_word_groups(KeyWords layout, const uint64_t* words, Range part, size_t groups,
                      int64_t* keys, int64_t* offsets) {
  const Keys d;
  const auto lanes = hn::Iota(d, 0);
  size_t group = 0;
  for_each_vector(d, part.end - part.begin, [&](int64_t at, auto count) HWY_ATTR {
    const int64_t i = part.begin + at;
    const auto begins = hn::RebindMask(d, begin_groups(words + i, layout.position_bits, count));
    const auto rank =
        hn::ShiftRightSame(load_widened(Words(), words + i, count), layout.position_bits);
    const auto key = hn::Add(hn::BitCast(d, rank), hn::Set(d, layout.lowest));
    const auto offset = hn::Add(lanes, hn::Set(d, i));
    // A store of only some lanes can be slow, and is needed only at the end.
    if (group + hn::Lanes(d) <= groups) {
      hn::StoreU(hn::Compress(key, begins), d, keys + group);
      hn::StoreU(hn::Compress(offset, begins), d, offsets + group);
    } else if (!hn::AllFalse(d, begins)) {
      hn::CompressBlendedStore(key, begins, d, keys + group);
      hn::CompressBlendedStore(offset, begins, d, offsets + group);
    }
    group += hn::CountTrue(d, begins);
  });
}

}  // namespace
}  // namespace oploom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels {

HWY_EXPORT(pack_words);
HWY_EXPORT(unpack_words);
HWY_EXPORT(list_word_groups);

void KeyWords::pack(IndexSpan keys, Range part, uint64_t* words) const {
  HWY_DYNAMIC_DISPATCH(pack_words)(*this, keys, part, words);
}

int64_t KeyWords::unpack(const uint64_t* words, Range part, int64_t* positions) const {
  const bool first = part.begin == 0;
  if (first) positions[part.begin++] = position(words[0]);
  return (first ? 1 : 0) + HWY_DYNAMIC_DISPATCH(unpack_words)(*this, words, part, positions);
}

void KeyWords::list_groups(const uint64_t* words, Range part, int64_t groups, int64_t* keys,
                           int64_t* offsets) const {
  if (part.begin == 0) {
    *keys++ = static_cast<int64_t>(words[0] >> position_bits) + lowest;
    *offsets++ = part.begin++;
    --groups;
  }
  HWY_DYNAMIC_DISPATCH(list_word_groups)(*this, words, part, groups, keys, offsets);
}

}  // namespace oploom::kernels
#endif
