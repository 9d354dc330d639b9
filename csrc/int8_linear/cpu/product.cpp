// Each row is rounded to 256 levels between its own extremes, and sums of integers are exact. So a
// row's output depends on no other row, and on no choice of tiles or threads.
#include "cpu/tasks.h"
#include "int8_linear/problem.h"

namespace mner::MNER_ISA {
namespace {

using namespace int8_linear;

constexpr int kTileRows = 6;
constexpr int kTileVectors = kPanel / kLanes;
// Rows that share one reading of the weights. Their bytes stay in the second-level cache.
constexpr int64_t kBlockRows = 16 * kTileRows;

// x Φ(x), with a polynomial for Φ. It is within 0.001, which is far less than rounding costs.
MNER_INLINE Vector gelu(Vector x) {
  constexpr float kReach = 4;
  constexpr float kCoefficients[] = {2.15435860e-08f,  -1.53015951e-06f, 4.64739491e-05f,
                                     -7.98207070e-04f, 8.68681422e-03f,  -6.43587339e-02f,
                                     3.97701879e-01f};
  x = max(broadcast(-kReach), x);
  const Vector within = min(broadcast(kReach), x), square = within * within;
  Vector series = broadcast(kCoefficients[0]);
  for (int i = 1; i < 7; ++i) series = series * square + kCoefficients[i];
  return x * (within * series + 0.5f);
}

// Adds to each lane the products of its four levels and four weights. Around the intrinsics, GCC
// copies every sum to another register and back.
MNER_INLINE void add_products(Mask& sums, Mask levels, Mask weights) {
#ifdef __AVX512VNNI__
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(weights));
#else
  Mask pairs;
  asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
      : "+v"(sums), "=&v"(pairs)
      : "v"(levels), "v"(weights), "v"(Mask(_mm512_set1_epi16(1))));
#endif
}

class Worker {
 public:
  struct Job : Forward {
    int64_t block_rows;
  };

  Worker(const Job& job, Arena& arena)
      : job_(job),
        groups_(divide_up(job.inputs, kGroup)),
        stride_(round_up(job.inputs, kLanes)),
        levels_(arena.take<uint8_t>(job.block_rows * stride_)) {}

  void prepare() { __builtin_memset(levels_, 0, job_.block_rows * stride_); }

  void run(int64_t task) {
    const int64_t first = task * job_.block_rows, rows = min(job_.block_rows, job_.rows - first);
    for (int64_t row = 0; row < rows; ++row) round(job_.input + (first + row) * job_.inputs, row);
    for (int64_t panel = 0; panel * kPanel < job_.outputs; ++panel) {
      for (int64_t row = 0; row < rows; row += kTileRows) {
        multiply(panel, row);
        finish(panel, row, min(kTileRows, rows - row), job_.output + (first + row) * job_.outputs);
      }
    }
    if (!job_.residual) return;
    for (int64_t row = first; row < first + rows; ++row) {
      add_and_normalise(job_.residual + row * job_.outputs, job_.output + row * job_.outputs);
    }
  }

 private:
  void add_and_normalise(const float* residual, float* values) const {
    const int64_t count = job_.outputs;
    Vector sum{}, squares{};
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector some = load(values + i, count - i) + load(residual + i, count - i);
      store(values + i, some, count - i);
      sum += some;
    }
    const float mean = sum_of(sum) / count;
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector centred = load(values + i, count - i, mean) - mean;
      squares += centred * centred;
    }
    const float *gains = job_.norm, *shifts = gains + count, epsilon = shifts[count];
    const float scale = 1 / __builtin_sqrtf(sum_of(squares) / count + epsilon);
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector normal = (load(values + i, count - i) - mean) * scale;
      store(values + i, normal * load(gains + i, count - i) + load(shifts + i, count - i),
            count - i);
    }
  }

  void round(const float* values, int64_t row) {
    const int64_t count = job_.inputs;
    Vector low = broadcast(values[0]), high = low, zero_if_finite{};
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector some = load(values + i, count - i, values[0]);
      low = min(low, some), high = max(high, some), zero_if_finite += some - some;
    }
    const float lowest = -max_of(-low), step = (max_of(high) - lowest) / 255;
    lowest_[row] = lowest + sum_of(zero_if_finite);
    step_[row] = step;
    const float per_step = step >= __FLT_MIN__ ? 1 / step : 0;
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector level = (load(values + i, count - i, lowest) - lowest) * per_step;
      _mm512_mask_cvtusepi32_storeu_epi8(levels_ + row * stride_ + i, 0xffff,
                                         _mm512_maskz_cvtps_epi32(0xffff, level));
    }
  }

  MNER_NOINLINE void multiply(int64_t panel, int64_t first) {
    const int8_t* weights = job_.weights + panel * groups_ * kPanel * kGroup;
    const uint8_t* levels = levels_ + first * stride_;
    Mask sums[kTileRows][kTileVectors] = {};
    for (int64_t group = 0; group < groups_; ++group, weights += kPanel * kGroup) {
      Mask columns[kTileVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v)
        columns[v] = Mask(_mm512_loadu_si512(weights + v * sizeof(Mask)));
#pragma GCC unroll 6
      for (int row = 0; row < kTileRows; ++row) {
        int32_t four;
        __builtin_memcpy(&four, levels + row * stride_ + group * kGroup, sizeof four);
        const Mask repeated = four - Mask{};
#pragma GCC unroll 4
        for (int v = 0; v < kTileVectors; ++v) add_products(sums[row][v], repeated, columns[v]);
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) sums_[row][v] = sums[row][v];
    }
  }

  void finish(int64_t panel, int64_t first, int64_t rows, float* output) const {
    const int64_t outputs = job_.outputs;
    for (int v = 0; v < kTileVectors && panel * kPanel + v * kLanes < outputs; ++v) {
      const int64_t column = panel * kPanel + v * kLanes;
      const float* terms = job_.terms + panel * kTerms * kPanel + v * kLanes;
      const Vector scale = load(terms + kScale * kPanel), bias = load(terms + kBias * kPanel);
      const Vector row_sum = load(terms + kRowSum * kPanel);
      for (int64_t row = 0; row < rows; ++row) {
        const Vector sum = __builtin_convertvector(sums_[row][v], Vector);
        const Vector value =
            sum * (scale * step_[first + row]) + (row_sum * lowest_[first + row] + bias);
        store(output + row * outputs + column, job_.applies_gelu ? gelu(value) : value,
              outputs - column);
      }
    }
  }

  const Job& job_;
  const int64_t groups_, stride_;
  uint8_t* const levels_;
  float lowest_[kBlockRows], step_[kBlockRows];
  Mask sums_[kTileRows][kTileVectors];
};

}  // namespace
}  // namespace mner::MNER_ISA

#ifdef __AVX512VNNI__
void mner::int8_linear::run_with_vnni(const Forward& problem, int threads) {
#else
void mner::int8_linear::run_without_vnni(const Forward& problem, int threads) {
#endif
  using namespace MNER_ISA;
  if (problem.rows == 0) return;
  // Equal blocks, as many for each thread.
  const int64_t blocks = round_up(divide_up(problem.rows, kBlockRows), threads);
  const Worker::Job job{problem, round_up(divide_up(problem.rows, blocks), kTileRows)};
  run_workers<Worker>(job, divide_up(problem.rows, job.block_rows), threads);
}
