// Decodes one head's emissions into scored spans, as in mner/layers/crf.py.
#pragma once

#include <vector>

#include "engine/layer.h"

namespace mner::engine {

// `begin` and `end` count the tokens of all the texts. `label` is its place among the head's.
struct ScoredSpan {
  int64_t begin, end, label;
  float probability;
};

class Head {
 public:
  // [tags + 2, tags], where minus infinity forbids. Tag 0 is O, and label n has 2n + 1 and 2n + 2.
  explicit Head(Weights transitions);

  int64_t tags() const { return transitions_.shape[1]; }
  // `emissions` is [tokens of all the texts, tags].
  std::vector<ScoredSpan> decode(const float* emissions, const Sequences& texts) const;

 private:
  Weights transitions_;
};

}  // namespace mner::engine
