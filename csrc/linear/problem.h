// A linear layer for serving on a CPU, as its kernels receive it.
#pragma once

#include "core/types.h"

namespace mner::linear {

// Inputs that one 8-bit instruction sums, and such groups in a run. Inputs are padded to whole
// runs.
constexpr int64_t kGroup = 4;
constexpr int64_t kGroupsInRun = 4;
constexpr int64_t kRun = kGroup * kGroupsInRun;
// So that a sum of products of 255 and 127 fits in 32 bits.
constexpr int64_t kMostInt8Inputs = 1 << 16;

// How a kernel wants its weights. Outputs are cut into panels, and padded with zeros.
enum class Format {
  // [panels, inputs, panel] floats.
  kFloat32,
  // [panels, groups, panel, kGroup] bytes.
  kInt8,
  // For x86 without VNNI, which multiplies bytes only in pairs, into 16 bits. Widening those costs
  // as much as the product, so a whole run is summed first. That is exact because the weights are
  // scaled to fit (see `narrow_scale`). Each run starts with [panel, 2] 16-bit offsets, which
  // centre its sums on zero.
  kInt8Narrow,
};

enum class Activation { kNone, kGelu, kTanhGelu, kRelu, kSilu, kTanh };

enum Term { kScale, kRowSum, kBias, kTerms };

struct Forward {
  int64_t rows, inputs, outputs;
  const float* input;  // [rows, inputs]
  const void* weights;
  const float* terms;  // [panels, kTerms, panel]
  Activation activation;
  float* output;  // [rows, outputs]
};

struct Kernel {
  const char* name;
  Format format;
  int64_t panel;
  void (*run)(const Forward& problem, int threads);
};

}  // namespace mner::linear
