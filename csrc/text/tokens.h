// Cuts a text into tokens, by the rules in mner/text/tokens.py.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace mner::text {

// The classes of characters.
constexpr char kLetter = 'a', kDigit = 'd', kMark = 'm', kSingle = 's';
constexpr char kLineBreak = 'n', kSpace = 'w';

// Token `i` is characters `starts[i]` up to `ends[i]`. `gaps` holds mner.text.tokens.Gap.
struct TokenBounds {
  std::vector<int64_t> starts, ends, gaps;
};

// `classes` has the class of each character. One of any other class is passed over.
TokenBounds find_tokens(std::string classes, bool splits_digits);

}  // namespace mner::text
