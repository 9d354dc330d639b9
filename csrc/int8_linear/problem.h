// A linear layer with 8-bit weights, for serving on a CPU with AVX-512.
#pragma once

#include "core/types.h"

namespace mner::int8_linear {

// Outputs in a panel of weights, and inputs that one instruction sums.
constexpr int64_t kPanel = 64;
constexpr int64_t kGroup = 4;
// So that a sum of products of 255 and 127 fits in 32 bits.
constexpr int64_t kMostInputs = 1 << 16;

enum Term { kScale, kRowSum, kBias, kTerms };

struct Forward {
  int64_t rows, inputs, outputs;
  const float* input;     // [rows, inputs]
  const int8_t* weights;  // [panels, groups, kPanel, kGroup], padded with zeros
  const float* terms;     // [panels, kTerms, kPanel]
  bool applies_gelu;
  // If not null, the output is LayerNorm(residual + product), made while its rows are in cache.
  const float* residual;  // [rows, outputs]
  const float* norm;      // `outputs` gains, `outputs` shifts, and epsilon
  float* output;          // [rows, outputs]
};

// One source is compiled for each. Without VNNI, pairs of products are summed in 16 bits, which is
// exact only for weights within ±63.
void run_with_vnni(const Forward& problem, int threads);
void run_without_vnni(const Forward& problem, int threads);

}  // namespace mner::int8_linear
