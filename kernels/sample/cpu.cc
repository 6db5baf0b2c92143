// Keeps the weight of each block of a row instead of each token's, so an attempt (see settings.h)
// finds its block first and weighs that one again.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "kernels/common/convert.h"
#include "kernels/common/select.h"
#include "kernels/sample/settings.h"
#include "kernels/sample/weights.h"
#include "oploom/kernels/sample.h"

namespace oploom::kernels::sample {
namespace {

constexpr int64_t kBlocksPerThread = 48;

// Its exponential is just above the smallest normal float.
constexpr float kLightestExponent = -87;

int64_t blocks_in(int64_t size) { return ceil_div(size, kBlock); }

// Shares the blocks of `size` logits among the threads of `team`, if there is one.
void share_blocks(const Context* team, int64_t size, FunctionRef<void(Range)> body) {
  const int64_t blocks = blocks_in(size);
  team != nullptr ? team->parallel_for(blocks, kBlocksPerThread, body) : body({0, blocks, 0});
}

// The entry in which a running sum passes `left`, which becomes what is left on reaching it. It is
// never an entry of zero, even if rounding lets `left` exceed the whole sum.
int64_t spend(const float* weights, int64_t count, double& left) {
  // Going eight at a time shortens the chain of subtractions.
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const auto pair = [&](int64_t j) { return weights[i + j] + weights[i + j + 4]; };
    const float eight = (pair(0) + pair(2)) + (pair(1) + pair(3));
    if (left < eight) break;
    left -= eight;
  }
  for (; i < count; ++i) {
    if (left < weights[i]) return i;
    left -= weights[i];
  }
  int64_t last = count - 1;
  while (last > 0 && weights[last] == 0) --last;
  left += weights[last];
  return last;
}

// The tokens that are still in play, out of some logits.
class Candidates {
 public:
  // The blocks are shared among the threads of `team`, if there is one.
  Candidates(Logits logits, int64_t size, Weighing weighing, float* masses, const Context* team)
      : logits_(logits), size_(size), weighing_(weighing), masses_(masses), team_(team) {}

  // Finds the blocks' masses, unless they were given.
  Candidates& weighed() {
    update_masses([&](int64_t block) { return weigh_block(block, nullptr); });
    return *this;
  }

  // The weight of all the other tokens, before any is ruled out.
  double total_without(int64_t token) const {
    const int64_t own = token / kBlock;
    const int64_t end = std::min(size_, (own + 1) * kBlock);
    double sum = weigh(logits_ + own * kBlock, token % kBlock, weighing_);
    sum += weigh(logits_ + token + 1, end - token - 1, weighing_);
    for (int64_t block = 0; block < blocks_in(size_); ++block)
      sum += block == own ? 0 : masses_[block];
    return sum;
  }

  int64_t draw(const RowSettings& settings) {
    const double whole = total();
    double rest = whole;
    for (int64_t attempt = 0;; ++attempt) {
      double left = settings.random(attempt) * rest;
      const int64_t block = spend(masses_, blocks_in(size_), left);
      float weights[kBlock + kSummitsPerBlock];
      weigh_block(block, weights);
      const int64_t place = spend(weights, std::min(kBlock, size_ - block * kBlock), left);
      const int64_t drawn = block * kBlock + place;
      // Often the answer is the same however much is ahead.
      if (settings.keeps(weights[place], rest, whole)) return drawn;
      keep_ahead_of(drawn, weights[place]);
      rest = total();
      if (settings.keeps(weights[place], rest, whole)) return drawn;
    }
  }

 private:
  template <class MassOf>
  void update_masses(const MassOf& mass_of) {
    share_blocks(team_, size_, [&](Range range) {
      for (int64_t block = range.begin; block < range.end; ++block) masses_[block] = mass_of(block);
    });
  }

  double total() const { return std::accumulate(masses_, masses_ + blocks_in(size_), 0.0); }

  // Of the logits that equal the floor, those from `ties_end_` on are out.
  float weigh_block(int64_t block, float* weights) const {
    const Logits logits = logits_ + block * kBlock;
    const int64_t count = std::min(kBlock, size_ - block * kBlock);
    const int64_t early = std::clamp<int64_t>(ties_end_ - block * kBlock, 0, count);
    const float mass = early > 0 ? weigh(logits, early, weighing_, weights) : 0;
    if (early == count) return mass;
    return mass + weigh(logits + early, count - early, strictly_,
                        weights != nullptr ? weights + early : nullptr);
  }

  void keep_ahead_of(int64_t token, float weight) {
    weighing_.floor = logits_[token];
    strictly_ = weighing_;
    strictly_.floor = std::nextafter(weighing_.floor, INFINITY);
    ties_end_ = token;
    // A block that is lighter than the token has nothing that outranks it.
    update_masses([&](int64_t block) {
      return masses_[block] < 0.999F * weight ? 0 : weigh_block(block, nullptr);
    });
  }

  Logits logits_;
  int64_t size_;
  Weighing weighing_;
  Weighing strictly_{};
  int64_t ties_end_ = INT64_MAX;
  float* masses_;
  const Context* team_;
};

// The selections that find the best `k` of a row. Its `k`-th summit is a floor that the best all reach,
// and usually few others do.
struct Search {
  Search(int64_t top_k, DType dtype, int64_t size)
      : k(top_k),
        by_peaks(2 * k <= size / kBlock * kSummitsPerBlock && size <= INT32_MAX),
        in_row(Selection::of_rows(dtype, 1, size, k)),
        in_summits(Selection::of_rows(DType::kFloat32, 1, blocks_in(size) * kSummitsPerBlock, k)),
        in_list(Selection::of_rows(DType::kFloat32, 1, longest_list(k), k)) {}

  static int64_t longest_list(int64_t k) { return 2 * k + 32; }

  int64_t selecting_bytes() const {
    const int64_t bytes = scratch_bytes(in_row);
    return by_peaks ? std::max({bytes, scratch_bytes(in_summits), scratch_bytes(in_list)}) : bytes;
  }

  int64_t k;
  bool by_peaks;
  Selection in_row;
  Selection in_summits;
  Selection in_list;
};

// Otherwise only the best logit is wanted, which the survey has nearly found.
bool searches(int64_t top_k, int64_t size) { return top_k > 1 && top_k < size; }

// One thread's way through rows, with its scratch memory.
class RowSampler {
 public:
  RowSampler(const Context& context, int64_t size, int64_t most_kept, int64_t selecting_bytes)
      : size_(size),
        selecting_(context.scratch<std::byte>(selecting_bytes)),
        best_(context.scratch<float>(most_kept)),
        best_ids_(context.scratch<int64_t>(most_kept)),
        list_{0, context.scratch<float>(Search::longest_list(most_kept)),
              context.scratch<int32_t>(Search::longest_list(most_kept)),
              context.scratch<int32_t>(Search::longest_list(most_kept) + kPeaksPerBlock)},
        found_{context.scratch<float>(blocks_in(size)), context.scratch<float>(blocks_in(size)),
               context.scratch<float>(blocks_in(size)),
               context.scratch<float>(blocks_in(size) * kPeaksPerBlock),
               context.scratch<float>(blocks_in(size) * kSummitsPerBlock)},
        floats_(context.scratch<float>(size)) {}

  void sample(Logits logits, const RowSettings& settings, const Context* team, int64_t& id,
              float& logprob) {
    if (logits.dtype == DType::kFloat64) {
      convert_run(logits.data, logits.dtype, floats_, DType::kFloat32, size_);
      logits = {floats_, DType::kFloat32};
    }
    id = -1;
    logprob = NAN;
    if (!survey_row(logits, team)) {
      for (int64_t i = 0; i < size_; ++i) {
        if (std::isnan(logits[i])) return;
        floats_[i] = logits[i] == INFINITY ? 0 : -INFINITY;
      }
      logits = {floats_, DType::kFloat32};
      survey_row(logits, team);
    }
    if (searches(settings.top_k, size_)) {
      find_best(logits, Search(settings.top_k, logits.dtype, size_));
    } else {
      best_ids_[0] = find_first_best(logits);
    }
    const float top = logits[best_ids_[0]];
    if (top == -INFINITY) return;

    weigh_blocks_under(top);
    Candidates unfiltered(logits, size_, {top, 1}, found_.masses, team);
    // Leaving out the best token's 1 keeps a log-probability near 0 accurate.
    const double log_total = std::log1p(unfiltered.total_without(best_ids_[0]));
    const Weighing tempered{top, settings.sharpness};
    if (const int64_t k = settings.top_k; k < size_) {
      hwy::VQSort(best_ids_, k, hwy::SortAscending());
      for (int64_t i = 0; i < k; ++i) best_[i] = logits[best_ids_[i]];
      Candidates best({best_, DType::kFloat32}, k, tempered, found_.masses, team);
      id = best_ids_[best.weighed().draw(settings)];
    } else if (settings.sharpness == 1) {
      id = unfiltered.draw(settings);
    } else {
      id = Candidates(logits, size_, tempered, found_.masses, team).weighed().draw(settings);
    }
    logprob = static_cast<float>(logits[id] - top - log_total);
  }

 private:
  // The one pass over the whole row. Returns false if a logit is NaN or +inf.
  bool survey_row(Logits logits, const Context* team) {
    share_blocks(team, size_, [&](Range blocks) {
      const int64_t first = blocks.begin;
      survey(logits + first * kBlock, std::min(blocks.end * kBlock, size_) - first * kBlock,
             found_.from(first));
    });
    return std::none_of(found_.masses, found_.masses + blocks_in(size_),
                        [](float mass) { return std::isnan(mass); });
  }

  // A block keeps some mass only if one of its tokens has weight, as a draw must find one.
  void weigh_blocks_under(float top) {
    float origin = NAN;
    double scale = 0;
    for (int64_t block = 0; block < blocks_in(size_); ++block) {
      if (found_.tops[block] - top < kLightestExponent) {
        found_.masses[block] = 0;
        continue;
      }
      if (found_.origins[block] != origin) {
        origin = found_.origins[block];
        scale = std::exp(double{origin} - top);
      }
      found_.masses[block] = static_cast<float>(found_.masses[block] * scale);
    }
  }

  int64_t find_first_best(Logits logits) const {
    const float* top = std::max_element(found_.tops, found_.tops + blocks_in(size_));
    const int64_t first = (top - found_.tops) * kBlock;
    return first + first_reaching(logits + first, std::min(kBlock, size_ - first), *top);
  }

  // Fills `best_ids_`, best first.
  void find_best(Logits logits, const Search& search) {
    list_.most = search.in_list.length;
    int64_t count = -1;
    if (search.by_peaks) {
      select(search.in_summits, found_.summits, best_, best_ids_, selecting_);
      count = list_reaching(logits, size_, found_, best_[search.k - 1], list_);
    }
    if (count < 0) return select(search.in_row, logits.data, best_, best_ids_, selecting_);
    std::fill(list_.logits + count, list_.logits + list_.most, -INFINITY);
    select(search.in_list, list_.logits, best_, best_ids_, selecting_);
    for (int64_t i = 0; i < search.k; ++i) best_ids_[i] = list_.places[best_ids_[i]];
  }

  int64_t size_;
  std::byte* selecting_;
  float* best_;
  int64_t* best_ids_;
  Shortlist list_;
  Survey found_;
  float* floats_;
};

void sample_rows(const Context& context, const View<const void>& logits, const Settings& settings,
                 int64_t* ids, float* logprobs) {
  const int64_t rows = logits.shape[0];
  const int64_t size = logits.shape[1];
  settings.check(rows);
  if (rows == 0 || size == 0) {
    std::fill_n(ids, rows, -1);
    std::fill_n(logprobs, rows, NAN);
    return;
  }
  int64_t most_kept = 1;
  int64_t selecting_bytes = 0;
  for (int64_t row = 0, previous = 0; row < rows; ++row) {
    const int64_t k = settings.top_k(row);
    if (std::exchange(previous, k) == k || !searches(k, size)) continue;
    // Rows of doubles, and rows with +inf, are searched as floats.
    for (const DType dtype : {logits.dtype, DType::kFloat32}) {
      const Search search(k, dtype, size);
      most_kept = std::max(most_kept, search.k);
      selecting_bytes = std::max(selecting_bytes, search.selecting_bytes());
    }
  }
  const int64_t grain = 16384 / (size + 1024) + 1;
  const int parts = context.parts(rows, grain);
  RowSampler* samplers = context.scratch<RowSampler>(parts);
  for (int part = 0; part < parts; ++part) {
    std::construct_at(samplers + part, context, size, most_kept, selecting_bytes);
  }
  const auto run = [&](Range range, const Context* team) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Logits own = Logits{logits.data, logits.dtype} + row * size;
      samplers[range.part].sample(own, settings[row], team, ids[row], logprobs[row]);
    }
  };
  // The few rows that a last round would have are quicker with all threads in each.
  const int64_t spare = rows % context.threads();
  const int sharers = context.parts(blocks_in(size), kBlocksPerThread);
  const int64_t alone = 2 * spare <= sharers ? rows - spare : rows;
  context.parallel_for(alone, grain, [&](Range range) { run(range, nullptr); });
  run({alone, rows, 0}, &context);
}

}  // namespace

template <class T>
void cpu(const Context& context, const Args<T>& args) {
  sample_rows(context, args.logits.template as<const void>(), Settings(args), args.ids.data,
              args.logprobs.data);
}

OPLOOM_KERNEL(cpu)

}  // namespace oploom::kernels::sample
