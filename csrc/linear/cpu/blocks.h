// What the linear kernels share: blocks of rows, tiles of sums, and activations.
//
// Every row goes through the same instructions, so its output depends on no other row, and on no
// choice of blocks or threads.
#pragma once

#include "cpu/elementary.h"
#include "cpu/tasks.h"
#include "linear/problem.h"

namespace mner::MNER_ISA {

// A tile of sums fills three quarters of the registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kRegisters / 8;
constexpr int64_t kPanel = kTileVectors * kLanes;
// A block of rows shares one reading of the weights, and stays in the second-level cache.
constexpr int64_t kBlockBytes = 256 << 10;

// x Φ(x), with Abramowitz and Stegun's formula 7.1.26 for the tail of Φ.
MNER_INLINE Vector gelu(Vector x) {
  const Vector distance = min(broadcast(6), max(x, -x) * 0.70710678f);
  const Vector t = 1 / (1 + 0.3275911f * distance);
  const Vector series =
      0.254829592f +
      t * (-0.284496736f + t * (1.421413741f + t * (t * 1.061405429f - 1.453152027f)));
  const Vector tail = 0.5f * t * series * exp_in_range(-distance * distance);
  return x * (x < 0 ? tail : 1 - tail);
}

// Either GELU to within 0.001, by a polynomial. That is far less than rounding to bytes costs.
MNER_INLINE Vector rough_gelu(Vector x) {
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

// Runs blocks of rows through a `Product`, which has:
//
//   kIsExact                  whether the activation should be exact too
//   kInputBytes               the size of an input once it is read
//   read(row, values)         takes one row of the block
//   multiply(panel, first)    computes the tile that starts at that row of the block
//   result(terms, row, v)     returns one vector of that tile, before the activation
template <typename Product>
class BlockWorker {
 public:
  struct Job : linear::Forward {
    int64_t block_rows;
  };

  BlockWorker(const Job& job, Arena& arena) : job_(job), product_(job, job.block_rows, arena) {}

  void prepare() {}

  void run(int64_t task) {
    using linear::Activation;
    switch (job_.activation) {
      case Activation::kNone:
        return run(task, [](Vector x) { return x; });
      case Activation::kRelu:
        return run(task, [](Vector x) { return max(Vector{}, x); });
      case Activation::kSilu:
        return run(task, [](Vector x) { return x * sigmoid(x); });
      case Activation::kTanh:
        return run(task, [](Vector x) { return 2 * sigmoid(2 * x) - 1; });
      case Activation::kGelu:
      case Activation::kTanhGelu:
        if (!Product::kIsExact) return run(task, [](Vector x) { return rough_gelu(x); });
        if (job_.activation == Activation::kGelu)
          return run(task, [](Vector x) { return gelu(x); });
        return run(task,
                   [](Vector x) { return x * sigmoid(x * (1.59576912f + 0.07135482f * x * x)); });
    }
  }

  static void run_all(const linear::Forward& problem, int threads) {
    if (problem.rows == 0) return;
    const int64_t most_rows = divide_up(kBlockBytes, problem.inputs * Product::kInputBytes);
    // Equal blocks, as many for each thread.
    const int64_t blocks = round_up(divide_up(problem.rows, most_rows), threads);
    const Job job{problem, round_up(divide_up(problem.rows, blocks), kTileRows)};
    run_workers<BlockWorker>(job, divide_up(problem.rows, job.block_rows), threads);
  }

 private:
  template <typename Activate>
  MNER_INLINE void run(int64_t task, Activate activate) {
    const int64_t first = task * job_.block_rows, rows = min(job_.block_rows, job_.rows - first);
    const int64_t outputs = job_.outputs;
    // The last row is repeated to fill the last tile.
    for (int64_t row = 0; row < round_up(rows, kTileRows); ++row) {
      product_.read(row, job_.input + (first + min(row, rows - 1)) * job_.inputs);
    }
    for (int64_t panel = 0; panel * kPanel < outputs; ++panel) {
      const float* terms = job_.terms + panel * linear::kTerms * kPanel;
      const int64_t columns = outputs - panel * kPanel;
      for (int64_t tile = 0; tile < rows; tile += kTileRows) {
        product_.multiply(panel, tile);
        float* output = job_.output + (first + tile) * outputs + panel * kPanel;
        for (int row = 0; row < min(kTileRows, rows - tile); ++row, output += outputs) {
#pragma GCC unroll 4
          for (int v = 0; v < kTileVectors; ++v) {
            if (v * kLanes >= columns) break;
            store(output + v * kLanes, activate(product_.result(terms + v * kLanes, row, v)),
                  columns - v * kLanes);
          }
        }
      }
    }
  }

  const Job& job_;
  Product product_;
};

}  // namespace mner::MNER_ISA

#define MNER_QUOTE(name) #name
#define MNER_NAME_OF(isa) MNER_QUOTE(isa)
