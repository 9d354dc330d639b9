// The log partition and its gradient. A step multiplies probabilities, which takes K exponentials
// where log space takes K^2. It is redone in log space for tags whose probability underflows, since
// a later emission may make such a tag the best one.
#include "crf/cpu/chain.h"

namespace mner::MNER_ISA {
namespace {

// Sums below this, in logs, may have lost terms to underflow.
constexpr float kLogFaint = -60;

class Partition : protected Chain {
 protected:
  Partition(const crf::Inputs& in, Arena& arena)
      : Chain(in, arena),
        factors_(arena.take(tags_ * pitch_)),
        log_weights_(arena.take(pitch_)),
        weights_(arena.take(pitch_)) {}

  // Sets `factors_` to the exponentials of `transitions`, lowered by their best.
  void exponentiate(const float* transitions) {
    Vector best = broadcast(-__FLT_MAX__);
    for (int64_t i = 0; i < tags_ * pitch_; i += kLanes) best = max(load(transitions + i), best);
    best_transition_ = max_of(best);
    for (int64_t i = 0; i < tags_ * pitch_; i += kLanes) {
      store(factors_ + i, exp(load(transitions + i) - best_transition_));
    }
  }

  // Sets the weights from `score(tag)`, scaled to a best of one, and returns the log of the scale.
  template <typename Score>
  MNER_INLINE float weigh(Score score) {
    const float top = fill_lowered(log_weights_, score);
    for (int64_t tag = 0; tag < pitch_; tag += kLanes) {
      store(weights_ + tag, exp(load(log_weights_ + tag)));
    }
    return top;
  }

  float weigh_ending() {
    return weigh(
        [&](int64_t tag) { return load(log_weights_ + tag) + scores(edge(crf::kEnd), tag); });
  }

  float sum(const float* row) const {
    Vector total{};
    for (int64_t tag = 0; tag < pitch_; tag += kLanes) total += load(row + tag);
    return sum_of(total);
  }

  float best_transition_ = 0;
  float* const factors_;
  float* const log_weights_;
  float* const weights_;
};

class ForwardPass : Partition {
 public:
  ForwardPass(const crf::Forward& problem, Arena& arena)
      : Partition(problem, arena), problem_(problem), arriving_(arena.take(pitch_)) {}

  void prepare() {
    copy_transitions();
    exponentiate(leaving_);
  }

  void run(int64_t sequence) {
    const int64_t begin = in_.packing.offsets[sequence], end = in_.packing.offsets[sequence + 1];
    double total = 0;
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t tag = 0; tag < pitch_; tag += kLanes) {
        const Vector emitted = scores(emissions(row), tag);
        const Vector arrival = row == begin ? scores(edge(crf::kStart), tag) : arrive(tag, emitted);
        store(problem_.arrivals + row * tags_ + tag, arrival, tags_ - tag);
        store(arriving_ + tag, arrival + emitted);
      }
      total += weigh([&](int64_t tag) { return load(arriving_ + tag); });
    }
    if (begin < end) {
      total += weigh_ending();
      total += __builtin_logf(sum(weights_));
    }
    problem_.log_partition[sequence] = total;
  }

 private:
  MNER_INLINE Vector arrive(int64_t to, Vector emitted) const {
    const Vector arrival = log(fold_tags(
        Vector{},
        [&](int64_t from) { return weights_[from] * load(factors_ + from * pitch_ + to); },
        [](Vector a, Vector b) { return a + b; }));
    const bool underflowed = lanes_of((arrival < kLogFaint) & (emitted > -kInfinity));
    return underflowed ? arrive_in_log_space(to) : arrival + best_transition_;
  }

  Vector arrive_in_log_space(int64_t to) const {
    const Vector best = max(best_arrival(log_weights_, to), broadcast(-__FLT_MAX__));
    Vector total{};
    for (int64_t from = 0; from < tags_; ++from) {
      total += exp(log_weights_[from] + load(leaving_ + from * pitch_ + to) - best);
    }
    return best + log(total);
  }

  const crf::Forward& problem_;
  float* const arriving_;
};

// Read backwards, the posterior is a Markov chain whose steps the forward pass already holds:
// P(from | to) = weight[from] * e^transition[from][to] / e^arrival[to]. So no second table is
// needed.
class BackwardPass : Partition {
 public:
  BackwardPass(const crf::Backward& problem, Arena& arena)
      : Partition(problem, arena),
        problem_(problem),
        marginals_(arena.take(pitch_)),
        shares_(arena.take(pitch_)),
        earlier_(arena.take(pitch_)),
        pair_counts_(arena.take(tags_ * pitch_)) {}

  void prepare() {
    copy_transitions();
    exponentiate(entering_);
  }

  void run(int64_t sequence) {
    const int64_t begin = in_.packing.offsets[sequence], end = in_.packing.offsets[sequence + 1];
    const float scale = problem_.scales[sequence];
    __builtin_memset(pair_counts_, 0, tags_ * pitch_ * sizeof(float));
    for (int64_t row = end - 1; row >= begin; --row) {
      weigh([&](int64_t tag) { return scores(arrivals(row), tag) + scores(emissions(row), tag); });
      if (row == end - 1) {
        weigh_ending();
        set_marginals(weights_);
      } else {
        step_back(arrivals(row + 1));
        set_marginals(earlier_);
      }
      for (int64_t tag = 0; tag < pitch_; tag += kLanes) {
        store(problem_.marginals + row * tags_ + tag, scale * load(marginals_ + tag), tags_ - tag);
      }
    }
    if (problem_.transitions_grad) write_transitions_grad(sequence, begin, end, scale);
  }

 private:
  const float* arrivals(int64_t row) const { return problem_.arrivals + row * tags_; }

  // Normalised at every step, or rounding errors would compound over a long sequence.
  void set_marginals(const float* weights) {
    const float total = sum(weights);
    const float inverse = total == 0 ? 0 : 1 / total;
    for (int64_t tag = 0; tag < pitch_; tag += kLanes) {
      store(marginals_ + tag, inverse * load(weights + tag));
    }
  }

  // Spreads each marginal over the tags before it, into `earlier_` and `pair_counts_`.
  MNER_INLINE void step_back(const float* later_arrivals) {
    const bool counts_pairs = problem_.transitions_grad;
    Mask any_faint{};
    for (int64_t to = 0; to < pitch_; to += kLanes) {
      const Vector arrival = scores(later_arrivals, to) - best_transition_;
      const Vector marginal = load(marginals_ + to);
      const Mask faint = arrival < kLogFaint;
      store(shares_ + to, faint ? Vector{} : marginal * exp_in_range(-arrival));
      any_faint |= faint & (marginal > 0);
    }
    for (int64_t from = 0; from < pitch_; from += kLanes) {
      const Vector weight = load(weights_ + from);
      const auto pair = [&](int64_t to) {
        const Vector probability = shares_[to] * load(factors_ + to * pitch_ + from) * weight;
        if (counts_pairs) accumulate(pair_counts_ + to * pitch_ + from, probability);
        return probability;
      };
      store(earlier_ + from, fold_tags(Vector{}, pair, [](Vector a, Vector b) { return a + b; }));
    }
    if (lanes_of(any_faint)) step_back_in_log_space(later_arrivals);
  }

  void step_back_in_log_space(const float* later_arrivals) {
    for (int64_t to = 0; to < tags_; ++to) {
      if (!(later_arrivals[to] - best_transition_ < kLogFaint && marginals_[to] > 0)) continue;
      for (int64_t from = 0; from < pitch_; from += kLanes) {
        const Vector joint = load(log_weights_ + from) + load(entering_ + to * pitch_ + from);
        const Vector probability = marginals_[to] * exp(joint - later_arrivals[to]);
        accumulate(pair_counts_ + to * pitch_ + from, probability);
        accumulate(earlier_ + from, probability);
      }
    }
  }

  void write_transitions_grad(int64_t sequence, int64_t begin, int64_t end, float scale) const {
    float* grad = problem_.transitions_grad + sequence * (tags_ + crf::kEdges) * tags_;
    float* edges = grad + tags_ * tags_;
    for (int64_t to = 0; to < tags_; ++to) {
      for (int64_t from = 0; from < tags_; ++from) {
        grad[from * tags_ + to] = scale * pair_counts_[to * pitch_ + from];
      }
      edges[crf::kStart * tags_ + to] = begin < end ? problem_.marginals[begin * tags_ + to] : 0;
      edges[crf::kEnd * tags_ + to] = begin < end ? problem_.marginals[(end - 1) * tags_ + to] : 0;
    }
  }

  const crf::Backward& problem_;
  float* const marginals_;
  float* const shares_;
  float* const earlier_;
  float* const pair_counts_;  // [to, from]
};

void run(const crf::Forward& problem, int threads) {
  run_workers<ForwardPass>(problem, problem.packing.sequences, threads);
}

void run(const crf::Backward& problem, int threads) {
  run_workers<BackwardPass>(problem, problem.packing.sequences, threads);
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(crf::Forward)
MNER_EXPORT_CPU_KERNEL(crf::Backward)
