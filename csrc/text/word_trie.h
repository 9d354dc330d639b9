// Finds a lexicon's words in a run of tokens. Each distinct token is a number, its symbol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace mner::text {

// Word `ids[j]` covers `lengths[j]` tokens from `starts[j]`. They are in order of start and length.
struct Matches {
  std::vector<int64_t> ids, starts, lengths;
};

class WordTrie {
 public:
  // Each word is the next `lengths[id]` of the symbols. A repeated word keeps its first id.
  WordTrie(const std::vector<uint32_t>& symbols, const std::vector<int64_t>& lengths);

  // Finds every occurrence of every word, including those that overlap.
  Matches match(const std::vector<uint32_t>& symbols) const;

 private:
  static constexpr int64_t kNoWord = -1;
  static uint64_t edge(uint32_t node, uint32_t symbol) { return uint64_t(node) << 32 | symbol; }

  std::unordered_map<uint64_t, uint32_t> children_;
  std::vector<int64_t> words_{kNoWord};  // that ends at each node; the root is node 0
};

}  // namespace mner::text
