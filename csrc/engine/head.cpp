#include "engine/head.h"

#include "core/dispatch.h"
#include "crf/problem.h"

namespace mner::engine {
namespace {

constexpr Launch kOneThread{1, kCpu, 0};

std::vector<crf::Span> find_best_spans(const crf::Inputs& chain) {
  std::vector<int64_t> path(chain.packing.rows);
  dispatch_to_cpu(crf::Viterbi{chain, path.data(), nullptr}, kOneThread);
  std::vector<crf::Span> spans;
  for (int64_t text = 0; text < chain.packing.sequences; ++text) {
    const int64_t last = chain.packing.offsets[text + 1];
    for (int64_t begin = chain.packing.offsets[text], end; begin < last; begin = end) {
      const int64_t tag = path[begin];
      end = begin + 1;
      if (tag % 2 == 0) continue;
      while (end < last && path[end] == tag + 1) ++end;
      spans.push_back({begin, end, tag, tag + 1});
    }
  }
  return spans;
}

std::vector<float> find_probabilities(const crf::Inputs& chain,
                                      const std::vector<crf::Span>& spans) {
  const int64_t cells = chain.packing.rows * chain.tags;
  Buffer<float> arrivals, marginals;
  std::vector<double> totals(chain.packing.sequences);
  const std::vector<float> scales(chain.packing.sequences, 1);
  std::vector<float> probabilities(spans.size());
  dispatch_to_cpu(crf::Forward{chain, totals.data(), arrivals.reserve(cells)}, kOneThread);
  dispatch_to_cpu(
      crf::Backward{chain, arrivals.data(), scales.data(), marginals.reserve(cells), nullptr},
      kOneThread);
  dispatch_to_cpu(crf::SpanProbabilities{chain, arrivals.data(), marginals.data(), spans.data(),
                                         int64_t(spans.size()), probabilities.data()},
                  kOneThread);
  return probabilities;
}

}  // namespace

Head::Head(Weights transitions) : transitions_(std::move(transitions)) {
  const int64_t tags = transitions_.size("transitions", 2, 1);
  transitions_.check_shape("transitions", {tags + crf::kEdges, tags});
  if (tags % 2 == 0 || tags > crf::kMaxTags) {
    throw std::invalid_argument("a head must have O, then B and I for at most 511 labels");
  }
}

std::vector<ScoredSpan> Head::decode(const float* emissions, const Sequences& texts) const {
  const int64_t first = texts.first_row();
  const crf::Inputs chain{texts.packing(), tags(), emissions + first * tags(), transitions_.row(0)};
  const std::vector<crf::Span> spans = find_best_spans(chain);
  if (spans.empty()) return {};
  const std::vector<float> probabilities = find_probabilities(chain, spans);
  std::vector<ScoredSpan> scored;
  for (size_t i = 0; i < spans.size(); ++i) {
    const crf::Span& span = spans[i];
    scored.push_back({first + span.begin, first + span.end, span.first / 2, probabilities[i]});
  }
  return scored;
}

}  // namespace mner::engine
