#include "inter_attention/cpu/tile.h"

namespace mner::MNER_ISA {
namespace {

// A task is one head of the whole batch. The table and the null word gather gradients from every
// sequence, so this needs no atomics and sums in one order. The softmax is recomputed, not saved.
template <typename T>
class BackwardPass : Tile<T> {
  using Tile<T>::pitch_, Tile<T>::words_, Tile<T>::word_count_, Tile<T>::weights_;

 public:
  BackwardPass(const inter_attention::Backward& problem, Arena& arena)
      : Tile<T>(problem, arena),
        problem_(problem),
        table_grad_(arena.take(this->table_size_)),
        keys_grad_(arena.take(this->most_words_ * pitch_)),
        values_grad_(arena.take(this->most_words_ * pitch_)),
        bias_grad_(arena.take(this->most_words_)),
        grad_rows_(arena.take(kTile * pitch_)),
        grad_columns_(arena.take(pitch_ * kTile)),
        scores_grad_(arena.take(this->most_words_ * kTile)) {}

  void prepare() { this->clear_table(); }

  void run(int64_t head) {
    this->enter_head(head);
    __builtin_memset(table_grad_, 0, this->table_size_ * sizeof(float));
    clear_word_grads(0, 1);
    for (int64_t sequence = 0; sequence < problem_.tokens.sequences; ++sequence) {
      const int64_t first_word = problem_.words.offsets[sequence];
      const int64_t words = problem_.words.offsets[sequence + 1] - first_word;
      clear_word_grads(1, words);
      this->for_each_tile(sequence,
                          [&](int64_t first, int64_t tokens) { run_tile(first, tokens); });
      write_word_grads(1, words, 1 + first_word);
    }
    write_word_grads(0, 1, 0);
    this->for_each_table_row([&](int64_t theirs, int64_t ours) {
      __builtin_memcpy(problem_.table_grad + theirs, table_grad_ + ours,
                       this->distances_ * sizeof(float));
    });
  }

 private:
  void run_tile(int64_t first, int64_t tokens) {
    this->read_tile(problem_.output_grad, first, tokens, grad_rows_, grad_columns_);
    this->template project<false>(grad_columns_, this->values_, scores_grad_);
    through_softmax();
    add_to_words(weights_, grad_rows_, values_grad_);
    add_to_words(scores_grad_, this->query_rows_, keys_grad_);
    add_to_table_and_biases();
    this->template mix<true>(scores_grad_, this->keys_);
    this->write_mixed(problem_.queries_grad, first, tokens);
  }

  // Turns the gradient of the weights into that of the scores, in place.
  void through_softmax() {
    for (int64_t lane = 0; lane < kTile; lane += kLanes) {
      const int64_t end = word_count_ * kTile;
      Vector mean{};
      for (int64_t i = lane; i < end; i += kTile)
        mean += load(weights_ + i) * load(scores_grad_ + i);
      for (int64_t i = lane; i < end; i += kTile) {
        store(scores_grad_ + i, load(weights_ + i) * (load(scores_grad_ + i) - mean));
      }
    }
  }

  // grads[word] += sum over tokens of factors[word][token] * rows[token]. Here lanes are channels.
  MNER_NOINLINE void add_to_words(const float* factors, const float* rows, float* grads) const {
    for (int64_t first = 0; first < word_count_; first += kBlock) {
      for (int64_t channel = 0; channel < pitch_; channel += kLanes) {
        Vector sums[kBlock][2] = {};
        for (int token = 0; token < kTile; token += 2) {
          for (int w = 0; w < kBlock; ++w) {
            for (int odd = 0; odd < 2; ++odd) {
              sums[w][odd] += factors[(first + w) * kTile + token + odd] *
                              load(rows + (token + odd) * pitch_ + channel);
            }
          }
        }
        for (int w = 0; w < kBlock; ++w) {
          accumulate(grads + words_[first + w].row * pitch_ + channel, sums[w][0] + sums[w][1]);
        }
      }
    }
  }

  MNER_NOINLINE void add_to_table_and_biases() {
    const int64_t width = problem_.width, table_pitch = this->table_pitch_;
    const float* queries = this->query_columns_;
    float* table_grad = table_grad_;  // a member would be read again after every store
    for (int64_t w = 0; w < word_count_; ++w) {
      Vector grads[kTileVectors], total{};
      for (int v = 0; v < kTileVectors; ++v) {
        grads[v] = load(scores_grad_ + w * kTile + v * kLanes);
        total += grads[v];
      }
      bias_grad_[words_[w].row] += sum_of(total);
      const TableRun run(words_[w].table);
      for (int64_t channel = 0; channel < width; ++channel) {
        TileValues products;
        for (int v = 0; v < kTileVectors; ++v) {
          products[v] = grads[v] * load(queries + channel * kTile + v * kLanes);
        }
        run.add(table_grad + channel * table_pitch, products);
      }
    }
  }

  void clear_word_grads(int64_t ours, int64_t count) {
    __builtin_memset(keys_grad_ + ours * pitch_, 0, count * pitch_ * sizeof(float));
    __builtin_memset(values_grad_ + ours * pitch_, 0, count * pitch_ * sizeof(float));
    __builtin_memset(bias_grad_ + ours, 0, count * sizeof(float));
  }

  void write_word_grads(int64_t ours, int64_t count, int64_t theirs) const {
    this->write_rows(keys_grad_ + ours * pitch_, problem_.keys_grad, theirs, count);
    this->write_rows(values_grad_ + ours * pitch_, problem_.values_grad, theirs, count);
    for (int64_t i = 0; i < count; ++i) {
      problem_.key_bias_grad[(theirs + i) * problem_.heads + this->head_] = bias_grad_[ours + i];
    }
  }

  const inter_attention::Backward& problem_;
  float* const table_grad_;
  float* const keys_grad_;
  float* const values_grad_;
  float* const bias_grad_;
  float* const grad_rows_;
  float* const grad_columns_;
  float* const scores_grad_;
};

void run(const inter_attention::Backward& problem, int threads) {
  if (problem.dtype == DType::kFloat32) {
    return run_workers<BackwardPass<float>>(problem, problem.heads, threads);
  }
  run_workers<BackwardPass<BFloat16>>(problem, problem.heads, threads);
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(inter_attention::Backward)
