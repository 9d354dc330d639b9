// Keeps scores and no back pointers: finding the best predecessor again on the way back, for one
// tag a step, is cheaper than tracking it for every tag on the way out.
#include "crf/cpu/chain.h"

namespace mner::MNER_ISA {
namespace {

// Finding a row's best holds up the next step, and scores cannot grow much in a few steps.
constexpr int64_t kStepsPerLowering = 8;

class Decoder : Chain {
 public:
  Decoder(const crf::Viterbi& problem, Arena& arena)
      : Chain(problem, arena),
        path_(problem.path),
        best_(arena.take(problem.packing.longest * pitch_)) {}

  void prepare() { copy_transitions(); }

  void run(int64_t sequence) {
    const int64_t begin = in_.packing.offsets[sequence];
    const int64_t steps = in_.packing.offsets[sequence + 1] - begin;
    if (steps == 0) return;
    fill_lowered(best_, [&](int64_t tag) {
      return scores(edge(crf::kStart), tag) + scores(emissions(begin), tag);
    });
    for (int64_t step = 1; step < steps; ++step) {
      float* row = best_ + step * pitch_;
      const auto score = [&](int64_t tag) {
        return best_arrival(row - pitch_, tag) + scores(emissions(begin + step), tag);
      };
      if (step % kStepsPerLowering == 0) {
        fill_lowered(row, score);
      } else {
        for (int64_t tag = 0; tag < pitch_; tag += kLanes) store(row + tag, score(tag));
      }
    }
    const float* onward = edge(crf::kEnd);
    for (int64_t step = steps - 1; step >= 0; --step) {
      path_[begin + step] = first_best(best_ + step * pitch_, onward);
      onward = entering_ + path_[begin + step] * pitch_;
    }
  }

 private:
  // The lowest tag with the highest `arriving + onward`.
  int64_t first_best(const float* arriving, const float* onward) const {
    const auto total = [&](int64_t tag) { return load(arriving + tag) + scores(onward, tag); };
    Vector best = broadcast(-kInfinity);
    for (int64_t tag = 0; tag < pitch_; tag += kLanes) best = max(total(tag), best);
    const float top = max_of(best);
    int64_t winner = 0;
    for (int64_t tag = pitch_ - kLanes; tag >= 0; tag -= kLanes) {
      const unsigned lanes = lanes_of(total(tag) == top);
      winner = lanes ? tag + __builtin_ctz(lanes) : winner;
    }
    return winner < tags_ ? winner : 0;  // padding wins only when every real tag is NaN
  }

  int64_t* const path_;
  float* const best_;  // [steps, pitch]
};

void run(const crf::Viterbi& problem, int threads) {
  run_workers<Decoder>(problem, problem.packing.sequences, threads);
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(crf::Viterbi)
