// Scaled dot-product attention within packed sequences: forward only, for serving on a CPU.
#pragma once

#include "core/types.h"

namespace mner::self_attention {

enum Part { kQuery, kKey, kValue, kParts };

struct Forward {
  Packing packing;
  int64_t heads, width;    // the width of one head
  const float* projected;  // [rows, kParts, heads, width]
  float* output;           // [rows, heads, width]
};

}  // namespace mner::self_attention
