#include "cpu/tasks.h"
#include "crf/span_probability.h"

namespace mner::MNER_ISA {
namespace {

constexpr int64_t kSpansPerTask = 512;

void run(const crf::SpanProbabilities& problem, int threads) {
  for_each_task(divide_up(problem.span_count, kSpansPerTask), threads, [&](int64_t task) {
    const int64_t end = min((task + 1) * kSpansPerTask, problem.span_count);
    for (int64_t index = task * kSpansPerTask; index < end; ++index) {
      problem.probabilities[index] = crf::span_probability(problem, problem.spans[index]);
    }
  });
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(crf::SpanProbabilities)
