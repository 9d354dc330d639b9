// Releases and takes Python's lock in a thread that may outlive the interpreter.
//
// While Python exits, it ends any thread that asks for its lock, by unwinding the stack. That
// aborts the process if it passes through a destructor, so such a thread is left to sleep instead.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace mner {

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { take(); }

  // Holds the lock again while `call` runs.
  template <typename Call>
  void call_with_gil(Call call) {
    take();
    struct Release {
      ~Release() { PyEval_SaveThread(); }
    } release;
    call();
  }

 private:
  void take() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* const state_;
};

}  // namespace mner
