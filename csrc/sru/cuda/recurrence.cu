// A thread owns one channel of one direction of one sequence. Steps depend on each other but their
// inputs do not, so a thread loads several steps at once and waits for memory once.
#include "cuda/device.cuh"
#include "sru/problem.h"

namespace mner::cuda {
namespace {

using namespace sru;

constexpr int kThreads = 64;
constexpr int kSteps = 8;

__device__ float sigmoid(float x) { return 1 / (1 + __expf(-x)); }

struct Channel {
  __device__ Channel(const Inputs& in, int64_t index)
      : width(in.width), channel(index % width), slot(index / width) {
    const int64_t sequence = slot / 2, direction = slot % 2;
    const int64_t begin = in.packing.offsets[sequence], end = in.packing.offsets[sequence + 1];
    steps = end - begin;
    first_half_row = direction == 0 ? begin * 2 : end * 2 - 1;
    stride = direction == 0 ? 2 : -2;
    for (int p = 0; p < kParameters; ++p) {
      parameters[p] = in.parameters[(direction * kParameters + p) * width + channel];
    }
    dropout = in.dropout ? in.dropout[index] : 1;
  }

  // The channel's place at a step, in a tensor of shape [rows, 2, parts, width].
  __device__ int64_t at(int64_t step, int64_t parts = 1) const {
    return (first_half_row + step * stride) * parts * width + channel;
  }

  int64_t width, channel, slot, steps, first_half_row, stride;
  float parameters[kParameters];
  float dropout;
};

struct StepInputs {
  float projections[kProjections];
  float skip;
};

template <typename T>
__device__ StepInputs read_step(const Inputs& in, const Channel& channel, int64_t step) {
  StepInputs inputs;
  const T* projections = static_cast<const T*>(in.projections) + channel.at(step, kProjections);
  for (int p = 0; p < kProjections; ++p) inputs.projections[p] = load(projections + p * in.width);
  inputs.skip = load(static_cast<const T*>(in.skip) + channel.at(step));
  return inputs;
}

struct Cell {
  __device__ Cell(const float* projections, const float* parameters, float previous)
      : candidate(projections[kCandidate]),
        forget(sigmoid(projections[kForget] + parameters[kForgetBias] +
                       parameters[kForgetWeight] * previous)),
        reset(sigmoid(projections[kReset] + parameters[kResetBias] +
                      parameters[kResetWeight] * previous)),
        state(candidate + forget * (previous - candidate)) {}

  float candidate, forget, reset, state;
};

__host__ __device__ int64_t channel_count(const Inputs& in) {
  return in.packing.sequences * 2 * in.width;
}

template <typename T>
__global__ void forward(const Forward problem) {
  if (global_thread() >= channel_count(problem)) return;
  const Channel channel(problem, global_thread());
  float state = 0;
  for (int64_t first = 0; first < channel.steps; first += kSteps) {
    StepInputs inputs[kSteps] = {};
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      if (first + i < channel.steps) inputs[i] = read_step<T>(problem, channel, first + i);
    }
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      if (first + i >= channel.steps) break;
      const Cell cell(inputs[i].projections, channel.parameters, state);
      const int64_t place = channel.at(first + i);
      state = cell.state;
      store(static_cast<T*>(problem.output) + place,
            inputs[i].skip + channel.dropout * cell.reset * (state - inputs[i].skip));
      if (problem.states) problem.states[place] = state;
    }
  }
}

template <typename T>
__global__ void backward(const Backward problem) {
  if (global_thread() >= channel_count(problem)) return;
  const Channel channel(problem, global_thread());
  const int64_t width = problem.width;
  float carried = 0, sums[kParameters] = {};
  for (int64_t last = channel.steps - 1; last >= 0; last -= kSteps) {
    StepInputs inputs[kSteps] = {};
    float previous[kSteps] = {}, output_grads[kSteps] = {};
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      if (last - i < 0) break;
      inputs[i] = read_step<T>(problem, channel, last - i);
      output_grads[i] = load(static_cast<const T*>(problem.output_grad) + channel.at(last - i));
      if (last - i > 0) previous[i] = load(problem.states + channel.at(last - i - 1));
    }
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      if (last - i < 0) break;
      const Cell cell(inputs[i].projections, channel.parameters, previous[i]);
      const float through_state = output_grads[i] * channel.dropout * cell.reset;
      const float state_grad = carried + through_state;
      const float candidate_grad = state_grad * (1 - cell.forget);
      const float forget_grad = candidate_grad * cell.forget * (previous[i] - cell.candidate);
      const float reset_grad = through_state * (1 - cell.reset) * (cell.state - inputs[i].skip);
      T* grads = static_cast<T*>(problem.projections_grad) + channel.at(last - i, kProjections);
      store(grads + kCandidate * width, candidate_grad);
      store(grads + kForget * width, forget_grad);
      store(grads + kReset * width, reset_grad);
      store(static_cast<T*>(problem.skip_grad) + channel.at(last - i),
            output_grads[i] - through_state);
      sums[kForgetWeight] += forget_grad * previous[i];
      sums[kResetWeight] += reset_grad * previous[i];
      sums[kForgetBias] += forget_grad;
      sums[kResetBias] += reset_grad;
      carried = state_grad * cell.forget + forget_grad * channel.parameters[kForgetWeight] +
                reset_grad * channel.parameters[kResetWeight];
    }
  }
  for (int p = 0; p < kParameters; ++p) {
    problem.parameters_grad[(channel.slot * kParameters + p) * width + channel.channel] = sums[p];
  }
}

Grid grid_for(const Inputs& in) { return {divide_up(channel_count(in), kThreads), kThreads}; }

void run(const Forward& problem, cudaStream_t stream) {
  const auto kernel = problem.dtype == DType::kFloat32 ? forward<float> : forward<BFloat16>;
  launch(kernel, grid_for(problem), stream, problem);
}

void run(const Backward& problem, cudaStream_t stream) {
  const auto kernel = problem.dtype == DType::kFloat32 ? backward<float> : backward<BFloat16>;
  launch(kernel, grid_for(problem), stream, problem);
}

}  // namespace
}  // namespace mner::cuda

MNER_EXPORT_CUDA_KERNEL(sru::Forward)
MNER_EXPORT_CUDA_KERNEL(sru::Backward)
