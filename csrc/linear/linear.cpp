#include "linear/linear.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "linear/kernels.h"

namespace mner::linear {
namespace {

constexpr float kLargestByte = 127;
// A group's first two inputs go to one 16-bit sum, and its last two to another.
constexpr int kPair = 2, kHalves = kGroup / kPair;
// Narrow sums count levels from here, so a level is at most this large.
constexpr int kMiddleLevel = 128;

float full_scale(const std::vector<float>& row) {
  float largest = 0;
  for (float weight : row) largest = std::max(largest, std::abs(weight));
  return largest / kLargestByte;
}

// The least scale at which 16 bits hold every sum, whatever the input. Typical weights keep about
// seven bits. Each limit leaves half a step a weight for rounding.
float narrow_scale(const std::vector<float>& row) {
  // A pair is multiplied by levels up to 255, and saturates.
  constexpr float kPairLimit = INT16_MAX / 255 - 0.5f * kPair;
  constexpr float kRunLimit = INT16_MAX / kMiddleLevel - 0.5f * kPair * kGroupsInRun;
  float scale = full_scale(row);
  for (size_t run = 0; run < row.size(); run += kRun) {
    for (int half = 0; half < kHalves; ++half) {
      float total = 0;
      for (int group = 0; group < kGroupsInRun; ++group) {
        const float* pair = &row[run + group * kGroup + half * kPair];
        scale = std::max(scale, std::abs(pair[0] + pair[1]) / kPairLimit);
        total += std::abs(pair[0]) + std::abs(pair[1]);
      }
      scale = std::max(scale, total / kRunLimit);
    }
  }
  return scale;
}

// Gives zero for a weight that is not finite. The output is then NaN, by way of the row's sum.
int8_t round_to_byte(float level) {
  constexpr float kRounder = 0x1.8p23f;
  return std::abs(level) < kLargestByte + 0.5f ? int8_t(level + kRounder - kRounder) : 0;
}

}  // namespace

Linear::Linear(const float* weight, const float* bias, int64_t outputs, int64_t inputs,
               const std::string& kernel, Activation activation)
    : outputs_(outputs),
      inputs_(inputs),
      kernel_(find_kernel(inputs > kMostInt8Inputs ? "fp32" : kernel)),
      activation_(activation),
      panels_((outputs + kernel_.panel - 1) / kernel_.panel) {
  if (outputs < 1 || inputs < 1) throw std::invalid_argument("weight must not be empty");
  const int64_t terms = panels_ * kTerms * kernel_.panel;
  std::fill_n(terms_.reserve(terms), terms, 0.f);
  for (int64_t output = 0; bias && output < outputs; ++output) term(output, kBias) = bias[output];
  kernel_.format == Format::kFloat32 ? pack_floats(weight) : pack_bytes(weight);
}

void Linear::run(const float* input, int64_t rows, float* output, int threads) const {
  kernel_.run({rows, inputs_, outputs_, input, weights_.data(), terms_.data(), activation_, output},
              threads);
}

float& Linear::term(int64_t output, Term which) {
  const int64_t panel = kernel_.panel;
  return terms_.data()[(output / panel * kTerms + which) * panel + output % panel];
}

void Linear::pack_floats(const float* weight) {
  const int64_t panel = kernel_.panel, count = panels_ * inputs_ * panel;
  float* packed = reinterpret_cast<float*>(weights_.reserve(count * sizeof(float)));
  std::fill_n(packed, count, 0.f);
  for (int64_t output = 0; output < outputs_; ++output) {
    float* column = packed + output / panel * inputs_ * panel + output % panel;
    for (int64_t i = 0; i < inputs_; ++i) column[i * panel] = weight[output * inputs_ + i];
  }
}

void Linear::pack_bytes(const float* weight) {
  const bool is_narrow = kernel_.format == Format::kInt8Narrow;
  const int64_t panel = kernel_.panel, runs = (inputs_ + kRun - 1) / kRun;
  const int64_t group_bytes = panel * kGroup, run_bytes = (is_narrow + kGroupsInRun) * group_bytes;
  const int64_t bytes = panels_ * runs * run_bytes;
  std::memset(weights_.reserve(bytes), 0, bytes);
  std::vector<float> row(runs * kRun);
  std::vector<int8_t> levels(row.size());
  for (int64_t output = 0; output < outputs_; ++output) {
    std::copy_n(weight + output * inputs_, inputs_, row.begin());
    const float scale = std::max(is_narrow ? narrow_scale(row) : full_scale(row), 1e-30f);
    float sum = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      levels[i] = round_to_byte(row[i] / scale);
      sum += levels[i] + 0 * row[i];
    }
    term(output, kScale) = scale;
    term(output, kRowSum) = scale * sum;

    char* packed = weights_.data() + output / panel * runs * run_bytes + output % panel * kGroup;
    for (int64_t run = 0; run < runs; ++run, packed += run_bytes) {
      int16_t offsets[kHalves] = {};
      for (int group = 0; group < kGroupsInRun; ++group) {
        const int8_t* four = &levels[run * kRun + group * kGroup];
        std::memcpy(packed + (is_narrow + group) * group_bytes, four, kGroup);
        for (int i = 0; is_narrow && i < kGroup; ++i) offsets[i / kPair] -= kMiddleLevel * four[i];
      }
      if (is_narrow) std::memcpy(packed, offsets, sizeof offsets);
    }
  }
}

}  // namespace mner::linear
