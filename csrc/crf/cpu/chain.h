// What the CRF's CPU kernels share: rows of tag scores, padded to whole vectors.
#pragma once

#include "cpu/elementary.h"
#include "cpu/tasks.h"
#include "crf/problem.h"

namespace mner::MNER_ISA {

class Chain {
 protected:
  Chain(const crf::Inputs& in, Arena& arena)
      : in_(in),
        tags_(in.tags),
        pitch_(round_up(in.tags, kLanes)),
        leaving_(arena.take(tags_ * pitch_)),
        entering_(arena.take(tags_ * pitch_)) {}

  // Part of an unpadded row. Tags that do not exist are forbidden.
  Vector scores(const float* row, int64_t tag) const {
    return load(row + tag, tags_ - tag, -kInfinity);
  }

  const float* emissions(int64_t row) const { return in_.emissions + row * tags_; }
  const float* edge(crf::Edge which) const { return in_.transitions + (tags_ + which) * tags_; }

  void copy_transitions() {
    for (int64_t i = 0; i < tags_; ++i) {
      for (int64_t j = 0; j < pitch_; ++j) {
        leaving_[i * pitch_ + j] = j < tags_ ? in_.transitions[i * tags_ + j] : -kInfinity;
        entering_[i * pitch_ + j] = j < tags_ ? in_.transitions[j * tags_ + i] : -kInfinity;
      }
    }
  }

  // Fills `row` from `score(tag)`, lowered so that its best is zero, and returns that best.
  // Unlowered scores would grow with the sequence until floats could not tell tags apart.
  template <typename Score>
  MNER_INLINE float fill_lowered(float* row, Score score) const {
    Vector best = broadcast(-kInfinity);
    for (int64_t tag = 0; tag < pitch_; tag += kLanes) {
      const Vector value = score(tag);
      store(row + tag, value);
      best = max(value, best);
    }
    const float top = max_of(best);
    const float drop = top == -kInfinity ? 0 : top;
    for (int64_t tag = 0; tag < pitch_; tag += kLanes) store(row + tag, load(row + tag) - drop);
    return top;
  }

  // Folds `term(from)` over all tags in four interleaved chains, to hide the latency of `combine`.
  template <typename Term, typename Combine>
  MNER_INLINE Vector fold_tags(Vector identity, Term term, Combine combine) const {
    Vector a = identity, b = identity, c = identity, d = identity;
    int64_t from = 0;
    for (; from + 4 <= tags_; from += 4) {
      a = combine(term(from), a);
      b = combine(term(from + 1), b);
      c = combine(term(from + 2), c);
      d = combine(term(from + 3), d);
    }
    if (from < tags_) a = combine(term(from), a);
    if (from + 1 < tags_) b = combine(term(from + 1), b);
    if (from + 2 < tags_) c = combine(term(from + 2), c);
    return combine(combine(a, b), combine(c, d));
  }

  // The best of `previous[from] + transition[from][to]`, for a vector of tags `to`.
  MNER_INLINE Vector best_arrival(const float* previous, int64_t to) const {
    return fold_tags(
        broadcast(-kInfinity),
        [&](int64_t from) { return previous[from] + load(leaving_ + from * pitch_ + to); },
        [](Vector a, Vector b) { return max(a, b); });
  }

  const crf::Inputs& in_;
  const int64_t tags_, pitch_;
  float* const leaving_;   // [from, to]
  float* const entering_;  // [to, from]
};

}  // namespace mner::MNER_ISA
