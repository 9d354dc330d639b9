#include "engine/biasru.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "inter_attention/problem.h"
#include "sru/problem.h"

namespace mner::engine {

WordAttention::WordAttention(Weights vectors, Linear keys, Linear values, Linear key_bias,
                             Weights table, Weights null_relation)
    : vectors_(std::move(vectors)),
      table_(std::move(table)),
      null_relation_(std::move(null_relation)),
      keys_(std::move(keys)),
      values_(std::move(values)),
      key_bias_(std::move(key_bias)) {
  const int64_t heads = table_.size("table", 4, 0);
  if (table_.shape[3] % 2 == 0) throw std::invalid_argument("table must have a middle distance");
  check_width("keys", width(), heads * table_.shape[2]);
  check_width("values", values_->outputs(), width());
  check_width("key_bias", key_bias_->outputs(), heads);
  null_relation_.check_shape("null_relation", {width()});
  for (const Linear& linear : {keys_, values_, key_bias_}) {
    check_width("word vectors", vectors_.size("word vectors", 2, 1), linear->inputs());
  }
}

void WordAttention::limit(FeatureLimits& limits) const {
  const bool is_first = limits.longest_word == 0;
  const int64_t words = vectors_.shape[0] - 1, longest = table_.shape[1];
  limits.words = is_first ? words : std::min(limits.words, words);
  limits.longest_word = is_first ? longest : std::min(limits.longest_word, longest);
}

const float* WordAttention::run(const float* queries, const Chunk& chunk,
                                Workspace& workspace) const {
  const Features& features = chunk.features;
  const Sequences tokens = chunk.tokens(), words = chunk.slice(features.word_offsets);
  const int64_t rows = 1 + words.rows(), word_width = vectors_.shape[1];
  float* vectors = workspace.scratch[0].reserve(rows * word_width);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t id = row ? features.word_ids[words.first_row() + row - 1] : vectors_.shape[0] - 1;
    std::copy_n(vectors_.row(id), word_width, vectors + row * word_width);
  }
  float* keys = project(keys_, vectors, rows, workspace.scratch[1], chunk);
  std::transform(keys, keys + width(), null_relation_.row(0), keys, std::plus());

  inter_attention::Forward problem{};
  problem.tokens = tokens.packing();
  problem.words = words.packing();
  problem.heads = table_.shape[0];
  problem.max_length = table_.shape[1];
  problem.width = table_.shape[2];
  problem.reach = table_.shape[3] / 2;
  problem.dtype = DType::kFloat32;
  problem.queries = queries;
  problem.keys = keys;
  problem.values = project(values_, vectors, rows, workspace.scratch[2], chunk);
  problem.key_bias = project(key_bias_, vectors, rows, workspace.scratch[3], chunk);
  problem.table = table_.row(0);
  problem.word_starts = features.word_starts.data + words.first_row();
  problem.word_lengths = features.word_lengths.data + words.first_row();
  problem.output = workspace.scratch[0].reserve(tokens.rows() * width());
  dispatch_to_cpu(problem, chunk.launch());
  return workspace.scratch[0].data();
}

WordMixing::WordMixing(Linear queries, std::shared_ptr<WordAttention> attention, LayerNorm norm)
    : queries_(std::move(queries)), attention_(std::move(attention)), norm_(std::move(norm)) {}

Rows WordMixing::connect(Rows input) const {
  input.check(Rows::kTokens, queries_->inputs());
  check_width("queries", queries_->outputs(), norm_.width());
  if (attention_) check_width("the attention", attention_->width(), norm_.width());
  return {Rows::kTokens, norm_.width()};
}

void WordMixing::limit(FeatureLimits& limits) const {
  if (attention_) attention_->limit(limits);
}

void WordMixing::run(const Chunk& chunk, Workspace& workspace) const {
  const int64_t rows = chunk.tokens().rows();
  float* queries = project(queries_, workspace.states.data(), rows, workspace.scratch[0], chunk);
  std::swap(workspace.states, workspace.scratch[0]);
  norm_.run(queries, attention_ ? attention_->run(queries, chunk, workspace) : nullptr, rows,
            chunk);
}

BiSru::BiSru(Linear project, Linear skip, Weights gates)
    : project_(std::move(project)), skip_(std::move(skip)), gates_(std::move(gates)) {}

Rows BiSru::connect(Rows input) const {
  input.check(Rows::kTokens, project_->inputs());
  const int64_t width = gates_.size("gates", 3, 2);
  gates_.check_shape("gates", {2, sru::kParameters, width});
  check_width("an SRU's projections", project_->outputs(), 2 * sru::kProjections * width);
  check_width("an SRU's skip", skip_ ? skip_->outputs() : input.width, 2 * width);
  if (skip_) check_width("the input of an SRU's skip", skip_->inputs(), input.width);
  return {Rows::kTokens, 2 * width};
}

void BiSru::run(const Chunk& chunk, Workspace& workspace) const {
  const Sequences tokens = chunk.tokens();
  const int64_t rows = tokens.rows();
  const float* input = workspace.states.data();
  sru::Forward problem{};
  problem.packing = tokens.packing();
  problem.width = gates_.shape[2];
  problem.dtype = DType::kFloat32;
  problem.projections = project(project_, input, rows, workspace.scratch[0], chunk);
  problem.skip = skip_ ? project(skip_, input, rows, workspace.scratch[2], chunk) : input;
  problem.parameters = gates_.row(0);
  problem.output = workspace.scratch[1].reserve(rows * 2 * problem.width);
  dispatch_to_cpu(problem, chunk.launch());
  std::swap(workspace.states, workspace.scratch[1]);
}

SoftAttention::SoftAttention(Linear project, Linear score)
    : project_(std::move(project)), score_(std::move(score)) {}

Rows SoftAttention::connect(Rows input) const {
  input.check(Rows::kTokens, project_->inputs());
  check_width("the context", score_->inputs(), project_->outputs());
  check_width("the score", score_->outputs(), 1);
  return input;
}

void SoftAttention::run(const Chunk& chunk, Workspace& workspace) const {
  const Sequences tokens = chunk.tokens();
  const Packing packing = tokens.packing();
  const int64_t width = project_->inputs();
  float* const states = workspace.states.data();
  const float* projected = project(project_, states, packing.rows, workspace.scratch[0], chunk);
  float* const scores = project(score_, projected, packing.rows, workspace.scratch[1], chunk);
  for (int64_t s = 0; s < packing.sequences; ++s) {
    const int64_t begin = packing.offsets[s], end = packing.offsets[s + 1];
    if (begin == end) continue;
    const float highest = *std::max_element(scores + begin, scores + end);
    float total = 0;
    for (int64_t row = begin; row < end; ++row) {
      total += scores[row] = std::exp(scores[row] - highest);
    }
    for (int64_t row = begin; row < end; ++row) {
      const float gain = 1 + (end - begin) * scores[row] / total;
      for (int64_t i = row * width; i < (row + 1) * width; ++i) states[i] *= gain;
    }
  }
}

}  // namespace mner::engine
