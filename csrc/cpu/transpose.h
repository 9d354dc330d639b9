// Transposes matrices of floats in registers.
#pragma once

#include "cpu/vector.h"

namespace mner::MNER_ISA {

// Alternates the lanes of `a` and `b`, starting from lane `first` of each.
template <int first, int... lane>
MNER_INLINE Vector interleave(Vector a, Vector b) {
  if constexpr (sizeof...(lane) < kLanes) {
    return interleave<first, lane..., sizeof...(lane)>(a, b);
  } else {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (first + lane / 2 + lane % 2 * kLanes)...);
#else
    return __builtin_shuffle(a, b, Mask{(first + lane / 2 + lane % 2 * kLanes)...});
#endif
  }
}

// Both sizes are multiples of kLanes. Interleaving a square's upper and lower rows log2(kLanes)
// times transposes it.
inline void transpose(const float* from, int64_t rows, int64_t columns, float* to) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      Vector square[kLanes], next[kLanes];
      for (int i = 0; i < kLanes; ++i) square[i] = load(from + (row + i) * columns + column);
#pragma GCC unroll 4
      for (int round = 1; round < kLanes; round *= 2) {
        for (int i = 0; i < kLanes / 2; ++i) {
          next[2 * i] = interleave<0>(square[i], square[i + kLanes / 2]);
          next[2 * i + 1] = interleave<kLanes / 2>(square[i], square[i + kLanes / 2]);
        }
        for (int i = 0; i < kLanes; ++i) square[i] = next[i];
      }
      for (int i = 0; i < kLanes; ++i) store(to + (column + i) * rows + row, square[i]);
    }
  }
}

}  // namespace mner::MNER_ISA
