// The features of mner/text/features.py, and the part of them that one thread works on.
#pragma once

#include <cstdint>
#include <vector>

#include "core/types.h"

namespace mner::engine {

// A borrowed run of integers.
struct Indices {
  const int64_t* data = nullptr;
  int64_t size = 0;

  int64_t operator[](int64_t index) const { return data[index]; }
  const int64_t* begin() const { return data; }
  const int64_t* end() const { return data + size; }
};

// Windows end to end. Each list of offsets has one more entry than there are windows.
struct Features {
  Indices token_offsets, gaps, core_rows;
  Indices piece_offsets, piece_ids, piece_counts;
  Indices word_offsets, word_ids, word_starts, word_lengths;
  // Where each text starts in `core_rows`, and then their number.
  Indices text_offsets;
};

// What a model accepts. With no `longest_word`, the features of words are not read.
struct FeatureLimits {
  int64_t vocabulary = 0, positions = 0, gaps = 0, words = 0, longest_word = 0;
};

// Throws unless every index that the layers will follow is in range.
void check_features(const Features& features, const FeatureLimits& limits);

// Sequences `first` up to `last` of a longer batch, with their rows counted from zero.
class Sequences {
 public:
  Sequences(Indices offsets, int64_t first, int64_t last);

  int64_t first_row() const { return first_row_; }
  int64_t rows() const { return offsets_.back(); }
  Packing packing() const;

 private:
  int64_t first_row_;
  std::vector<int64_t> offsets_;
};

// Cuts sequences into groups of at least `rows` rows, but for the last. Returns the groups' bounds.
std::vector<int64_t> group_sequences(Indices offsets, int64_t rows);

// A few consecutive windows, which go through all the layers together.
struct Chunk {
  const Features& features;
  int64_t first_window, last_window;
  int threads;

  Sequences slice(Indices offsets) const { return {offsets, first_window, last_window}; }
  Sequences tokens() const { return slice(features.token_offsets); }
  Launch launch() const { return {threads, kCpu, 0}; }
};

}  // namespace mner::engine
