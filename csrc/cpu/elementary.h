// Vector exp, log and sigmoid, each within a few units in the last place. NaN passes through.
#pragma once

#include "cpu/vector.h"

namespace mner::MNER_ISA {

constexpr float kLn2 = 0.693147180559945f;
// Beyond this, e^x or e^-x is no normal float.
constexpr float kExpLimit = 87;

// e^x = 2^n e^r with a whole n and |r| <= ln 2 / 2, for |x| <= kExpLimit.
MNER_INLINE Vector exp_in_range(Vector x) {
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
  constexpr float kLn2Head = 0x1.62e4p-1f, kLn2Tail = 0x1.7f7d1cp-20f;
  const Vector shifted = x * (1 / kLn2) + kRounder;
  const Vector n = shifted - kRounder;
  const Vector r = x - n * kLn2Head - n * kLn2Tail;
  const Vector r2 = r * r;
  const Vector high = (r * (1.f / 120) + 1.f / 24) + r2 * (1.f / 720);
  const Vector series = (r + 1) + r2 * ((r * (1.f / 6) + 0.5f) + r2 * high);
  return series * Vector((Bits(shifted) + 127) << 23);
}

// For x <= kExpLimit. Exactly zero for very negative x, so that minus infinity means "never".
MNER_INLINE Vector exp(Vector x) { return x < -kExpLimit ? Vector{} : exp_in_range(x); }

MNER_INLINE Vector sigmoid(Vector x) {
  // Saturated long before kExpLimit, and stopping early keeps products clear of slow subnormals.
  constexpr float kSaturated = 30;
  return 1 / (1 + exp_in_range(min(broadcast(kSaturated), max(broadcast(-kSaturated), -x))));
}

// For finite x. Minus infinity below the normal floats.
MNER_INLINE Vector log(Vector x) {
  // x = 2^n m with m within a factor of sqrt 2 from 1; ln m = 2 atanh((m - 1) / (m + 1)).
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  const Mask n = Mask(Bits(x) - kRootOfHalf) >> 23;
  const Vector m = Vector(Bits(x) - (Bits(n) << 23));
  const Vector t = (m - 1) / (m + 1), t2 = t * t;
  const Vector series = (t2 * (2.f / 3) + 2) + t2 * t2 * (t2 * (2.f / 7) + 2.f / 5);
  const Vector result = t * series + (__builtin_convertvector(n, Vector) * kLn2 + (x - x));
  return x < __FLT_MIN__ ? broadcast(-kInfinity) : result;
}

}  // namespace mner::MNER_ISA
