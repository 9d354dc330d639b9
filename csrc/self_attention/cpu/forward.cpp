// A task is one head of one sequence. Its keys and values are laid out once, and then stay in
// cache while a few queries at a time pass over them.
#include "cpu/elementary.h"
#include "cpu/tasks.h"
#include "cpu/transpose.h"
#include "self_attention/problem.h"

namespace mner::MNER_ISA {
namespace {

using namespace self_attention;

// A tile of sums fills three quarters of the registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kTileWidth = kTileVectors * kLanes;

// `kTileRows` rows of `a`, `depth` long, times a strip of `b` that is `vectors` wide.
template <int vectors>
MNER_NOINLINE void multiply_strip(const float* a, int64_t a_stride, int64_t depth, const float* b,
                                  int64_t b_stride, float* c, int64_t c_stride) {
  Vector sums[kTileRows][vectors] = {};
  for (int64_t k = 0; k < depth; ++k, b += b_stride) {
#pragma GCC unroll 6
    for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v)
        sums[row][v] += a[row * a_stride + k] * load(b + v * kLanes);
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < kTileRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) store(c + row * c_stride + v * kLanes, sums[row][v]);
  }
}

// `b` is `[depth, width]` and `c` is `[kTileRows, width]`, with a width of whole vectors.
void multiply(const float* a, int64_t a_stride, int64_t depth, const float* b, int64_t width,
              float* c) {
  int64_t at = 0;
  for (; at + kTileWidth <= width; at += kTileWidth) {
    multiply_strip<kTileVectors>(a, a_stride, depth, b + at, width, c + at, width);
  }
  for (; at < width; at += kLanes)
    multiply_strip<1>(a, a_stride, depth, b + at, width, c + at, width);
}

// Leaves e^(score - highest), and returns their sum.
float exponentiate(float* scores, int64_t count) {
  Vector highest = broadcast(-kInfinity), sum{};
  for (int64_t i = 0; i < count; i += kLanes)
    highest = max(highest, load(scores + i, count - i, -kInfinity));
  const float shift = max_of(highest);
  for (int64_t i = 0; i < count; i += kLanes) {
    // Stopping well short of subnormals keeps the next product fast.
    const Vector below = max(broadcast(-60), load(scores + i, count - i, -kInfinity) - shift);
    const Vector weight = exp_in_range(below);
    store(scores + i, weight);
    sum += weight;
  }
  return sum_of(sum);
}

class Worker {
 public:
  Worker(const Forward& problem, Arena& arena)
      : problem_(problem), width_(round_up(problem.width, kLanes)) {
    const int64_t longest = padded(problem.packing.longest);
    queries_ = arena.take(kTileRows * width_);
    keys_ = arena.take(width_ * longest);
    values_ = arena.take(longest * width_);
    scores_ = arena.take(kTileRows * longest);
    mixed_ = arena.take(kTileRows * width_);
  }

  void prepare() {}

  void run(int64_t task) {
    const int64_t sequence = task / problem_.heads, head = task % problem_.heads;
    const int64_t first = problem_.packing.offsets[sequence];
    const int64_t length = problem_.packing.offsets[sequence + 1] - first, columns = padded(length);
    if (length == 0) return;
    gather(kKey, head, first, length, columns, 1 / __builtin_sqrtf(problem_.width), values_);
    transpose(values_, columns, width_, keys_);
    gather(kValue, head, first, length, length, 1, values_);
    for (int64_t start = 0; start < length; start += kTileRows) {
      const int64_t rows = min(kTileRows, length - start);
      gather(kQuery, head, first + start, rows, kTileRows, 1, queries_);
      multiply(queries_, width_, problem_.width, keys_, columns, scores_);
      float sums[kTileRows];
      for (int64_t row = 0; row < rows; ++row)
        sums[row] = exponentiate(scores_ + row * columns, length);
      multiply(scores_, columns, length, values_, width_, mixed_);
      for (int64_t row = 0; row < rows; ++row) {
        float* output =
            problem_.output + ((first + start + row) * problem_.heads + head) * problem_.width;
        for (int64_t c = 0; c < problem_.width; c += kLanes) {
          store(output + c, load(mixed_ + row * width_ + c) * (1 / sums[row]), problem_.width - c);
        }
      }
    }
  }

 private:
  // An odd number of vectors, because rows a power of two apart fight for the same cache lines.
  static int64_t padded(int64_t length) { return (divide_up(length, kLanes) | 1) * kLanes; }

  // Copies `rows` of one part of one head, scaled, and adds rows of zeros up to `padded_rows`.
  void gather(Part part, int64_t head, int64_t first, int64_t rows, int64_t padded_rows,
              float scale, float* to) const {
    const int64_t width = problem_.width, stride = kParts * problem_.heads * width;
    const float* from =
        problem_.projected + first * stride + (part * problem_.heads + head) * width;
    for (int64_t row = 0; row < padded_rows; ++row) {
      for (int64_t c = 0; c < width; c += kLanes) {
        store(to + row * width_ + c,
              row < rows ? load(from + row * stride + c, width - c) * scale : Vector{});
      }
    }
  }

  const Forward& problem_;
  const int64_t width_;
  float *queries_, *keys_, *values_, *scores_, *mixed_;
};

void run(const Forward& problem, int threads) {
  run_workers<Worker>(problem, problem.packing.sequences * problem.heads, threads);
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(self_attention::Forward)
