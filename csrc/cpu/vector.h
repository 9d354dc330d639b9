// A vector of floats as wide as the instruction set that this file is being compiled for.
//
// Everything is in the namespace MNER_ISA, and kernels use no standard templates. Otherwise the
// linker could hand an AVX-512 copy of a shared inline function to a CPU that lacks AVX-512.
#pragma once

#include "core/types.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define MNER_INLINE inline __attribute__((always_inline))
// For hot loops, which then get the registers to themselves and a name in profiles.
#define MNER_NOINLINE __attribute__((noinline))

namespace mner::MNER_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

constexpr float kInfinity = __builtin_inff();

template <typename T, int lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(lanes * sizeof(T))));
};

using Vector = VectorOf<float, kLanes>::Type;
using Mask = VectorOf<int32_t, kLanes>::Type;
using Bits = VectorOf<uint32_t, kLanes>::Type;
using HalfBits = VectorOf<uint16_t, kLanes>::Type;

MNER_INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
MNER_INLINE int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }
MNER_INLINE int64_t round_up(int64_t count, int64_t size) { return divide_up(count, size) * size; }

// Subtracting zero keeps every value, so the compiler drops it. Adding zero would not keep -0.
MNER_INLINE Vector broadcast(float value) { return value - Vector{}; }

MNER_INLINE Vector lane_numbers() {
  Vector numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

MNER_INLINE Vector widen(HalfBits half) {
#if defined(__AVX512F__)
  return Vector(Bits(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(half))) << 16);
#elif defined(__AVX2__)
  return Vector(Bits(_mm256_cvtepu16_epi32(__m128i(half))) << 16);
#else
  return Vector(__builtin_convertvector(half, Bits) << 16);
#endif
}

// Rounds to the nearest even, as torch does.
MNER_INLINE HalfBits narrow(Vector value) {
  const Bits bits = Bits(value);
  const Bits rounded = value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000;
#if defined(__AVX512F__)
  return HalfBits(_mm512_maskz_cvtepi32_epi16(0xffff, __m512i(rounded >> 16)));
#else
  return __builtin_convertvector(rounded >> 16, HalfBits);
#endif
}

MNER_INLINE Vector load(const float* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

MNER_INLINE Vector load(const BFloat16* from) {
  HalfBits half;
  __builtin_memcpy(&half, from, sizeof half);
  return widen(half);
}

MNER_INLINE void store(float* to, Vector value) { __builtin_memcpy(to, &value, sizeof value); }

MNER_INLINE void store(BFloat16* to, Vector value) {
  const HalfBits half = narrow(value);
  __builtin_memcpy(to, &half, sizeof half);
}

MNER_INLINE void accumulate(float* to, Vector value) { store(to, load(to) + value); }

// The forms with a `count` touch that many elements, or a whole vector if it is more.
MNER_INLINE Vector load(const float* from, int64_t count, float filler = 0) {
  if (count >= kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_mask_loadu_ps(broadcast(filler), (1u << count) - 1, from);
#elif defined(__AVX2__)
  const Mask wanted = lane_numbers() < float(count);
  return wanted ? Vector(_mm256_maskload_ps(from, __m256i(wanted))) : broadcast(filler);
#else
  Vector value = broadcast(filler);
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
#endif
}

MNER_INLINE Vector load(const BFloat16* from, int64_t count) {
  if (count >= kLanes) return load(from);
  HalfBits half{};
  for (int lane = 0; lane < count; ++lane) half[lane] = from[lane].bits;
  return widen(half);
}

MNER_INLINE void store(float* to, Vector value, int64_t count) {
  if (count >= kLanes) return store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#else
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
#endif
}

MNER_INLINE void store(BFloat16* to, Vector value, int64_t count) {
  if (count >= kLanes) return store(to, value);
  const HalfBits half = narrow(value);
  for (int lane = 0; lane < count; ++lane) to[lane].bits = half[lane];
}

// Both give `b` where either is NaN.
MNER_INLINE Vector max(Vector a, Vector b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(__AVX2__)
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

MNER_INLINE Vector min(Vector a, Vector b) {
#if defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xffff, a, b);
#elif defined(__AVX2__)
  return _mm256_min_ps(a, b);
#else
  return a < b ? a : b;
#endif
}

// Bit `i` is set where lane `i` is.
MNER_INLINE unsigned lanes_of(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(mask));
#else
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

// Combines the two halves of a vector until one lane is left.
template <int lanes, typename Combine>
MNER_INLINE float reduce(typename VectorOf<float, lanes>::Type value, Combine combine) {
  if constexpr (lanes == 2) {
    return combine(value[0], value[1]);
  } else {
    typename VectorOf<float, lanes / 2>::Type halves[2];
    __builtin_memcpy(halves, &value, sizeof value);
    return reduce<lanes / 2>(combine(halves[0], halves[1]), combine);
  }
}

MNER_INLINE float sum_of(Vector value) {
  return reduce<kLanes>(value, [](auto a, auto b) { return a + b; });
}

MNER_INLINE float max_of(Vector value) {
  return reduce<kLanes>(value, [](auto a, auto b) { return a > b ? a : b; });
}

}  // namespace mner::MNER_ISA
