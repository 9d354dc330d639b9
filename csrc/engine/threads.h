// Spreads a call's tasks over threads that last only as long as the call.
//
// OpenMP's threads would spin while Python runs the stages, and would hang a process that forks.
#pragma once

#include <cstdint>
#include <functional>

namespace mner::engine {

// Calls `run(task)` for each task, on the calling thread and at most `threads - 1` others. Only the
// calling thread calls `checkpoint`, between its tasks. If either throws, no further task starts,
// and the exception is thrown here.
void run_tasks(int64_t tasks, int threads, const std::function<void(int64_t)>& run,
               const std::function<void()>& checkpoint);

// Whether the kernels may use OpenMP's threads. They may not in the child of a fork.
bool can_use_openmp();

}  // namespace mner::engine
