// Shares the lines of a tensor, or pieces of a few long ones, among threads. The selection itself
// is in kernels/common/select.h.
#include <algorithm>
#include <cstdlib>

#include "kernels/common/select.h"
#include "oploom/kernels/top_k.h"

namespace oploom::kernels::top_k {
namespace {

// The least work worth a thread, in elements read.
constexpr int64_t kGrain = 49152;

// How many elements of strided lines are copied at once, so that the copy stays in cache.
constexpr int64_t kStagedElements = 65536;

// The lines of a tensor, as sets within which they are evenly spaced in the input and the output.
struct LineSets {
  Selection set;
  Dims shape;  // Of the sets.
  Dims input_strides;
  Dims output_strides;
};

LineSets find_lines(const View<const void>& x, int axis, int64_t k, bool largest,
                    const Dims& output_strides) {
  LineSets sets{
      .set = {}, .shape = x.shape, .input_strides = x.strides, .output_strides = output_strides};
  sets.shape[axis] = 1;
  coalesce(sets.shape, {&sets.input_strides, &sets.output_strides});
  // A set runs along the axis whose lines are closest together, if it has enough to be worth a call.
  const bool few_suffice = k <= 2 && x.shape[axis] >= 32 && size_of(x.dtype) >= 4;
  const int64_t enough = x.shape[axis] >= 1024 ? 2 : kLinesAtOnce / (few_suffice ? 4 : 2);
  const auto cost = [&](int i) {
    return std::pair(-std::min(sets.shape[i], enough), std::abs(sets.input_strides[i]));
  };
  int best = 0;
  for (int i = 1; i < sets.shape.size(); ++i) best = cost(i) < cost(best) ? i : best;
  if (sets.shape[best] < enough) {
    best = static_cast<int>(std::ranges::max_element(sets.shape) - sets.shape.begin());
  }
  sets.set = {.dtype = x.dtype,
              .largest = largest,
              .lines = sets.shape[best],
              .length = x.shape[axis],
              .k = k,
              .input = {sets.input_strides[best], x.strides[axis]},
              .output = {sets.output_strides[best], output_strides[axis]}};
  sets.shape[best] = 1;
  return sets;
}

// How many lines of a set stay with one thread: neighbours that share cache lines or vectors.
int64_t bundle_of(const Selection& set) {
  const bool interleaved =
      std::abs(set.input.row) < std::abs(set.input.column) || set.output.column != 1;
  const bool sorted_apart =
      set.lines < 2 * kLinesAtOnce && set.length >= 4096 && 64 * set.k > set.length;
  return (interleaved && !sorted_apart) || set.length < 256 ? kLinesAtOnce : 1;
}

int64_t bundles_in(const Selection& set) { return ceil_div(set.lines, bundle_of(set)); }

// Into how many pieces to cut each line, to occupy the threads or to keep copies small.
int64_t count_pieces(const Context& context, const LineSets& sets) {
  const Selection& set = sets.set;
  if (set.length < 2048) return 1;
  const int64_t bundles = sets.shape.product() * bundles_in(set);
  const int64_t width = std::min(set.lines, bundle_of(set));
  // Every piece collects and sorts k of its own, so it takes more work to be worth a thread.
  const int64_t per_element = set.input.column != 1 || size_of(set.dtype) == 8 ? 2 : 1;
  const int64_t work = bundles * width * (set.length * per_element + 32 * set.k);
  const int64_t threads = context.parts(work, 2 * kGrain);
  int64_t wanted = ceil_div(set.length, kLongestFilteredLine / 2);
  if (bundles % threads != 0 && bundles < 4 * threads) wanted = std::max(wanted, threads);
  if (set.input.column != 1) {
    const int64_t cached =
        std::min(width * set.length / kStagedElements, set.length / (1024 * set.k));
    wanted = std::max(wanted, cached / threads * threads);
  }
  return std::clamp<int64_t>(set.length / (32 * set.k), 1, wanted);
}

// Selects from each of `pieces` pieces of every line, and puts their results side by side. The
// last piece takes the remainder.
void select_pieces(const Context& context, const LineSets& sets, int64_t pieces, const void* input,
                   void* values, int64_t* indices) {
  const Selection& set = sets.set;
  const int64_t item = size_of(set.dtype);
  const int64_t bundle = bundle_of(set);
  const int64_t bundles = bundles_in(set);
  const int64_t set_count = sets.shape.product();
  const int64_t length = set.length / pieces;
  const auto piece_of = [&](int64_t piece) {
    Selection selection = set;
    selection.length = piece + 1 < pieces ? length : set.length - piece * length;
    return selection;
  };
  const int64_t bytes =
      std::max(scratch_bytes(piece_of(pieces - 1)), pieces > 1 ? scratch_bytes(piece_of(0)) : 0);

  // Where the sets' results interleave, a thread takes the same bundles of every set.
  const bool interleaved = set.output.row > (set.output.column == 1 ? set.k : 1);
  const int64_t joint_sets = interleaved && bundles >= 4 * context.threads() ? set_count : 1;
  const int64_t rounds = set_count / joint_sets;
  const int64_t count = pieces * rounds * bundles;
  const int64_t work = joint_sets * std::min(bundle, set.lines) * (length + 32 * set.k);
  // Too few long sorts to go round take turns, each on all the threads.
  const bool take_turns = pieces == 1 && set.k >= 8192 && count < context.threads();
  const int64_t grain = take_turns ? count : ceil_div(kGrain, work);
  std::byte* scratch = context.scratch<std::byte>(bytes * context.parts(count, grain));
  const auto run = [&](Range range) {
    for (int64_t next = range.begin; next < range.end;) {
      const int64_t piece = next / bundles / rounds;
      const int64_t round = next / bundles % rounds;
      const int64_t first = next % bundles * bundle;
      const int64_t taken = std::min(bundles - next % bundles, range.end - next);
      Selection selection = piece_of(piece);
      selection.lines = std::min(taken * bundle, set.lines - first);
      for (int64_t which = round * joint_sets; which < (round + 1) * joint_sets; ++which) {
        const int64_t from = offset_of(which, sets.shape, sets.input_strides) +
                             first * set.input.row + piece * length * set.input.column;
        const int64_t to = offset_of(which, sets.shape, sets.output_strides) +
                           first * set.output.row + piece * set.k * set.output.column;
        select(selection, static_cast<const std::byte*>(input) + from * item,
               static_cast<std::byte*>(values) + to * item, indices + to,
               scratch + range.part * bytes, take_turns ? &context : nullptr);
      }
      next += taken;
    }
  };
  if (take_turns) return run({0, count, 0});
  context.parallel_for(count, grain, run);
}

void select_along(const Context& context, const View<const void>& x, int axis, int64_t k,
                  bool largest, void* values, int64_t* indices) {
  Dims shape = x.shape;
  shape[axis] = k;
  const LineSets sets = find_lines(x, axis, k, largest, contiguous_strides(shape));
  const int64_t pieces = count_pieces(context, sets);
  if (pieces == 1) return select_pieces(context, sets, 1, x.data, values, indices);

  // The pieces' winners, in the pieces' order, form a shorter line with the same best and ties.
  shape[axis] = pieces * k;
  const Dims strides = contiguous_strides(shape);
  std::byte* winners = context.scratch<std::byte>(shape.product() * size_of(x.dtype));
  int64_t* places = context.scratch<int64_t>(shape.product());
  select_pieces(context, find_lines(x, axis, k, largest, strides), pieces, x.data, winners, places);
  select_along(context, {winners, x.dtype, shape, strides}, axis, k, largest, values, indices);
  const auto [outer, length, inner] = split_at(shape, axis);
  const int64_t piece_length = x.shape[axis] / pieces;
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t j = 0; j < k; ++j) {
      for (int64_t i = 0; i < inner; ++i, ++indices) {
        *indices = *indices / k * piece_length + places[(o * length + *indices) * inner + i];
      }
    }
  }
}

}  // namespace

void cpu(const Context& context, const Args& args) {
  if (args.values.size() == 0) return;
  select_along(context, args.x.at_least_1d(), args.axis, args.k, args.largest, args.values.data,
               args.indices.data);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::top_k
