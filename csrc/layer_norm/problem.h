// LayerNorm(rows + addend), in place, for serving on a CPU.
#pragma once

#include "core/types.h"

namespace mner::layer_norm {

struct Forward {
  int64_t rows, width;
  float* values;        // [rows, width]
  const float* addend;  // [rows, width], or null
  const float* gains;   // [width]
  const float* shifts;  // [width]
  float epsilon;
};

}  // namespace mner::layer_norm
