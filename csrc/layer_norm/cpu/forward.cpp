#include "cpu/tasks.h"
#include "layer_norm/problem.h"

namespace mner::MNER_ISA {
namespace {

constexpr int64_t kRowsPerTask = 32;

void normalise(const layer_norm::Forward& problem, int64_t row) {
  const int64_t width = problem.width;
  float* values = problem.values + row * width;
  const float* addend = problem.addend ? problem.addend + row * width : nullptr;
  Vector sum{}, squares{};
  for (int64_t i = 0; i < width; i += kLanes) {
    Vector some = load(values + i, width - i);
    if (addend) some += load(addend + i, width - i);
    store(values + i, some, width - i);
    sum += some;
  }
  const float mean = sum_of(sum) / width;
  for (int64_t i = 0; i < width; i += kLanes) {
    const Vector centred = load(values + i, width - i, mean) - mean;
    squares += centred * centred;
  }
  const float scale = 1 / __builtin_sqrtf(sum_of(squares) / width + problem.epsilon);
  const float *gains = problem.gains, *shifts = problem.shifts;
  for (int64_t i = 0; i < width; i += kLanes) {
    const Vector normal = (load(values + i, width - i) - mean) * scale;
    store(values + i, normal * load(gains + i, width - i) + load(shifts + i, width - i), width - i);
  }
}

void run(const layer_norm::Forward& problem, int threads) {
  for_each_task(divide_up(problem.rows, kRowsPerTask), threads, [&](int64_t task) {
    const int64_t end = min((task + 1) * kRowsPerTask, problem.rows);
    for (int64_t row = task * kRowsPerTask; row < end; ++row) normalise(problem, row);
  });
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(layer_norm::Forward)
