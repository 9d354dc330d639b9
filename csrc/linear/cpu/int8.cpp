// Each row is rounded to 256 levels between its own extremes, and the sums of integers are exact.
#include "linear/cpu/blocks.h"

#ifdef __ARM_FEATURE_DOTPROD
#include <arm_neon.h>
#endif

namespace mner::MNER_ISA {
namespace {

using namespace linear;
using Bytes = VectorOf<uint8_t, kLanes>::Type;

// `add_products` adds to each lane the products of its four levels and four weights. On x86 it is
// in assembly, because around the intrinsics GCC copies every sum to another register and back.
//
// The sums count levels from kOrigin. Only NEON's levels are stored that way, as signed bytes.
#if defined(__ARM_FEATURE_DOTPROD)
constexpr Format kFormat = Format::kInt8;
constexpr int kOrigin = 128, kStoredOrigin = 128;

MNER_INLINE void add_products(Mask& sums, Mask levels, Mask weights) {
  sums = Mask(vdotq_s32(int32x4_t(sums), int8x16_t(levels), int8x16_t(weights)));
}
#elif defined(__AVX512VNNI__)
constexpr Format kFormat = Format::kInt8;
constexpr int kOrigin = 0, kStoredOrigin = 0;

MNER_INLINE void add_products(Mask& sums, Mask levels, Mask weights) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(weights));
}
#elif defined(__AVXVNNI__)
constexpr Format kFormat = Format::kInt8;
constexpr int kOrigin = 0, kStoredOrigin = 0;

MNER_INLINE void add_products(Mask& sums, Mask levels, Mask weights) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(levels), "x"(weights));
}
#else
#define MNER_NARROW_SUMS
constexpr Format kFormat = Format::kInt8Narrow;
constexpr int kOrigin = 128, kStoredOrigin = 0;

// Here each lane holds two sums of 16 bits. They may wrap on the way, but end within range.
MNER_INLINE void add_products(Mask& sums, Mask levels, Mask weights) {
  Mask pairs;
  asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
      : "+v"(sums), "=&v"(pairs)
      : "v"(levels), "v"(weights));
}

// Adds each lane's two sums to one of 32 bits. Those stay in memory, since the narrow sums fill the
// registers.
MNER_INLINE void add_halves(Mask& wide, Mask narrow) {
  static constexpr Mask kOnes = 0x10001 - Mask{};
  asm("vpmaddwd %2, %1, %1; vpaddd %0, %1, %1; vmovaps %1, %0"
      : "+m"(wide), "+v"(narrow)
      : "vm"(kOnes));
}
#endif

// Rounds numbers from 0 to 255 to bytes, counted from kStoredOrigin.
MNER_INLINE Bytes to_bytes(Vector levels) {
  // Adding this leaves the nearest integer in the low bits.
  const Bits rounded = Bits(levels + (0x1.8p23f - kStoredOrigin));
#if defined(__AVX512F__)
  return Bytes(_mm512_maskz_cvtepi32_epi8(0xffff, __m512i(rounded)));
#elif defined(__AVX2__)
  const __m256i gathered = _mm256_shuffle_epi8(__m256i(rounded), _mm256_set1_epi32(0x0c080400));
  return Bytes(_mm_cvtsi128_si64(
      _mm_unpacklo_epi32(_mm256_castsi256_si128(gathered), _mm256_extracti128_si256(gathered, 1))));
#else
  return __builtin_convertvector(rounded, Bytes);
#endif
}

class Int8Product {
 public:
  static constexpr bool kIsExact = false;
  static constexpr int64_t kInputBytes = 1;

  Int8Product(const Forward& problem, int64_t block_rows, Arena& arena)
      : problem_(problem),
        runs_(divide_up(problem.inputs, kRun)),
        levels_(arena.take<uint8_t>(block_rows * runs_ * kRun)),
        origins_(arena.take(block_rows)),
        steps_(arena.take(block_rows)) {}

  MNER_NOINLINE void read(int64_t row, const float* values) {
    const int64_t count = problem_.inputs;
    // Two of each, to hide their latency.
    const Vector first = broadcast(values[0]);
    Vector low[2] = {first, first}, high[2] = {first, first}, zero_if_finite[2] = {};
    for (int64_t i = 0; i < count; i += 2 * kLanes) {
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const int64_t at = i + half * kLanes;
        const Vector some = at < count ? load(values + at, count - at, values[0]) : first;
        low[half] = min(low[half], some), high[half] = max(high[half], some);
        zero_if_finite[half] += some - some;
      }
    }
    const float lowest = -max_of(-min(low[0], low[1]));
    const float step = (max_of(max(high[0], high[1])) - lowest) / 255;
    origins_[row] = lowest + kOrigin * step + sum_of(zero_if_finite[0] + zero_if_finite[1]);
    steps_[row] = step;
    const float per_step = step >= __FLT_MIN__ ? 1 / step : 0;
    uint8_t* levels = tile_at(row - row % kTileRows) + row % kTileRows * kRun;
    for (int64_t i = 0; i < runs_ * kRun; i += kRun, levels += kTileRows * kRun) {
#pragma GCC unroll 4
      for (int part = 0; part < kRun; part += kLanes) {
        const int64_t at = i + part;
        const Vector some = at < count ? load(values + at, count - at, lowest) : broadcast(lowest);
        const Bytes bytes = to_bytes((some - lowest) * per_step);
        __builtin_memcpy(levels + part, &bytes, sizeof bytes);
      }
    }
  }

#ifdef MNER_NARROW_SUMS
  MNER_NOINLINE void multiply(int64_t panel, int64_t first) {
    constexpr int64_t kRunVectors = (1 + kGroupsInRun) * kTileVectors;
    const Mask* weights = static_cast<const Mask*>(problem_.weights) + panel * runs_ * kRunVectors;
    const uint8_t* levels = tile_at(first);
    for_each_sum([&](int row, int v) { sums_[row][v] = Mask{}; });
    for (int64_t run = runs_; run > 0; --run, weights += kRunVectors, levels += kTileRows * kRun) {
      Tile narrow;
      for_each_sum([&](int row, int v) { narrow[row][v] = weights[v]; });
      add_run(narrow, levels, weights + kTileVectors);
      for_each_sum([&](int row, int v) { add_halves(sums_[row][v], narrow[row][v]); });
    }
    first_ = first;
  }
#else
  MNER_NOINLINE void multiply(int64_t panel, int64_t first) {
    constexpr int64_t kRunVectors = kGroupsInRun * kTileVectors;
    const Mask* weights = static_cast<const Mask*>(problem_.weights) + panel * runs_ * kRunVectors;
    const uint8_t* levels = tile_at(first);
    Tile sums = {};
    for (int64_t run = runs_; run > 0; --run, weights += kRunVectors, levels += kTileRows * kRun) {
      add_run(sums, levels, weights);
    }
    for_each_sum([&](int row, int v) { sums_[row][v] = sums[row][v]; });
    first_ = first;
  }
#endif

  MNER_INLINE Vector result(const float* terms, int row, int v) const {
    const Vector sum = __builtin_convertvector(sums_[row][v], Vector);
    return sum * (load(terms + kScale * kPanel) * steps_[first_ + row]) +
           (load(terms + kRowSum * kPanel) * origins_[first_ + row] + load(terms + kBias * kPanel));
  }

 private:
  using Tile = Mask[kTileRows][kTileVectors];

  template <typename Visit>
  static MNER_INLINE void for_each_sum(Visit visit) {
#pragma GCC unroll 6
    for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) visit(row, v);
    }
  }

  static MNER_INLINE void add_run(Tile& sums, const uint8_t* levels, const Mask* weights) {
#pragma GCC unroll 4
    for (int group = 0; group < kGroupsInRun; ++group, weights += kTileVectors) {
      for_each_sum([&](int row, int v) {
        int32_t four;
        __builtin_memcpy(&four, levels + row * kRun + group * kGroup, sizeof four);
        add_products(sums[row][v], four - Mask{}, weights[v]);
      });
    }
  }

  // The levels of a tile are [runs, kTileRows, kRun].
  uint8_t* tile_at(int64_t first) const { return levels_ + first * runs_ * kRun; }

  const Forward& problem_;
  const int64_t runs_;
  uint8_t* const levels_;
  // An input is its row's origin plus its step times its level.
  float *const origins_, *const steps_;
  int64_t first_ = 0;
  Tile sums_;
};

}  // namespace

extern const Kernel kInt8Linear{MNER_NAME_OF(MNER_ISA), kFormat, kPanel,
                                BlockWorker<Int8Product>::run_all};

}  // namespace mner::MNER_ISA
