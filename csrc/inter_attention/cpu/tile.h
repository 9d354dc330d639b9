// One head's attention for a tile of consecutive tokens.
//
// A vector's lanes are tokens. Consecutive tokens read consecutive distances of the table, so the
// relative term is a plain load, and neither the dot products nor the softmax cross lanes.
#pragma once

#include "cpu/elementary.h"
#include "cpu/tasks.h"
#include "cpu/transpose.h"
#include "cpu/unaligned.h"
#include "inter_attention/problem.h"

namespace mner::MNER_ISA {

constexpr int kTileVectors = 2;
constexpr int kTile = kTileVectors * kLanes;
// Words or channels handled at once: with the tile, enough accumulators to keep the FMA units busy.
constexpr int kBlock = 4;

using TableRun = UnalignedRun<kTileVectors>;
using TileValues = Vector[kTileVectors];

template <typename T>
class Tile {
 protected:
  // A word that some token of the tile attends to.
  struct Word {
    int64_t row;     // in `keys_` and `values_`
    int64_t table;   // where the tile's first token finds its first channel in `table_`
    float distance;  // of the tile's first token from the word's start
    float bias;
  };

  Tile(const inter_attention::Inputs& in, Arena& arena)
      : in_(in),
        pitch_(round_up(in.width, kLanes)),
        distances_(2 * in.reach + 1),
        // An odd number of vectors, so that rows spread over the sets of the cache.
        table_pitch_((divide_up(distances_ + 2 * kTile + kLanes, kLanes) | 1) * kLanes),
        table_size_((in.max_length + 1) * pitch_ * table_pitch_),
        most_words_(round_up(1 + in.words.longest, kBlock)),
        table_(arena.take(table_size_)),
        keys_(arena.take(most_words_ * pitch_)),
        values_(arena.take(most_words_ * pitch_)),
        words_(arena.take<Word>(most_words_)),
        query_rows_(arena.take(kTile * pitch_)),
        query_columns_(arena.take(pitch_ * kTile)),
        weights_(arena.take(most_words_ * kTile)),
        mixed_(arena.take(pitch_ * kTile)) {}

  // Where a row of this head starts, in a tensor of shape [rows, heads, width].
  int64_t at(int64_t row) const { return (row * in_.heads + head_) * in_.width; }

  // The copy of the table has a tile of zeros on both sides of each row, so that loads may overhang
  // the band. Its length 0 is all zeros, for the null word.
  int64_t table_row(int64_t length, int64_t channel) const {
    return (length * pitch_ + channel) * table_pitch_ + kTile;
  }

  // Calls `copy(index in the caller's table, index in ours)` for each row of distances.
  template <typename Copy>
  void for_each_table_row(Copy copy) const {
    for (int64_t length = 1; length <= in_.max_length; ++length) {
      for (int64_t channel = 0; channel < in_.width; ++channel) {
        const int64_t row = (head_ * in_.max_length + length - 1) * in_.width + channel;
        copy(row * distances_, table_row(length, channel));
      }
    }
  }

  void clear_table() { __builtin_memset(table_, 0, table_size_ * sizeof(float)); }

  void enter_head(int64_t head) {
    head_ = head;
    for_each_table_row([&](int64_t theirs, int64_t ours) {
      __builtin_memcpy(table_ + ours, in_.table + theirs, distances_ * sizeof(float));
    });
    read_rows(in_.keys, 0, 1, keys_);
    read_rows(in_.values, 0, 1, values_);
  }

  // Calls `visit(first row, tokens)` for each tile of a sequence, with `weights_` holding its
  // softmax.
  template <typename Visit>
  void for_each_tile(int64_t sequence, Visit visit) {
    const int64_t begin = in_.tokens.offsets[sequence], end = in_.tokens.offsets[sequence + 1];
    const int64_t first_word = in_.words.offsets[sequence];
    const int64_t words = in_.words.offsets[sequence + 1] - first_word;
    const int64_t* starts = in_.word_starts + first_word;
    read_rows(in_.keys, 1 + first_word, words, keys_ + pitch_);
    read_rows(in_.values, 1 + first_word, words, values_ + pitch_);
    int64_t low = 0, high = 0;
    for (int64_t position = 0; position < end - begin; position += kTile) {
      const int64_t tokens = min(kTile, end - begin - position);
      while (low < words && starts[low] < position - in_.reach) ++low;
      while (high < words && starts[high] < position + tokens + in_.reach) ++high;
      list_words(first_word, low, high, position);
      read_tile(in_.queries, begin + position, tokens, query_rows_, query_columns_);
      project<true>(query_columns_, keys_, weights_);
      softmax();
      visit(begin + position, tokens);
    }
  }

  MNER_NOINLINE void read_rows(const void* tensor, int64_t first, int64_t count,
                               float* rows) const {
    for (int64_t row = 0; row < count; ++row) {
      const T* from = static_cast<const T*>(tensor) + at(first + row);
      for (int64_t c = 0; c < pitch_; c += kLanes) {
        // Hardware does not follow a head's long strides, and these rows are wanted next.
        __builtin_prefetch(from + c + count * in_.heads * in_.width, 0, 2);
        store(rows + row * pitch_ + c, load(from + c, in_.width - c));
      }
    }
  }

  MNER_NOINLINE void write_rows(const float* rows, void* tensor, int64_t first,
                                int64_t count) const {
    for (int64_t row = 0; row < count; ++row) {
      T* to = static_cast<T*>(tensor) + at(first + row);
      for (int64_t c = 0; c < pitch_; c += kLanes) {
        __builtin_prefetch(to + c + count * in_.heads * in_.width, 1, 2);
        store(to + c, load(rows + row * pitch_ + c), in_.width - c);
      }
    }
  }

  // Reads a tile both as [kTile, pitch] and as [pitch, kTile]. Missing tokens are zeros.
  void read_tile(const void* tensor, int64_t first, int64_t tokens, float* rows,
                 float* columns) const {
    read_rows(tensor, first, tokens, rows);
    __builtin_memset(rows + tokens * pitch_, 0, (kTile - tokens) * pitch_ * sizeof(float));
    transpose(rows, kTile, pitch_, columns);
  }

  // Writes `mixed_`, by way of `query_rows_`.
  void write_mixed(void* tensor, int64_t first, int64_t tokens) {
    transpose(mixed_, pitch_, kTile, query_rows_);
    write_rows(query_rows_, tensor, first, tokens);
  }

  // products[word][token] = columns[:, token] . (rows[word] + the table's entry, if wanted)
  template <bool with_table>
  MNER_NOINLINE void project(const float* columns, const float* rows, float* products) const {
    for (int64_t first = 0; first < word_count_; first += kBlock) {
      const Word* words = words_ + first;
      TableRun runs[kBlock];
      for (int w = 0; w < kBlock; ++w) runs[w] = TableRun(words[w].table);
      TileValues sums[kBlock] = {};
      for (int64_t channel = 0; channel < in_.width; ++channel) {
#pragma GCC unroll 4
        for (int w = 0; w < kBlock; ++w) {
          add_products<with_table>(columns + channel * kTile, rows + words[w].row * pitch_, runs[w],
                                   channel, sums[w]);
        }
      }
      store_block(sums, products + first * kTile);
    }
  }

  // mixed_[channel][token] = sum over words of weights[word][token] * (rows[word] + table)[channel]
  template <bool with_table>
  MNER_NOINLINE void mix(const float* weights, const float* rows) {
    for (int64_t channel = 0; channel < pitch_; channel += kBlock) {
      TileValues sums[kBlock] = {};
      for (int64_t w = 0; w < word_count_; ++w) {
        const TableRun run(words_[w].table);
#pragma GCC unroll 4
        for (int c = 0; c < kBlock; ++c) {
          add_products<with_table>(weights + w * kTile, rows + words_[w].row * pitch_, run,
                                   channel + c, sums[c]);
        }
      }
      store_block(sums, mixed_ + channel * kTile);
    }
  }

  const inter_attention::Inputs& in_;
  const int64_t pitch_, distances_, table_pitch_, table_size_, most_words_;
  int64_t head_ = 0, word_count_ = 0;
  float* const table_;          // [1 + max_length, pitch, table_pitch]
  float* const keys_;           // [1 + words of the sequence, pitch]
  float* const values_;         // likewise
  Word* const words_;           // [word_count]
  float* const query_rows_;     // [kTile, pitch]
  float* const query_columns_;  // [pitch, kTile]
  float* const weights_;        // [word_count, kTile]
  float* const mixed_;          // [pitch, kTile]

 private:
  // sums[token] += factors[token] * (word[channel] + the table's entry, if wanted)
  template <bool with_table>
  MNER_INLINE void add_products(const float* factors, const float* word, const TableRun& run,
                                int64_t channel, TileValues& sums) const {
    TileValues relation;
    if constexpr (with_table) run.read(table_ + channel * table_pitch_, relation);
    for (int v = 0; v < kTileVectors; ++v) {
      Vector operand = broadcast(word[channel]);
      if constexpr (with_table) operand += relation[v];
      sums[v] += load(factors + v * kLanes) * operand;
    }
  }

  static MNER_INLINE void store_block(const TileValues (&block)[kBlock], float* to) {
    for (int row = 0; row < kBlock; ++row) {
      for (int v = 0; v < kTileVectors; ++v) store(to + row * kTile + v * kLanes, block[row][v]);
    }
  }

  void list_words(int64_t first_word, int64_t low, int64_t high, int64_t position) {
    word_count_ = 0;
    words_[word_count_++] = {0, table_row(0, 0), 0, in_.key_bias[head_]};
    for (int64_t local = low; local < high; ++local) {
      const int64_t word = first_word + local, distance = position - in_.word_starts[word];
      words_[word_count_++] = {1 + local,
                               table_row(in_.word_lengths[word], 0) + in_.reach + distance,
                               float(distance), in_.key_bias[(1 + word) * in_.heads + head_]};
    }
    while (word_count_ % kBlock) words_[word_count_++] = {0, table_row(0, 0), 0, -kInfinity};
  }

  MNER_NOINLINE void softmax() {
    const float reach = in_.reach;
    for (int v = 0; v < kTileVectors; ++v) {
      float* column = weights_ + v * kLanes;
      const Vector tokens = lane_numbers() + float(v * kLanes);
      Vector best = load(column) + words_[0].bias;
      store(column, best);
      for (int64_t w = 1; w < word_count_; ++w) {
        const Vector distance = tokens + words_[w].distance;
        const Vector score = max(distance, -distance) <= reach
                                 ? load(column + w * kTile) + words_[w].bias
                                 : broadcast(-kInfinity);
        store(column + w * kTile, score);
        best = max(score, best);
      }
      Vector total{};
      for (int64_t w = 0; w < word_count_; ++w) {
        const Vector weight = exp(load(column + w * kTile) - best);
        store(column + w * kTile, weight);
        total += weight;
      }
      const Vector inverse = 1 / total;
      for (int64_t w = 0; w < word_count_; ++w) {
        store(column + w * kTile, load(column + w * kTile) * inverse);
      }
    }
  }
};

}  // namespace mner::MNER_ISA
