#include "linear/cpu/blocks.h"

namespace mner::MNER_ISA {
namespace {

using namespace linear;

class FloatProduct {
 public:
  static constexpr bool kIsExact = true;
  static constexpr int64_t kInputBytes = sizeof(float);

  FloatProduct(const Forward& problem, int64_t block_rows, Arena& arena)
      : problem_(problem), rows_(arena.take<const float*>(block_rows)) {}

  void read(int64_t row, const float* values) { rows_[row] = values; }

  MNER_NOINLINE void multiply(int64_t panel, int64_t first) {
    const int64_t inputs = problem_.inputs;
    const float* weights = static_cast<const float*>(problem_.weights) + panel * inputs * kPanel;
    const float* const* rows = rows_ + first;
    Vector sums[kTileRows][kTileVectors] = {};
    for (int64_t input = 0; input < inputs; ++input, weights += kPanel) {
#pragma GCC unroll 6
      for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
        for (int v = 0; v < kTileVectors; ++v) {
          sums[row][v] += rows[row][input] * load(weights + v * kLanes);
        }
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) sums_[row][v] = sums[row][v];
    }
  }

  MNER_INLINE Vector result(const float* terms, int row, int v) const {
    return sums_[row][v] + load(terms + kBias * kPanel);
  }

 private:
  const Forward& problem_;
  const float** const rows_;
  Vector sums_[kTileRows][kTileVectors];
};

}  // namespace

extern const Kernel kFloat32Linear{"fp32", Format::kFloat32, kPanel,
                                   BlockWorker<FloatProduct>::run_all};

}  // namespace mner::MNER_ISA
