// The exact probability of one span. It is scalar and short, so every back end shares it.
#pragma once

#include <math.h>

#include "core/portable.h"
#include "crf/problem.h"

namespace mner::crf {

// The log weight of a tag, on the scale that the next row's arrivals use.
MNER_PORTABLE float log_weight(const SpanProbabilities& problem, int64_t row, int64_t tag) {
  const float* arrivals = problem.arrivals + row * problem.tags;
  const float* emissions = problem.emissions + row * problem.tags;
  float best = -INFINITY;
  for (int64_t other = 0; other < problem.tags; ++other) {
    const float score = arrivals[other] + emissions[other];
    best = score > best ? score : best;
  }
  return arrivals[tag] + emissions[tag] - best;
}

// P(`from` at `row` | `to` at the next row), given the log weight of `from`.
MNER_PORTABLE float chance_before(const SpanProbabilities& problem, int64_t row, float weight,
                                  int64_t from, int64_t to) {
  return expf(weight + problem.transitions[from * problem.tags + to] -
              problem.arrivals[(row + 1) * problem.tags + to]);
}

// Walks the posterior chain backwards, from whatever follows the span to its first tag.
MNER_PORTABLE float span_probability(const SpanProbabilities& problem, const Span& span) {
  const int64_t last_row = span.end - 1;
  const int64_t last_tag = last_row == span.begin ? span.first : span.inside;
  float probability = problem.marginals[last_row * problem.tags + last_tag];
  const int64_t sequence_end = problem.packing.offsets[sequence_of(problem.packing, last_row) + 1];
  if (probability > 0 && span.end < sequence_end) {
    const float weight = log_weight(problem, last_row, last_tag);
    probability = 0;
    for (int64_t next = 0; next < problem.tags; ++next) {
      const float marginal = problem.marginals[span.end * problem.tags + next];
      if (next == span.inside || marginal == 0) continue;
      probability += marginal * chance_before(problem, last_row, weight, last_tag, next);
    }
  }
  for (int64_t row = last_row - 1; row >= span.begin && probability > 0; --row) {
    const int64_t tag = row == span.begin ? span.first : span.inside;
    probability *= chance_before(problem, row, log_weight(problem, row, tag), tag, span.inside);
  }
  return probability > 1 ? 1 : probability;
}

}  // namespace mner::crf
