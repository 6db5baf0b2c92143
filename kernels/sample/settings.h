// A row's parameters and random numbers, which every back end reads alike.
//
// All of them draw by rejection, which needs no sort. Attempt n takes the n-th random number, and
// picks a token in proportion to its weight, going through the tokens in the order of their ids.
// The filters keep a leading part of the ranking. If they do not keep the token, they keep nothing
// ranked behind it either, so the next attempt picks among the tokens ranked ahead of it.
#pragma once

#include <cfloat>
#include <cstdint>

#include "kernels/common/float_span.h"
#include "kernels/common/index_span.h"
#include "oploom/runtime/error.h"
#include "oploom/runtime/random.h"

namespace oploom::kernels::sample {

enum class Parameter : uint8_t { kNone, kTemperature, kTopK, kTopP, kMinP };

// A parameter whose value is out of range, if there is one.
struct Mistake {
  Parameter parameter;
  double value;
};

inline ValueError error_of(Mistake mistake, int64_t row) {
  const auto error = [&](const char* name, const char* rule, auto value) {
    return ValueError(concat(name, " must be ", rule, ", but it is ", value, " for row ", row));
  };
  switch (mistake.parameter) {
    case Parameter::kTemperature:
      return error("temperature", "finite and at least 0", mistake.value);
    case Parameter::kTopK:
      return error("top_k", "at least 0", static_cast<int64_t>(mistake.value));
    default:
      return error(mistake.parameter == Parameter::kTopP ? "top_p" : "min_p", "from 0 to 1",
                   mistake.value);
  }
}

struct RowSettings {
  float sharpness;  // One over the temperature, which is finite and above 0.
  int64_t top_k;    // From 1 to the vocabulary's size, unless that is 0.
  float top_p;
  float min_p;
  uint64_t stream;

  OPLOOM_HOST_DEVICE double random(int64_t attempt) const { return random_unit(stream, attempt); }

  // Whether a token is kept, given its weight relative to the best token's, the weight of those
  // ranked ahead of it, and that of all the top k.
  OPLOOM_HOST_DEVICE bool keeps(double weight, double ahead, double total) const {
    return ahead == 0 || (weight >= min_p && (top_p == 1 || ahead < top_p * total));
  }
};

// A scalar, or one value a row.
template <class Span>
struct PerRow {
  explicit PerRow(const View<const void>& view)
      : values(view), step(view.present ? view.rank() : 0) {}
  OPLOOM_HOST_DEVICE auto operator[](int64_t row) const { return values[row * step]; }

  Span values;
  int step;
};

class Settings {
 public:
  // Takes a fresh seed if the call has none.
  template <class Args>
  explicit Settings(const Args& args)
      : temperature_(args.temperature),
        top_k_(args.top_k),
        top_p_(args.top_p),
        min_p_(args.min_p),
        seed_(args.seed),
        offset_(args.offset),
        vocabulary_(args.logits.shape[1]),
        seeded_(args.seed.present),
        fresh_seed_(seeded_ ? 0 : next_seed()) {}

  OPLOOM_HOST_DEVICE Mistake mistake_in(int64_t row) const {
    const auto within = [](float value, float most) { return value >= 0 && value <= most; };
    if (!within(temperature_[row], FLT_MAX)) return {Parameter::kTemperature, temperature_[row]};
    if (top_k_[row] < 0) return {Parameter::kTopK, static_cast<double>(top_k_[row])};
    if (!within(top_p_[row], 1)) return {Parameter::kTopP, top_p_[row]};
    if (!within(min_p_[row], 1)) return {Parameter::kMinP, min_p_[row]};
    return {Parameter::kNone, 0};
  }

  void check(int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      const Mistake mistake = mistake_in(row);
      if (mistake.parameter != Parameter::kNone) throw error_of(mistake, row);
    }
  }

  OPLOOM_HOST_DEVICE float sharpness(int64_t row) const {
    const float temperature = temperature_[row];
    return temperature > FLT_MIN ? 1 / temperature : 1 / FLT_MIN;
  }

  OPLOOM_HOST_DEVICE int64_t top_k(int64_t row) const {
    const int64_t given = temperature_[row] == 0 ? 1 : top_k_[row];
    return given > 0 && given < vocabulary_ ? given : vocabulary_;
  }

  OPLOOM_HOST_DEVICE RowSettings operator[](int64_t row) const {
    // Mixing 0 gives 0, so a lone row draws the same from a scalar seed as from its own.
    const uint64_t seed =
        (seeded_ ? seed_[row] : fresh_seed_) ^ mix_bits(seed_.step == 0 ? row : 0);
    return {.sharpness = sharpness(row),
            .top_k = top_k(row),
            .top_p = top_p_[row],
            .min_p = min_p_[row],
            .stream = random_bits(seed, offset_[row])};
  }

 private:
  PerRow<FloatSpan> temperature_;
  PerRow<IndexSpan> top_k_;
  PerRow<FloatSpan> top_p_;
  PerRow<FloatSpan> min_p_;
  PerRow<IndexSpan> seed_;
  PerRow<IndexSpan> offset_;
  int64_t vocabulary_;
  bool seeded_;
  int64_t fresh_seed_;
};

}  // namespace oploom::kernels::sample
