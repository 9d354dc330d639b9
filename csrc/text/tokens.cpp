#include "text/tokens.h"

#include <algorithm>

namespace mner::text {
namespace {

// So that no token outgrows a window.
constexpr size_t kLongestToken = 32;
enum Gap : int64_t { kNoGap, kSpaceGap, kLineGap };

bool continues(char first, char next) {
  if (first == kDigit) return next == kDigit;
  return next == kMark || (first == kLetter && next == kLetter);
}

void split_digits_after_letters(std::string& classes) {
  bool follows_letter = false;
  for (char& each : classes) {
    if (each != kDigit) {
      follows_letter = each == kLetter;
    } else if (follows_letter) {
      each = kSingle;
    }
  }
}

}  // namespace

TokenBounds find_tokens(std::string classes, bool splits_digits) {
  if (splits_digits) split_digits_after_letters(classes);
  TokenBounds tokens;
  Gap gap = kNoGap;
  for (size_t start = 0, end; start < classes.size(); start = end) {
    const char first = classes[start];
    end = start + 1;
    if (first == kLineBreak) gap = kLineGap;
    if (first == kSpace) gap = std::max(gap, kSpaceGap);
    if (first != kLetter && first != kDigit && first != kMark && first != kSingle) continue;
    const size_t limit = std::min(classes.size(), start + kLongestToken);
    while (end < limit && continues(first, classes[end])) ++end;
    tokens.gaps.push_back(tokens.starts.empty() ? kNoGap : gap);  // leading space separates nothing
    tokens.starts.push_back(start);
    tokens.ends.push_back(end);
    gap = kNoGap;
  }
  return tokens;
}

}  // namespace mner::text
