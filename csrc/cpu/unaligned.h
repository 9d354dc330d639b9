// Runs of vectors that start anywhere in an aligned array.
//
// An unaligned AVX-512 access always straddles two cache lines and costs several aligned ones. So
// there a run is accessed as the aligned vectors around it, and shifted in registers. The array
// needs a vector of slack at its end.
#pragma once

#include "cpu/vector.h"

namespace mner::MNER_ISA {

template <int vectors>
class UnalignedRun {
 public:
  using Values = Vector[vectors];

  UnalignedRun() = default;

#ifdef __AVX512F__
  explicit UnalignedRun(int64_t start)
      : start_(start & -kLanes), shift_(int(start & (kLanes - 1)) - Mask{}) {}

  // `row` is aligned, and the run is at `row + start`.
  MNER_INLINE void read(const float* row, Values& values) const {
    Vector around[vectors + 1];
    for (int v = 0; v <= vectors; ++v) {
      Vector aligned = load(row + start_ + v * kLanes);
      asm("" : "+v"(aligned));  // or GCC loads it once for each use
      around[v] = aligned;
    }
    for (int v = 0; v < vectors; ++v) values[v] = select(around[v], around[v + 1], shift_);
  }

  MNER_INLINE void add(float* row, const Values& values) const {
    for (int v = 0; v <= vectors; ++v) {
      const Vector before = v > 0 ? values[v - 1] : Vector{};
      accumulate(row + start_ + v * kLanes,
                 select(before, v < vectors ? values[v] : Vector{}, kLanes - shift_));
    }
  }

 private:
  // The vector that starts at lane `first` of `a` and goes on into `b`.
  static MNER_INLINE Vector select(Vector a, Vector b, Mask first) {
    return _mm512_permutex2var_ps(a, __m512i(first + __builtin_convertvector(lane_numbers(), Mask)),
                                  b);
  }

  int64_t start_;
  Mask shift_;
#else
  explicit UnalignedRun(int64_t start) : start_(start) {}

  MNER_INLINE void read(const float* row, Values& values) const {
    for (int v = 0; v < vectors; ++v) values[v] = load(row + start_ + v * kLanes);
  }

  MNER_INLINE void add(float* row, const Values& values) const {
    for (int v = 0; v < vectors; ++v) accumulate(row + start_ + v * kLanes, values[v]);
  }

 private:
  int64_t start_;
#endif
};

}  // namespace mner::MNER_ISA
