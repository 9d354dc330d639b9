#include "crf/checks.h"

#include <algorithm>

#include "core/dispatch.h"
#include "crf/problem.h"

namespace mner::crf {
namespace {

Inputs check_inputs(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets) {
  const Shape& shape = emissions.shape("emissions", 2);
  const int64_t rows = shape[0], tags = shape[1];
  if (tags < 1 || tags > kMaxTags) {
    throw std::invalid_argument("emissions must have 1 to " + std::to_string(kMaxTags) +
                                " tags, not " + std::to_string(tags));
  }
  return {check_packing("offsets", offsets, rows), tags, emissions.floats("emissions", shape),
          transitions.floats("transitions", {tags + kEdges, tags})};
}

void check_span(const Span& span, const Inputs& in) {
  const int64_t* offsets = in.packing.host_offsets;
  if (span.begin < 0 || span.begin >= span.end || span.end > in.packing.rows ||
      span.end > *std::upper_bound(offsets, offsets + in.packing.sequences, span.begin)) {
    throw std::out_of_range("a span must cover one or more rows of one sequence");
  }
  if (std::min(span.first, span.inside) < 0 || std::max(span.first, span.inside) >= in.tags) {
    throw std::out_of_range("a span's tags must be from 0 to " + std::to_string(in.tags - 1));
  }
}

}  // namespace

void viterbi(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
             const Tensor& path, const Tensor& workspace, const Launch& launch) {
  const Inputs in = check_inputs(emissions, transitions, offsets);
  dispatch(Viterbi{in, path.integers("path", {in.packing.rows}),
                   workspace.floats("workspace", {in.packing.rows, in.tags})},
           launch);
}

void forward(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
             const Tensor& log_partition, const Tensor& arrivals, const Launch& launch) {
  const Inputs in = check_inputs(emissions, transitions, offsets);
  void* totals = log_partition.checked("log_partition", DType::kFloat64, {in.packing.sequences});
  dispatch(Forward{in, static_cast<double*>(totals),
                   arrivals.floats("arrivals", {in.packing.rows, in.tags})},
           launch);
}

void backward(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
              const Tensor& arrivals, const Tensor& scales, const Tensor& marginals,
              const Tensor& transitions_grad, const Launch& launch) {
  const Inputs in = check_inputs(emissions, transitions, offsets);
  const Shape table{in.packing.rows, in.tags};
  const Shape grads{in.packing.sequences, in.tags + kEdges, in.tags};
  dispatch(
      Backward{in, arrivals.floats("arrivals", table),
               scales.floats("scales", {in.packing.sequences}),
               marginals.floats("marginals", table),
               transitions_grad.is_empty() ? nullptr
                                           : transitions_grad.floats("transitions_grad", grads)},
      launch);
}

void span_probabilities(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
                        const Tensor& arrivals, const Tensor& marginals, const Tensor& spans,
                        const Tensor& probabilities, const Launch& launch) {
  const Inputs in = check_inputs(emissions, transitions, offsets);
  const Shape table{in.packing.rows, in.tags};
  const int64_t count = spans.shape("spans", 2)[0];
  const auto* rows = reinterpret_cast<const Span*>(spans.integers("spans", {count, 4}));
  const auto* on_host = reinterpret_cast<const Span*>(spans.host_integers("spans", {count, 4}));
  std::for_each(on_host, on_host + count, [&](const Span& span) { check_span(span, in); });
  dispatch(SpanProbabilities{in, arrivals.floats("arrivals", table),
                             marginals.floats("marginals", table), rows, count,
                             probabilities.floats("probabilities", {count})},
           launch);
}

}  // namespace mner::crf
