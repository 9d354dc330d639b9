// The bidirectional SRU recurrence, as the kernels receive it. Direction 0 reads left to right.
#pragma once

#include "core/types.h"

namespace mner::sru {

enum Projection { kCandidate, kForget, kReset, kProjections };
enum Parameter { kForgetWeight, kResetWeight, kForgetBias, kResetBias, kParameters };

struct Inputs {
  Packing packing;
  int64_t width;            // of one direction
  DType dtype;              // of every void pointer
  const void* projections;  // [rows, 2, kProjections, width]
  const void* skip;         // [rows, 2, width]
  const float* parameters;  // [2, kParameters, width]
  const float* dropout;     // [sequences, 2, width], or null
};

struct Forward : Inputs {
  void* output;   // [rows, 2, width]
  float* states;  // [rows, 2, width], or null when no backward pass follows
};

struct Backward : Inputs {
  const float* states;
  const void* output_grad;
  void* projections_grad;
  void* skip_grad;
  float* parameters_grad;  // [sequences, 2, kParameters, width]: the caller sums, in a fixed order
};

}  // namespace mner::sru
