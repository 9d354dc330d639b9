#include "engine/features.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>

namespace mner::engine {
namespace {

// A window's pieces begin and end with one that belongs to no token.
constexpr int64_t kSpecialPieces = 2;

void require(bool holds, const char* name, const char* rule) {
  if (!holds) throw std::out_of_range(std::string(name) + " must " + rule);
}

void check_offsets(const char* name, Indices offsets, int64_t rows) {
  require(offsets.size > 0 && offsets[0] == 0 && offsets[offsets.size - 1] == rows &&
              std::is_sorted(offsets.begin(), offsets.end()),
          name, "rise from 0 to the number of rows");
}

void check_range(const char* name, Indices values, int64_t low, int64_t high) {
  const auto is_within = [&](int64_t value) { return low <= value && value < high; };
  require(std::all_of(values.begin(), values.end(), is_within), name,
          "be within the model's range");
}

void check_pieces(const Features& in, const FeatureLimits& limits) {
  check_offsets("piece_offsets", in.piece_offsets, in.piece_ids.size);
  require(in.piece_offsets.size == in.token_offsets.size && in.piece_counts.size == in.gaps.size,
          "pieces", "be given for each window and token");
  check_range("piece_ids", in.piece_ids, 0, limits.vocabulary);
  check_range("piece_counts", in.piece_counts, 1, limits.positions);
  const int64_t* counts = in.piece_counts.data;
  for (int64_t window = 1; window < in.token_offsets.size; ++window) {
    const int64_t pieces = in.piece_offsets[window] - in.piece_offsets[window - 1];
    const int64_t counted = std::accumulate(counts + in.token_offsets[window - 1],
                                            counts + in.token_offsets[window], kSpecialPieces);
    require(pieces == counted, "piece_counts", "add up to each window's pieces");
    require(pieces <= limits.positions, "a window", "have no more pieces than there are positions");
  }
}

void check_words(const Features& in, const FeatureLimits& limits) {
  check_offsets("word_offsets", in.word_offsets, in.word_ids.size);
  require(in.word_offsets.size == in.token_offsets.size &&
              in.word_starts.size == in.word_ids.size && in.word_lengths.size == in.word_ids.size,
          "words", "be given for each window, each with a start and a length");
  check_range("word_ids", in.word_ids, 0, limits.words);
  check_range("word_lengths", in.word_lengths, 1, limits.longest_word + 1);
  for (int64_t window = 1; window < in.token_offsets.size; ++window) {
    const int64_t tokens = in.token_offsets[window] - in.token_offsets[window - 1];
    int64_t earliest = 0;
    for (int64_t word = in.word_offsets[window - 1]; word < in.word_offsets[window]; ++word) {
      const int64_t start = in.word_starts[word];
      require(earliest <= start && start <= tokens - in.word_lengths[word], "words",
              "lie within their window, in order of their starts");
      earliest = start;
    }
  }
}

}  // namespace

void check_features(const Features& in, const FeatureLimits& limits) {
  check_offsets("token_offsets", in.token_offsets, in.gaps.size);
  check_offsets("text_offsets", in.text_offsets, in.core_rows.size);
  check_range("gaps", in.gaps, 0, limits.gaps);
  check_range("core_rows", in.core_rows, 0, in.gaps.size);
  require(std::is_sorted(in.core_rows.begin(), in.core_rows.end()), "core_rows", "rise");
  check_pieces(in, limits);
  if (limits.longest_word > 0) check_words(in, limits);
}

Sequences::Sequences(Indices offsets, int64_t first, int64_t last)
    : first_row_(offsets[first]), offsets_(offsets.data + first, offsets.data + last + 1) {
  for (int64_t& offset : offsets_) offset -= first_row_;
}

Packing Sequences::packing() const {
  Packing packing{offsets_.data(), offsets_.data(), int64_t(offsets_.size()) - 1, rows(), 0};
  for (int64_t s = 0; s < packing.sequences; ++s) {
    packing.longest = std::max(packing.longest, offsets_[s + 1] - offsets_[s]);
  }
  return packing;
}

std::vector<int64_t> group_sequences(Indices offsets, int64_t rows) {
  std::vector<int64_t> bounds{0};
  for (int64_t end = 1; end < offsets.size; ++end) {
    const bool is_last = end == offsets.size - 1;
    if (is_last || offsets[end] - offsets[bounds.back()] >= rows) bounds.push_back(end);
  }
  return bounds;
}

}  // namespace mner::engine
