// Spreads independent tasks over threads, each with scratch memory of its own.
#pragma once

#include <cstdlib>

#include "core/backends.h"
#include "cpu/vector.h"

namespace mner::MNER_ISA {

constexpr int64_t kCacheLine = 64;

// Hands out consecutive stretches of a block. Without a block it only measures them, so the code
// that lays out a kernel's scratch memory is also the code that sizes it.
class Arena {
 public:
  explicit Arena(char* block = nullptr) : block_(block) {}

  template <typename T = float>
  T* take(int64_t count) {
    T* stretch = block_ ? reinterpret_cast<T*>(block_ + used_) : nullptr;
    used_ += round_up(count * sizeof(T), kCacheLine);
    return stretch;
  }

  int64_t used() const { return used_; }

 private:
  char* block_;
  int64_t used_ = 0;
};

// Calls `run(task)` for each task. Results must not depend on which thread takes which.
template <typename Run>
void for_each_task(int64_t tasks, [[maybe_unused]] int threads, Run run) {
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (tasks > 1 && threads > 1)
  for (int64_t task = 0; task < tasks; ++task) run(task);
}

// Each thread builds a `Worker(problem, arena)`, calls its `prepare()`, then `run(task)` on it.
template <typename Worker, typename Problem>
void run_workers(const Problem& problem, int64_t tasks, int threads) {
  if (tasks == 0) return;
  Arena measure;
  Worker{problem, measure};
  const int64_t workers = min(tasks, threads);
  // Allocated here, since an exception cannot leave a parallel region.
  char* memory = static_cast<char*>(std::aligned_alloc(kCacheLine, workers * measure.used()));
  if (!memory) throw_out_of_memory();
  int64_t next_task = 0;
  for_each_task(workers, threads, [&](int64_t index) {
    Arena arena(memory + index * measure.used());
    Worker worker{problem, arena};
    worker.prepare();
    for (int64_t task; (task = __atomic_fetch_add(&next_task, 1, __ATOMIC_RELAXED)) < tasks;) {
      worker.run(task);
    }
  });
  std::free(memory);
}

}  // namespace mner::MNER_ISA

// Makes this instruction set's `run(problem, threads)` the one that `dispatch` finds.
#define MNER_EXPORT_CPU_KERNEL(Problem)                                                   \
  template <>                                                                             \
  void mner::run_on_cpu<mner::Isa::MNER_ISA>(const mner::Problem& problem, int threads) { \
    MNER_ISA::run(problem, threads);                                                      \
  }
