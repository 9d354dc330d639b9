// The state feeds the gates, so steps run in order. Channels are independent: a task sweeps a wide
// block of them at each step, which hides the sigmoids' latency and reads memory in long runs.
#include "cpu/elementary.h"
#include "cpu/tasks.h"
#include "sru/problem.h"

namespace mner::MNER_ISA {
namespace {

using namespace sru;

constexpr int64_t kWidestBlock = 256;
constexpr int64_t kNarrowBlock = 64;
// In steps. A sweep jumps between short runs, half of them downwards, which hardware does not
// follow.
constexpr int64_t kLookAhead = 2;

// Some channels of one direction of one sequence.
struct Block {
  Block(const Inputs& in, int64_t task, int64_t block_width) : width(in.width) {
    const int64_t blocks = divide_up(width, block_width);
    const int64_t sequence = task / blocks / 2, direction = task / blocks % 2;
    const int64_t begin = in.packing.offsets[sequence], end = in.packing.offsets[sequence + 1];
    channel = task % blocks * block_width;
    channels = min(block_width, width - channel);
    steps = end - begin;
    slot = sequence * 2 + direction;
    first_half_row = direction == 0 ? begin * 2 : end * 2 - 1;
    stride = direction == 0 ? 2 : -2;
    for (int64_t c = 0; c < channels; c += kLanes) {
      for (int p = 0; p < kParameters; ++p) {
        const float* row = in.parameters + (direction * kParameters + p) * width;
        parameters[c / kLanes][p] = load(row + channel + c, channels - c);
      }
      dropout[c / kLanes] =
          in.dropout ? load(in.dropout + slot * width + channel + c, channels - c) : broadcast(1);
    }
  }

  // Where the block starts at a step, in a tensor of shape [rows, 2, parts, width].
  int64_t at(int64_t step, int64_t parts = 1) const {
    return (first_half_row + step * stride) * parts * width + channel;
  }

  int64_t width, channel, channels, steps, slot, first_half_row, stride;
  Vector parameters[kWidestBlock / kLanes][kParameters];
  Vector dropout[kWidestBlock / kLanes];
};

// One step of one vector of channels.
struct Cell {
  template <typename T>
  MNER_INLINE Cell(const T* projections, int64_t width, int64_t count, const Vector* parameters,
                   Vector previous) {
    candidate = load(projections + kCandidate * width, count);
    forget = sigmoid(load(projections + kForget * width, count) + parameters[kForgetBias] +
                     parameters[kForgetWeight] * previous);
    reset = sigmoid(load(projections + kReset * width, count) + parameters[kResetBias] +
                    parameters[kResetWeight] * previous);
    state = candidate + forget * (previous - candidate);
  }

  Vector candidate, forget, reset, state;
};

template <typename T>
MNER_INLINE void prefetch_step(const T* projections, const T* skip, int64_t width) {
  for (int p = 0; p < kProjections; ++p) __builtin_prefetch(projections + p * width);
  __builtin_prefetch(skip);
}

// Calls `body(channel, count)` for each vector. Whole ones get a constant count, so no branches.
template <typename Body>
MNER_INLINE void for_each_vector(int64_t channels, Body body) {
  int64_t c = 0;
  for (; c + kLanes <= channels; c += kLanes) body(c, kLanes);
  if (c < channels) body(c, channels - c);
}

template <typename T>
void run_block(const Forward& problem, const Block& block) {
  const int64_t width = block.width;
  Vector states[kWidestBlock / kLanes] = {};
  for (int64_t step = 0; step < block.steps; ++step) {
    const T* projections =
        static_cast<const T*>(problem.projections) + block.at(step, kProjections);
    const T* skips = static_cast<const T*>(problem.skip) + block.at(step);
    T* outputs = static_cast<T*>(problem.output) + block.at(step);
    const int64_t ahead = step + kLookAhead < block.steps ? kLookAhead * block.stride * width : 0;
    float* saved = problem.states ? problem.states + block.at(step) : nullptr;
    for_each_vector(block.channels, [&](int64_t c, int64_t count) __attribute__((always_inline)) {
      const int64_t v = c / kLanes;
      prefetch_step(projections + ahead * kProjections + c, skips + ahead + c, width);
      __builtin_prefetch(outputs + ahead + c, 1);
      if (saved) __builtin_prefetch(saved + ahead + c, 1);
      const Cell cell(projections + c, width, count, block.parameters[v], states[v]);
      const Vector skip = load(skips + c, count);
      states[v] = cell.state;
      store(outputs + c, skip + block.dropout[v] * cell.reset * (cell.state - skip), count);
      if (saved) store(saved + c, cell.state, count);
    });
  }
}

template <typename T>
void run_block(const Backward& problem, const Block& block) {
  const int64_t width = block.width;
  Vector carried[kWidestBlock / kLanes] = {};
  Vector sums[kWidestBlock / kLanes][kParameters] = {};
  for (int64_t step = block.steps - 1; step >= 0; --step) {
    const int64_t wide = block.at(step, kProjections), narrow = block.at(step);
    const T* projections = static_cast<const T*>(problem.projections) + wide;
    const T* skips = static_cast<const T*>(problem.skip) + narrow;
    const T* output_grads = static_cast<const T*>(problem.output_grad) + narrow;
    const float* earlier = step > 0 ? problem.states + block.at(step - 1) : nullptr;
    const int64_t ahead = step > kLookAhead ? -kLookAhead * block.stride * width : 0;
    T* projection_grads = static_cast<T*>(problem.projections_grad) + wide;
    T* skip_grads = static_cast<T*>(problem.skip_grad) + narrow;
    for_each_vector(block.channels, [&](int64_t c, int64_t count) __attribute__((always_inline)) {
      const int64_t v = c / kLanes;
      prefetch_step(projections + ahead * kProjections + c, skips + ahead + c, width);
      prefetch_step(projection_grads + ahead * kProjections + c, skip_grads + ahead + c, width);
      __builtin_prefetch(output_grads + ahead + c);
      if (earlier) __builtin_prefetch(earlier + ahead + c);
      const Vector* parameters = block.parameters[v];
      const Vector previous = earlier ? load(earlier + c, count) : Vector{};
      const Cell cell(projections + c, width, count, parameters, previous);
      const Vector output_grad = load(output_grads + c, count);
      const Vector through_state = output_grad * block.dropout[v] * cell.reset;
      const Vector state_grad = carried[v] + through_state;
      const Vector candidate_grad = state_grad * (1 - cell.forget);
      const Vector forget_grad = candidate_grad * cell.forget * (previous - cell.candidate);
      const Vector reset_grad =
          through_state * (1 - cell.reset) * (cell.state - load(skips + c, count));
      store(projection_grads + kCandidate * width + c, candidate_grad, count);
      store(projection_grads + kForget * width + c, forget_grad, count);
      store(projection_grads + kReset * width + c, reset_grad, count);
      store(skip_grads + c, output_grad - through_state, count);
      sums[v][kForgetWeight] += forget_grad * previous;
      sums[v][kResetWeight] += reset_grad * previous;
      sums[v][kForgetBias] += forget_grad;
      sums[v][kResetBias] += reset_grad;
      carried[v] = state_grad * cell.forget + forget_grad * parameters[kForgetWeight] +
                   reset_grad * parameters[kResetWeight];
    });
  }
  for (int p = 0; p < kParameters; ++p) {
    float* grads = problem.parameters_grad + (block.slot * kParameters + p) * width + block.channel;
    for (int64_t c = 0; c < block.channels; c += kLanes) {
      store(grads + c, sums[c / kLanes][p], block.channels - c);
    }
  }
}

template <typename Problem>
void run(const Problem& problem, int threads) {
  const int64_t sweeps = problem.packing.sequences * 2;
  const int64_t block_width = sweeps >= threads ? kWidestBlock : kNarrowBlock;
  for_each_task(sweeps * divide_up(problem.width, block_width), threads, [&](int64_t task) {
    const Block block(problem, task, block_width);
    if (problem.dtype == DType::kFloat32) return run_block<float>(problem, block);
    run_block<BFloat16>(problem, block);
  });
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(sru::Forward)
MNER_EXPORT_CPU_KERNEL(sru::Backward)
