// A thread owns one head of one token, in registers. The threads of a warp are consecutive tokens
// looking at the same word, so its key and value are broadcast and the table's loads coalesce.
#include <string>

#include "core/portable.h"
#include "cuda/device.cuh"
#include "inter_attention/problem.h"

namespace mner::cuda {
namespace {

using namespace inter_attention;

constexpr int kTile = 64;
constexpr int kNullWordThreads = 256;
constexpr int kNarrowHead = 32, kWidestHead = 64;

// What the backward pass keeps for each head and token, between its kernels.
enum Statistic { kLogTotal, kMeanGrad, kStatistics };

// One head of a problem whose width is at most `kWidth`. Channels past the width are zeros.
template <typename T, int kWidth>
struct Head {
  using Row = float[kWidth];

  const Inputs& in;
  int64_t head;

  __device__ int64_t at(int64_t row) const { return (row * in.heads + head) * in.width; }

  __device__ void read(const void* tensor, int64_t row, Row& to) const {
    const T* from = static_cast<const T*>(tensor) + at(row);
#pragma unroll
    for (int c = 0; c < kWidth; ++c) to[c] = c < in.width ? load(from + c) : 0;
  }

  __device__ void write(const Row& from, float scale, void* tensor, int64_t row) const {
    T* to = static_cast<T*>(tensor) + at(row);
#pragma unroll
    for (int c = 0; c < kWidth; ++c) {
      if (c < in.width) store(to + c, scale * from[c]);
    }
  }

  __device__ int64_t distances() const { return 2 * in.reach + 1; }

  // Where channel 0 of a word's relation to a token lies in the table.
  __device__ int64_t entry(int64_t word_row, int64_t distance) const {
    const int64_t length = in.word_lengths[word_row - 1];
    return (head * in.max_length + length - 1) * in.width * distances() + in.reach + distance;
  }

  // Sets `key` to the word's key plus its relation to the token, and returns the token's score.
  __device__ float score(const Row& query, int64_t word_row, int64_t distance, Row& key) const {
    read(in.keys, word_row, key);
    if (word_row > 0) {
      const float* relation = in.table + entry(word_row, distance);
#pragma unroll
      for (int c = 0; c < kWidth; ++c) {
        if (c < in.width) key[c] += load(relation + c * distances());
      }
    }
    return dot(query, key) + load(in.key_bias + word_row * in.heads + head);
  }

  __device__ float& statistic(float* workspace, Statistic which, int64_t row) const {
    return workspace[(head * kStatistics + which) * in.tokens.rows + row];
  }

  static __device__ float dot(const Row& a, const Row& b) {
    float sum = 0;
#pragma unroll
    for (int c = 0; c < kWidth; ++c) sum += a[c] * b[c];
    return sum;
  }

  // sum = keep * sum + weight * row
  static __device__ void blend(Row& sum, float keep, float weight, const Row& row) {
#pragma unroll
    for (int c = 0; c < kWidth; ++c) sum[c] = keep * sum[c] + weight * row[c];
  }
};

__host__ __device__ int64_t tiles_in(const Inputs& in) {
  return (in.tokens.longest + kTile - 1) / kTile;
}

// This thread's token, in a grid of a block for each sequence, head and tile.
struct Token {
  __device__ explicit Token(const Inputs& in)
      : sequence(blockIdx.x / tiles_in(in) / in.heads),
        head(blockIdx.x / tiles_in(in) % in.heads),
        tile_start(blockIdx.x % tiles_in(in) * kTile),
        position(tile_start + threadIdx.x),
        row(in.tokens.offsets[sequence] + position),
        exists(row < in.tokens.offsets[sequence + 1]) {}

  // Calls `visit(word row, distance)` for the null word, then for each word in reach.
  template <typename Visit>
  __device__ void for_each_word(const Inputs& in, Visit visit) const {
    visit(0, 0);
    const int64_t end = in.words.offsets[sequence + 1];
    // From the tile's first word, not the token's, to keep the warp in step.
    const int64_t begin =
        first_not_below(in.word_starts, in.words.offsets[sequence], end, tile_start - in.reach);
    for (int64_t word = begin; word < end; ++word) {
      const int64_t distance = position - in.word_starts[word];
      if (distance < -in.reach) break;
      if (distance <= in.reach) visit(1 + word, distance);
    }
  }

  const int64_t sequence, head, tile_start, position, row;
  const bool exists;
};

// A softmax taken one score at a time. After `add`, earlier sums shrink by `keep`.
struct OnlineSoftmax {
  __device__ void add(float score) {
    const float higher = fmaxf(best, score);
    keep = __expf(best - higher);
    weight = __expf(score - higher);
    total = keep * total + weight;
    best = higher;
  }

  float best = -INFINITY, total = 0, keep = 0, weight = 0;
};

template <typename T, int kWidth>
__global__ void forward(const Forward problem) {
  const Token token(problem);
  if (!token.exists) return;
  const Head<T, kWidth> head{problem, token.head};
  float query[kWidth], word[kWidth], output[kWidth] = {};
  head.read(problem.queries, token.row, query);
  OnlineSoftmax softmax;
  token.for_each_word(problem, [&](int64_t word_row, int64_t distance) {
    softmax.add(head.score(query, word_row, distance, word));
    head.read(problem.values, word_row, word);
    head.blend(output, softmax.keep, softmax.weight, word);
  });
  head.write(output, 1 / softmax.total, problem.output, token.row);
}

template <typename T, int kWidth>
__global__ void backward_to_tokens(const Backward problem) {
  const Token token(problem);
  if (!token.exists) return;
  const Head<T, kWidth> head{problem, token.head};
  float query[kWidth], output_grad[kWidth], word[kWidth], query_grad[kWidth] = {};
  head.read(problem.queries, token.row, query);
  head.read(problem.output_grad, token.row, output_grad);
  const auto weight_grad = [&](int64_t word_row) {
    head.read(problem.values, word_row, word);
    return head.dot(output_grad, word);
  };

  OnlineSoftmax softmax;
  float mean_grad = 0;
  token.for_each_word(problem, [&](int64_t word_row, int64_t distance) {
    softmax.add(head.score(query, word_row, distance, word));
    mean_grad = softmax.keep * mean_grad + softmax.weight * weight_grad(word_row);
  });
  mean_grad /= softmax.total;
  const float log_total = softmax.best + logf(softmax.total);
  head.statistic(problem.workspace, kLogTotal, token.row) = log_total;
  head.statistic(problem.workspace, kMeanGrad, token.row) = mean_grad;

  token.for_each_word(problem, [&](int64_t word_row, int64_t distance) {
    const float surplus = weight_grad(word_row) - mean_grad;
    const float weight = __expf(head.score(query, word_row, distance, word) - log_total);
    head.blend(query_grad, 1, weight * surplus, word);
  });
  head.write(query_grad, 1, problem.queries_grad, token.row);
}

// A block owns one head of one word, and its threads share out the tokens that see the word. Only
// the table, which words have in common, needs atomics.
template <typename T, int kWidth>
__global__ void __launch_bounds__(kNullWordThreads)
    backward_to_words(const Backward problem, int64_t first_word_row) {
  const int64_t word_row = first_word_row + blockIdx.x / problem.heads;
  const Head<T, kWidth> head{problem, blockIdx.x % problem.heads};
  int64_t begin = 0, end = problem.tokens.rows, start_row = 0;
  if (word_row > 0) {
    const int64_t* bounds = problem.tokens.offsets + sequence_of(problem.words, word_row - 1);
    start_row = bounds[0] + problem.word_starts[word_row - 1];
    begin = start_row - problem.reach > bounds[0] ? start_row - problem.reach : bounds[0];
    end = start_row + problem.reach < bounds[1] ? start_row + problem.reach + 1 : bounds[1];
  }
  float query[kWidth], scratch[kWidth], key_grad[kWidth] = {}, value_grad[kWidth] = {};
  float bias_grad = 0;
  const T* value = static_cast<const T*>(problem.values) + head.at(word_row);
  for (int64_t row = begin + threadIdx.x; row < end; row += blockDim.x) {
    head.read(problem.queries, row, query);
    const float score = head.score(query, word_row, row - start_row, scratch);
    const float weight = __expf(score - head.statistic(problem.workspace, kLogTotal, row));
    head.read(problem.output_grad, row, scratch);
    float surplus = -head.statistic(problem.workspace, kMeanGrad, row);
#pragma unroll
    for (int c = 0; c < kWidth; ++c) {
      if (c < problem.width) surplus += scratch[c] * load(value + c);
    }
    const float score_grad = weight * surplus;
    head.blend(value_grad, 1, weight, scratch);
    head.blend(key_grad, 1, score_grad, query);
    bias_grad += score_grad;
    if (word_row == 0) continue;
    float* relation_grad = problem.table_grad + head.entry(word_row, row - start_row);
#pragma unroll
    for (int c = 0; c < kWidth; ++c) {
      if (c < problem.width) atomicAdd(relation_grad + c * head.distances(), score_grad * query[c]);
    }
  }
#pragma unroll
  for (int c = 0; c < kWidth; ++c) {
    if (c >= problem.width) break;
    key_grad[c] = block_sum(key_grad[c], shared_memory);
    value_grad[c] = block_sum(value_grad[c], shared_memory);
  }
  bias_grad = block_sum(bias_grad, shared_memory);
  if (threadIdx.x != 0) return;
  head.write(key_grad, 1, problem.keys_grad, word_row);
  head.write(value_grad, 1, problem.values_grad, word_row);
  problem.key_bias_grad[word_row * problem.heads + head.head] = bias_grad;
}

Grid token_grid(const Inputs& in) { return {in.tokens.sequences * in.heads * tiles_in(in), kTile}; }

template <typename T, int kWidth>
void launch_all(const Forward& problem, cudaStream_t stream) {
  launch(forward<T, kWidth>, token_grid(problem), stream, problem);
}

template <typename T, int kWidth>
void launch_all(const Backward& problem, cudaStream_t stream) {
  const int64_t heads = problem.heads;
  clear(problem.table_grad, heads * problem.max_length * problem.width * (2 * problem.reach + 1),
        stream);
  launch(backward_to_tokens<T, kWidth>, token_grid(problem), stream, problem);
  const Grid null_word{heads, kNullWordThreads, kNullWordThreads / kWarp};
  launch(backward_to_words<T, kWidth>, null_word, stream, problem, int64_t{0});
  launch(backward_to_words<T, kWidth>, {problem.words.rows * heads, kWarp}, stream, problem,
         int64_t{1});
}

template <typename T, typename Problem>
void launch_for_width(const Problem& problem, cudaStream_t stream) {
  if (problem.width <= kNarrowHead) return launch_all<T, kNarrowHead>(problem, stream);
  if (problem.width <= kWidestHead) return launch_all<T, kWidestHead>(problem, stream);
  throw std::invalid_argument("on CUDA a head is at most " + std::to_string(kWidestHead) + " wide");
}

template <typename Problem>
void run(const Problem& problem, cudaStream_t stream) {
  if (problem.dtype == DType::kFloat32) return launch_for_width<float>(problem, stream);
  launch_for_width<BFloat16>(problem, stream);
}

}  // namespace
}  // namespace mner::cuda

MNER_EXPORT_CUDA_KERNEL(inter_attention::Forward)
MNER_EXPORT_CUDA_KERNEL(inter_attention::Backward)
