// Scalar code that every back end shares. Its linkage is internal, so each compilation keeps its
// own.
#pragma once

#include "core/types.h"

#ifdef __CUDACC__
#define MNER_PORTABLE static inline __host__ __device__
#else
#define MNER_PORTABLE static inline
#endif

namespace mner {

// The first index from `low` up to `high` whose value is not below `wanted`, or else `high`.
MNER_PORTABLE int64_t first_not_below(const int64_t* rising, int64_t low, int64_t high,
                                      int64_t wanted) {
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (rising[middle] < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

MNER_PORTABLE int64_t sequence_of(const Packing& packing, int64_t row) {
  return first_not_below(packing.offsets, 1, packing.sequences, row + 1) - 1;
}

}  // namespace mner
