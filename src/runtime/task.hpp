#pragma once

#include <memory>
#include <string>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::detail {

class Queue;

/// A piece of a compiled function: planned once, run many times. Its tensors keep their layouts,
/// but get their memory only later, and may get other memory before each run. Runs never overlap.
class Task {
 public:
  virtual ~Task() = default;
  /// Queues the work, and gives the number of kernels launched.
  virtual int run(Queue& queue) = 0;
  /// Tasks with one recipe write the same bytes, given the same bytes in the storages that they
  /// read. Empty if it takes the whole call to tell.
  virtual std::string recipe() const { return {}; }

  /// What runs, for dumps and profiles: "gemm", "pack weights".
  std::string kernel;
  /// All the memory that it touches, besides what it allocates while it runs.
  std::vector<Tensor> reads;
  std::vector<Tensor> writes;
};

/// Adds a value's bytes to a recipe or another key.
template <class Number>
void append_bytes(std::string& key, const Number& number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof(Number));
}

using Tasks = std::vector<std::unique_ptr<Task>>;

}  // namespace treadle::detail
