// A block owns a sequence and a thread owns a tag. Exponentials are cheap on a GPU, so sums stay in
// log space and nothing can underflow.
#include <float.h>

#include "crf/span_probability.h"
#include "cuda/device.cuh"

namespace mner::cuda {
namespace {

using namespace crf;

constexpr int kSpanThreads = 128;

// One thread's view of its block's sequence. Threads past the last tag hold minus infinity.
struct Chain {
  __device__ explicit Chain(const Inputs& inputs)
      : in(inputs),
        tags(in.tags),
        tag(threadIdx.x),
        is_tag(tag < tags),
        begin(in.packing.offsets[blockIdx.x]),
        end(in.packing.offsets[blockIdx.x + 1]),
        published(shared_memory),
        partials(shared_memory + 2 * blockDim.x) {}

  __device__ float mine(const float* table, int64_t row) const {
    return is_tag ? load(table + row * tags + tag) : -INFINITY;
  }
  __device__ float edge(Edge which) const { return mine(in.transitions, tags + which); }

  // Lowers the block's scores so that the best is zero, and returns that best.
  __device__ float lower(float& score) const {
    const float top = block_max(score, partials);
    if (top > -INFINITY) score -= top;
    return top;
  }

  // Shows this thread's `value` to the block. Two buffers take turns, so one barrier is enough.
  __device__ const float* publish(float value) {
    published = shared_memory + (published == shared_memory ? blockDim.x : 0);
    published[tag] = value;
    __syncthreads();
    return published;
  }

  const Inputs& in;
  const int tags, tag;
  const bool is_tag;
  const int64_t begin, end;
  float* published;
  float* const partials;
};

struct Choice {
  float score;
  int tag;
};

// The lowest of the best tags, by `scores[from] + onward[from * stride]`.
__device__ Choice choose(const float* scores, const float* onward, int stride, int tags) {
  Choice best{-INFINITY, 0};
  for (int from = 0; from < tags; ++from) {
    const float score = scores[from] + load(onward + from * stride);
    if (score > best.score) best = {score, from};
  }
  return best;
}

__global__ void __launch_bounds__(kMaxTags) viterbi(const Viterbi problem) {
  Chain chain(problem);
  if (chain.begin == chain.end) return;
  const int tags = chain.tags;
  float score = chain.edge(kStart) + chain.mine(problem.emissions, chain.begin);
  for (int64_t row = chain.begin + 1; row < chain.end; ++row) {
    const float emission = chain.mine(problem.emissions, row);
    chain.lower(score);
    const float* scores = chain.publish(score);
    if (!chain.is_tag) continue;
    const Choice best = choose(scores, problem.transitions + chain.tag, tags, tags);
    problem.workspace[row * tags + chain.tag] = best.tag;
    score = best.score + emission;
  }
  chain.lower(score);
  const float* scores = chain.publish(score);
  if (chain.tag != 0) return;
  int tag = choose(scores, problem.transitions + (tags + kEnd) * tags, 1, tags).tag;
  for (int64_t row = chain.end - 1; row >= chain.begin; --row) {
    problem.path[row] = tag;
    if (row > chain.begin) tag = problem.workspace[row * tags + tag];
  }
}

__global__ void __launch_bounds__(kMaxTags) forward(const Forward problem) {
  Chain chain(problem);
  const int tags = chain.tags;
  double total = 0;
  float arrival = chain.edge(kStart), weight = 0;
  for (int64_t row = chain.begin; row < chain.end; ++row) {
    const float emission = chain.mine(problem.emissions, row);
    const float* weights = chain.publish(weight);
    if (chain.is_tag && row > chain.begin) {
      const float* entering = problem.transitions + chain.tag;
      const float best = fmaxf(choose(weights, entering, tags, tags).score, -FLT_MAX);
      float sum = 0;
      for (int from = 0; from < tags; ++from) {
        sum += __expf(weights[from] + load(entering + from * tags) - best);
      }
      arrival = best + logf(sum);
    }
    if (chain.is_tag) problem.arrivals[row * tags + chain.tag] = arrival;
    weight = arrival + emission;
    total += chain.lower(weight);
  }
  if (chain.begin < chain.end) {
    weight += chain.edge(kEnd);
    total += chain.lower(weight);
    total += logf(block_sum(__expf(weight), chain.partials));
  }
  if (chain.tag == 0) problem.log_partition[blockIdx.x] = total;
}

// Walks the posterior backwards, as the CPU kernel does.
__global__ void __launch_bounds__(kMaxTags) backward(const Backward problem) {
  Chain chain(problem);
  const int tags = chain.tags;
  const float scale = problem.scales[blockIdx.x];
  float* grad = problem.transitions_grad;
  if (grad) grad += int64_t(blockIdx.x) * (tags + kEdges) * tags;
  float marginal = 0;
  for (int64_t row = chain.end - 1; row >= chain.begin; --row) {
    float weight = chain.mine(problem.arrivals, row) + chain.mine(problem.emissions, row);
    chain.lower(weight);
    const float* later = chain.publish(marginal);
    if (row == chain.end - 1) {
      weight += chain.edge(kEnd);
      chain.lower(weight);
      marginal = __expf(weight);
    } else if (chain.is_tag) {
      marginal = 0;
      for (int to = 0; to < tags; ++to) {
        if (later[to] == 0) continue;
        const float joint = weight + load(problem.transitions + chain.tag * tags + to);
        const float pair =
            later[to] * __expf(joint - load(problem.arrivals + (row + 1) * tags + to));
        marginal += pair;
        // No other thread adds here, but unlike += an atomic does not wait for the old value.
        if (grad) atomicAdd(grad + chain.tag * tags + to, scale * pair);
      }
    }
    const float total = block_sum(marginal, chain.partials);
    if (total != 0) marginal /= total;
    if (!chain.is_tag) continue;
    problem.marginals[row * tags + chain.tag] = scale * marginal;
    if (grad && row == chain.begin) grad[(tags + kStart) * tags + chain.tag] = scale * marginal;
    if (grad && row == chain.end - 1) grad[(tags + kEnd) * tags + chain.tag] = scale * marginal;
  }
}

__global__ void spans(const SpanProbabilities problem) {
  const int64_t index = global_thread();
  if (index < problem.span_count) {
    problem.probabilities[index] = span_probability(problem, problem.spans[index]);
  }
}

Grid grid_for(const Inputs& in) {
  const int64_t warps = divide_up(in.tags, kWarp);
  return {in.packing.sequences, warps * kWarp, 2 * warps * kWarp + warps};
}

void run(const Viterbi& problem, cudaStream_t stream) {
  launch(viterbi, grid_for(problem), stream, problem);
}

void run(const Forward& problem, cudaStream_t stream) {
  launch(forward, grid_for(problem), stream, problem);
}

void run(const Backward& problem, cudaStream_t stream) {
  const int64_t grads = problem.packing.sequences * (problem.tags + kEdges) * problem.tags;
  if (problem.transitions_grad) clear(problem.transitions_grad, grads, stream);
  launch(backward, grid_for(problem), stream, problem);
}

void run(const SpanProbabilities& problem, cudaStream_t stream) {
  launch(spans, {divide_up(problem.span_count, kSpanThreads), kSpanThreads}, stream, problem);
}

}  // namespace
}  // namespace mner::cuda

MNER_EXPORT_CUDA_KERNEL(crf::Viterbi)
MNER_EXPORT_CUDA_KERNEL(crf::Forward)
MNER_EXPORT_CUDA_KERNEL(crf::Backward)
MNER_EXPORT_CUDA_KERNEL(crf::SpanProbabilities)
