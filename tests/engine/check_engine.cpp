// Checks the engine where there is no Python, as under an emulator. The arguments are the int8
// kernels that the CPU should be found to have.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>

#include "engine/biasru.h"
#include "engine/encoder.h"
#include "engine/engine.h"
#include "linear/kernels.h"

using namespace mner::engine;
using mner::linear::Activation;

namespace {

constexpr int64_t kWidth = 40, kHeads = 2, kWindows = 8, kTokens = 50, kTags = 5;

// Not from the standard distributions, which differ between libraries.
class Noise {
 public:
  Weights operator()(std::vector<int64_t> shape, float scale = 1) {
    std::vector<float> values(std::accumulate(shape.begin(), shape.end(), 1, std::multiplies()));
    for (float& value : values) value = scale * (int(generator_() % 2001) - 1000) / 1000;
    return {shape, values};
  }

 private:
  std::mt19937 generator_;
};

// Returns the largest error against plain loops, as a share of the largest output.
double product_error(const std::string& kernel) {
  Noise noise;
  double worst = 0;
  for (auto [rows, inputs, outputs] : {std::tuple{1, 3, 9}, {7, 33, 70}, {50, 200, 129}}) {
    const Weights weight = noise({outputs, inputs}), bias = noise({outputs});
    const Weights input = noise({rows, inputs});
    std::vector<float> actual(rows * outputs);
    mner::linear::Linear(weight.row(0), bias.row(0), outputs, inputs, kernel, Activation::kNone)
        .run(input.row(0), rows, actual.data(), 2);
    double error = 0, largest = 0;
    for (int at = 0; at < rows * outputs; ++at) {
      const float* row = input.row(at / outputs);
      const double expected = std::inner_product(row, row + inputs, weight.row(at % outputs),
                                                 double(bias.values[at % outputs]));
      error = std::max(error, std::abs(actual[at] - expected));
      largest = std::max(largest, std::abs(expected));
    }
    worst = std::max(worst, error / largest);
  }
  return worst;
}

// Runs a model that has every kind of layer.
std::vector<ScoredSpan> find_spans(const std::string& kernel) {
  Noise noise;
  const auto linear = [&](int64_t outputs, int64_t inputs, Activation after = Activation::kNone) {
    const Weights weight = noise({outputs, inputs}, 2 / std::sqrt(inputs));
    return std::make_shared<mner::linear::Linear>(weight.row(0), nullptr, outputs, inputs, kernel,
                                                  after);
  };
  const LayerNorm norm{noise({kWidth}), noise({kWidth}, 0.1), 1e-5};
  // Braces, since they evaluate their arguments in order.
  const auto share = [](auto part) { return std::make_shared<decltype(part)>(part); };
  const auto words =
      share(WordAttention{noise({4, 6}), linear(kWidth, 6), linear(kWidth, 6), linear(kHeads, 6),
                          noise({kHeads, 2, kWidth / kHeads, 7}), noise({kWidth})});
  const Engine engine{
      {share(Embeddings{noise({9, kWidth}), noise({kTokens + 2, kWidth}), norm, nullptr}),
       share(EncoderLayer{kHeads, linear(3 * kWidth, kWidth), linear(kWidth, kWidth), norm,
                          linear(70, kWidth, Activation::kGelu), linear(kWidth, 70), norm}),
       share(TokenPooling{noise({3, kWidth}), false}),
       share(WordMixing{linear(kWidth, kWidth), words, norm}),
       share(BiSru{linear(3 * kWidth, kWidth), nullptr, noise({2, 4, kWidth / 2})}),
       share(SoftAttention{linear(8, kWidth, Activation::kTanh), linear(1, 8)})},
      linear(kTags, kWidth),
      {Head{noise({kTags + 2, kTags})}}};

  std::vector<std::vector<int64_t>> arrays;
  const auto indices = [&](int64_t count, auto value_at) {
    std::vector<int64_t>& array = arrays.emplace_back(count);
    for (int64_t i = 0; i < count; ++i) array[i] = value_at(i);
    return Indices{array.data(), count};
  };
  const auto offsets = [&](int64_t step) {
    return indices(kWindows + 1, [=](int64_t i) { return i * step; });
  };
  Features features;
  features.token_offsets = features.text_offsets = offsets(kTokens);
  features.gaps = indices(kWindows * kTokens, [](int64_t i) { return i % 3; });
  features.core_rows = indices(kWindows * kTokens, [](int64_t i) { return i; });
  features.piece_offsets = offsets(kTokens + 2);
  features.piece_ids = indices(kWindows * (kTokens + 2), [](int64_t i) { return i * i % 9; });
  features.piece_counts = indices(kWindows * kTokens, [](int64_t) { return 1; });
  features.word_offsets = offsets(10);
  features.word_ids = indices(kWindows * 10, [](int64_t i) { return i % 3; });
  features.word_starts = indices(kWindows * 10, [](int64_t i) { return i % 10 * 4; });
  features.word_lengths = indices(kWindows * 10, [](int64_t i) { return 1 + i % 2; });
  return engine.tag(features, 2, [] {})[0];
}

double share_found(const std::vector<ScoredSpan>& wanted, const std::vector<ScoredSpan>& found) {
  const auto is_found = [&](const ScoredSpan& span) {
    return std::any_of(found.begin(), found.end(), [&](const ScoredSpan& other) {
      return other.begin == span.begin && other.end == span.end && other.label == span.label;
    });
  };
  return double(std::count_if(wanted.begin(), wanted.end(), is_found)) / wanted.size();
}

bool check(bool holds, const std::string& what, double value) {
  std::printf("%s: %.7g, %s\n", what.c_str(), value, holds ? "right" : "WRONG");
  return holds;
}

}  // namespace

int main(int count, char** arguments) {
  const std::vector<std::string> kernels = mner::linear::int8_kernel_names();
  bool passes = check(kernels == std::vector<std::string>(arguments + 1, arguments + count),
                      "int8 kernels", kernels.size());

  // What x86 gives, where test_engine.py holds the engine to torch.
  constexpr double kTotalOnX86 = 7.07076;
  const std::vector<ScoredSpan> exact = find_spans("fp32");
  double total = 0;
  for (const ScoredSpan& span : exact) total += span.probability;
  passes &= check(std::abs(total - kTotalOnX86) < 1e-3, "fp32, sum of probabilities", total);
  passes &= check(product_error("fp32") < 1e-5, "fp32, error of products", product_error("fp32"));

  for (const std::string& kernel : kernels) {
    const double error = product_error(kernel), share = share_found(exact, find_spans(kernel));
    passes &= check(error < 0.02, kernel + ", error of products", error);
    passes &= check(share > 0.8, kernel + ", share of fp32's spans", share);
  }
  return passes ? 0 : 1;
}
