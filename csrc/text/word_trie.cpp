#include "text/word_trie.h"

namespace mner::text {

WordTrie::WordTrie(const std::vector<uint32_t>& symbols, const std::vector<int64_t>& lengths) {
  children_.reserve(symbols.size());
  size_t next = 0;
  for (size_t id = 0; id < lengths.size(); ++id) {
    uint32_t node = 0;
    for (int64_t step = 0; step < lengths[id]; ++step) {
      const auto [child, is_new] =
          children_.try_emplace(edge(node, symbols.at(next++)), words_.size());
      if (is_new) words_.push_back(kNoWord);
      node = child->second;
    }
    if (words_[node] == kNoWord) words_[node] = id;
  }
}

Matches WordTrie::match(const std::vector<uint32_t>& symbols) const {
  Matches found;
  for (size_t start = 0; start < symbols.size(); ++start) {
    uint32_t node = 0;
    for (size_t last = start; last < symbols.size(); ++last) {
      const auto child = children_.find(edge(node, symbols[last]));
      if (child == children_.end()) break;
      node = child->second;
      if (words_[node] == kNoWord) continue;
      found.ids.push_back(words_[node]);
      found.starts.push_back(start);
      found.lengths.push_back(last + 1 - start);
    }
  }
  return found;
}

}  // namespace mner::text
