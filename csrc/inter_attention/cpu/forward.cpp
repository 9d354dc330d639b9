#include "inter_attention/cpu/tile.h"

namespace mner::MNER_ISA {
namespace {

// A task is one head of one sequence. Tasks go head by head, so a thread seldom changes tables.
template <typename T>
class ForwardPass : Tile<T> {
 public:
  ForwardPass(const inter_attention::Forward& problem, Arena& arena)
      : Tile<T>(problem, arena), problem_(problem) {}

  void prepare() {
    this->clear_table();
    this->head_ = -1;
  }

  void run(int64_t task) {
    const int64_t sequences = problem_.tokens.sequences;
    if (task / sequences != this->head_) this->enter_head(task / sequences);
    this->for_each_tile(task % sequences, [&](int64_t first, int64_t tokens) {
      this->template mix<false>(this->weights_, this->values_);
      this->write_mixed(problem_.output, first, tokens);
    });
  }

 private:
  const inter_attention::Forward& problem_;
};

void run(const inter_attention::Forward& problem, int threads) {
  const int64_t tasks = problem.heads * problem.tokens.sequences;
  if (problem.dtype == DType::kFloat32)
    return run_workers<ForwardPass<float>>(problem, tasks, threads);
  run_workers<ForwardPass<BFloat16>>(problem, tasks, threads);
}

}  // namespace
}  // namespace mner::MNER_ISA

MNER_EXPORT_CPU_KERNEL(inter_attention::Forward)
