// Sharing work between threads, and each thread's working memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace treadle::detail::cpu {

/// The threads that a parallel_for called from here may use, the caller included: 1 inside a task.
/// It may decide how work is shared out, but never the order of a sum.
int thread_count();

/// Whether this is one of the pool's own threads, which never end.
bool is_worker();

using TaskFunction = void (*)(const void* context, std::int64_t task);
void run_tasks(std::int64_t count, TaskFunction function, const void* context);

/// Calls `body(task)` for each task in [0, count), and returns when all are done. Each thread takes
/// a run of neighbouring tasks and then helps the others, so a few tasks per thread balance well.
/// Tasks must not wait for each other: they all run on the caller when it is itself a task, or when
/// another caller has the workers. If a task throws, some are skipped and the caller gets the
/// error.
///
/// The caller may hold the system's loader lock, as a library's static objects do. So a task must
/// not need that lock: it loads no library, and uses no thread_local that has a destructor.
template <class Body>
void parallel_for(std::int64_t count, const Body& body) {
  if (count == 1) return body(std::int64_t{0});
  run_tasks(
      count,
      [](const void* context, std::int64_t task) { (*static_cast<const Body*>(context))(task); },
      &body);
}

/// Uninitialised memory, aligned to 64 bytes, for a local variable to own. The thread keeps it for
/// its next Scratch, so steady use allocates nothing. Several may be alive at once, and other
/// threads may use the memory.
class Scratch {
 public:
  explicit Scratch(std::int64_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T>
  T* as() const {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace treadle::detail::cpu
