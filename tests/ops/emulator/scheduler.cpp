// Runs each thread of a block as a coroutine, for as long as it can go. A thread thus gets as far
// ahead of the others as the barriers allow, and a missing barrier gives a wrong answer. Threads
// start from the first in even blocks, and from the last in odd ones.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <algorithm>
#include <vector>

dim3 threadIdx, blockIdx, blockDim;

namespace mner::cuda {
float shared_memory[12 * 1024];  // the 48 KiB that every GPU gives
}

namespace {

using mner::cuda::shared_memory;

constexpr unsigned kWarp = 32, kMaxThreads = 1024;

struct Barrier {
  unsigned arrived = 0, round = 0;
};

struct Thread {
  ucontext_t context;
  bool finished;
  const Barrier* awaited;
  unsigned awaited_round;
  float offered[2];  // to shuffles, in turn
};

Thread threads[kMaxThreads];
alignas(64) char stacks[kMaxThreads][64 * 1024];
bool has_released;  // any barrier, since the scheduler last ran
Barrier block_barrier, warp_barriers[kMaxThreads / kWarp];
ucontext_t scheduler;
const std::function<void()>* body;

void wait_at(Barrier& barrier, unsigned members) {
  Thread& thread = threads[threadIdx.x];
  thread.awaited = &barrier;
  thread.awaited_round = barrier.round;
  if (++barrier.arrived == members) {
    barrier = {0, barrier.round + 1};
    has_released = true;
  }
  if (barrier.round == thread.awaited_round) swapcontext(&thread.context, &scheduler);
}

void start(Thread& thread) {
  thread.finished = false;
  thread.awaited = nullptr;
  getcontext(&thread.context);
  thread.context.uc_stack = {stacks[&thread - threads], 0, sizeof stacks[0]};
  thread.context.uc_link = &scheduler;
  makecontext(
      &thread.context,
      [] {
        (*body)();
        threads[threadIdx.x].finished = true;
      },
      0);
}

// False if some threads wait at a barrier that the others never reach.
bool run_block() {
  block_barrier = {};
  std::fill(std::begin(warp_barriers), std::end(warp_barriers), Barrier{});
  std::for_each(threads, threads + blockDim.x, start);
  const auto is_ready = [](const Thread& thread) {
    return !thread.finished && !(thread.awaited && thread.awaited->round == thread.awaited_round);
  };
  // Always the foremost thread that is ready, so that warps drift apart too.
  for (unsigned turn = 0; turn < blockDim.x;) {
    threadIdx.x = blockIdx.x % 2 ? blockDim.x - 1 - turn : turn;
    has_released = false;
    if (is_ready(threads[threadIdx.x])) swapcontext(&scheduler, &threads[threadIdx.x].context);
    turn = has_released ? 0 : turn + 1;
  }
  return std::all_of(threads, threads + blockDim.x,
                     [](const Thread& each) { return each.finished; });
}

}  // namespace

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorLaunchFailure ? "threads diverged at a barrier" : "invalid grid";
}

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  if (config.gridDim.x == 0 || config.blockDim.x == 0 || config.blockDim.x > kMaxThreads ||
      config.dynamicSmemBytes > sizeof shared_memory) {
    return cudaErrorInvalidConfiguration;
  }
  body = &thread;
  blockDim = config.blockDim;
  ASAN_POISON_MEMORY_REGION(shared_memory, sizeof shared_memory);
  ASAN_UNPOISON_MEMORY_REGION(shared_memory, config.dynamicSmemBytes);
  for (blockIdx.x = 0; blockIdx.x < config.gridDim.x; ++blockIdx.x) {
    std::fill_n(shared_memory, config.dynamicSmemBytes / sizeof(float), NAN);
    if (!run_block()) return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}

void __syncthreads() { wait_at(block_barrier, blockDim.x); }

float __shfl_xor_sync(unsigned, float value, int distance) {
  Barrier& barrier = warp_barriers[threadIdx.x / kWarp];
  const unsigned turn = barrier.round % 2;
  threads[threadIdx.x].offered[turn] = value;
  wait_at(barrier, kWarp);
  return threads[threadIdx.x ^ distance].offered[turn];
}
