#include "kernels/moe_gate/scores.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/moe_gate/scores.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/common/exp-inl.h"
#include "kernels/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oploom::kernels::moe_gate::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = kernels::HWY_NAMESPACE;

void sigmoid(const float* logits, int64_t size, float* scores) {
  const hn::ScalableTag<float> d;
  simd::for_each_vector(d, size, [&](int64_t i, auto count) HWY_ATTR {
    const auto logit = simd::load_widened(d, logits + i, count);
    const auto small = simd::exp_nonpositive(d, hn::Neg(hn::Abs(logit)));
    const auto one = hn::Set(d, 1.0F);
    const auto above = hn::IfThenElse(hn::Gt(logit, hn::Zero(d)), one, small);
    simd::store_narrowed(d, hn::Div(above, hn::Add(one, small)), scores + i, count);
  });
}

// A row's last vector is kept apart, padded with -inf, and a short row is only that. Each step waits
// long for its sum or maximum, so several rows take it in turn.
template <class D>
void softmax(D d, const float* logits, int64_t tokens, int64_t experts, float* scores) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  constexpr int64_t kTogether = 8;
  const int64_t whole = (experts - 1) / kLanes * kLanes;
  const int64_t rest = experts - whole;
  for (int64_t first = 0; first < tokens; first += kTogether) {
    const int64_t rows = std::min(kTogether, tokens - first);
    hn::Vec<D> lasts[kTogether];
    hn::Vec<D> tops[kTogether];
    hn::Vec<D> totals[kTogether];
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = logits + (first + row) * experts;
      auto top = lasts[row] = rest == kLanes
                                  ? hn::LoadU(d, from + whole)
                                  : hn::LoadNOr(hn::Neg(hn::Inf(d)), d, from + whole, rest);
      for (int64_t i = 0; i < whole; i += kLanes) top = hn::Max(top, hn::LoadU(d, from + i));
      tops[row] = hn::MaxOfLanes(d, top);
    }
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t at = (first + row) * experts;
      auto total = lasts[row] = simd::exp_nonpositive(d, hn::Sub(lasts[row], tops[row]));
      for (int64_t i = at; i < at + whole; i += kLanes) {
        const auto weights = simd::exp_nonpositive(d, hn::Sub(hn::LoadU(d, logits + i), tops[row]));
        hn::StoreU(weights, d, scores + i);
        total = hn::Add(total, weights);
      }
      totals[row] = total;
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* to = scores + (first + row) * experts;
      const auto share = hn::Div(hn::Set(d, 1.0F), hn::SumOfLanes(d, totals[row]));
      for (int64_t i = 0; i < whole; i += kLanes) {
        hn::StoreU(hn::Mul(hn::LoadU(d, to + i), share), d, to + i);
      }
      simd::store_first(d, hn::Mul(lasts[row], share), to + whole, rest);
    }
  }
}

void score_rows(const float* logits, int64_t tokens, int64_t experts, bool is_softmax,
                float* scores, const float* bias, float* biased) {
  const hn::ScalableTag<float> d;
  if (!is_softmax) {
    sigmoid(logits, tokens * experts, scores);
  } else if (experts <= 8) {
    softmax(hn::CappedTag<float, 8>(), logits, tokens, experts, scores);
  } else {
    softmax(d, logits, tokens, experts, scores);
  }
  if (bias == nullptr) return;
  for (int64_t token = 0; token < tokens; ++token, scores += experts, biased += experts) {
    simd::for_each_vector(d, experts, [&](int64_t i, auto count) HWY_ATTR {
      const auto sum =
          hn::Add(simd::load_widened(d, scores + i, count), simd::load_widened(d, bias + i, count));
      simd::store_narrowed(d, sum, biased + i, count);
    });
  }
}

}  // namespace
}  // namespace oploom::kernels::moe_gate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oploom::kernels::moe_gate {

HWY_EXPORT(score_rows);

void score_tokens(const float* logits, int64_t tokens, int64_t experts, bool softmax, float* scores,
                  const float* bias, float* biased) {
  HWY_DYNAMIC_DISPATCH(score_rows)(logits, tokens, experts, softmax, scores, bias, biased);
}

}  // namespace oploom::kernels::moe_gate
#endif
