#include "engine/threads.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <vector>

namespace mner::engine {
namespace {

const pid_t kFirstProcess = getpid();

}  // namespace

bool can_use_openmp() { return getpid() == kFirstProcess; }

void run_tasks(int64_t tasks, int threads, const std::function<void(int64_t)>& run,
               const std::function<void()>& checkpoint) {
  std::atomic<int64_t> next = 0;
  const auto work = [&](bool is_caller) {
    try {
      for (int64_t task; (task = next++) < tasks;) {
        run(task);
        if (is_caller) checkpoint();
      }
    } catch (...) {
      next = tasks;
      throw;
    }
  };
  // A future from `async` waits for its thread when it is destroyed, so also after a throw.
  std::vector<std::future<void>> others;
  try {
    for (int64_t count = 1; count < std::min<int64_t>(threads, tasks); ++count) {
      others.push_back(std::async(std::launch::async, work, false));
    }
  } catch (const std::system_error&) {
    // The system allows no more threads. Those that have started do all the tasks.
  }
  work(true);
  for (std::future<void>& other : others) other.get();
}

}  // namespace mner::engine
