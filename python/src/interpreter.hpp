// The interpreter lock, and the errors that cross into Python.
#pragma once

#include <Python.h>

#include <functional>
#include <optional>

#include "treadle/detail/interrupts.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle::python {

/// While it lives, other Python threads run.
class Unlocked {
 public:
  /// Even a tiny call may have to wait for another thread, if it turns a trace eager.
  explicit Unlocked(bool wanted = true)
      : state_(wanted || detail::is_tracing() ? PyEval_SaveThread() : nullptr) {}
  ~Unlocked() {
    if (state_ != nullptr) relock(state_);
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  static void relock(PyThreadState* state);

  PyThreadState* state_;
};

template <class Work>
auto unlocked(Work work) {
  const Unlocked others_run;
  return work();
}

/// While it lives, this thread holds the lock, whether or not it did before.
class Locked {
 public:
  Locked();
  ~Locked() { PyGILState_Release(before_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  PyGILState_STATE before_{};
};

/// While it lives, Ctrl-C stops the main thread's work between two kernels.
class Interruptible {
 public:
  Interruptible();

 private:
  std::optional<detail::InterruptScope> scope_;
};

/// Runs `cleanup` with the lock, from any thread, unless the interpreter has ended.
void clean_up_in_python(const std::function<void()>& cleanup);

}  // namespace treadle::python
