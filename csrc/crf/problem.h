// The linear-chain CRF, as the kernels receive it. A score of minus infinity forbids its choice.
#pragma once

#include "core/types.h"

namespace mner::crf {

constexpr int64_t kMaxTags = 1024;

// The rows of `transitions` that follow the `tags` square ones.
enum Edge { kStart, kEnd, kEdges };

struct Inputs {
  Packing packing;
  int64_t tags;
  const float* emissions;    // [rows, tags]
  const float* transitions;  // [tags + kEdges, tags], from row to column
};

struct Viterbi : Inputs {
  int64_t* path;     // [rows]
  float* workspace;  // [rows, tags]; only CUDA touches it
};

struct Forward : Inputs {
  // [sequences]. Doubles, because a loss is the small difference of two large ones.
  double* log_partition;
  // [rows, tags]: the log weight of all paths that arrive at a tag, before its own emission, on the
  // scale where the best tag of the step before has weight one.
  float* arrivals;
};

struct Backward : Inputs {
  const float* arrivals;
  const float* scales;      // [sequences]: multiplies everything below
  float* marginals;         // [rows, tags]: the gradient of the log partition by the emissions
  float* transitions_grad;  // [sequences, tags + kEdges, tags], or null
};

// Tag `first` at row `begin`, tag `inside` up to row `end`, and any tag but `inside` there.
struct Span {
  int64_t begin, end, first, inside;
};

struct SpanProbabilities : Inputs {
  const float* arrivals;
  const float* marginals;
  const Span* spans;
  int64_t span_count;
  float* probabilities;  // [span_count]
};

}  // namespace mner::crf
