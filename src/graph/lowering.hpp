// From a graph's steps to the back ends' tasks.
#pragma once

#include "graph/graph.hpp"

namespace treadle::detail {

struct Job {
  std::unique_ptr<Task> task;
  /// On whose current queue it runs.
  DeviceState* device = nullptr;
  Step::Kind kind = Step::Kind::compute;
  std::string label;

  Access access() const;
  void run() const {
    device->launches.fetch_add(task->run(*device->current_queue()), std::memory_order_relaxed);
  }
};

/// This compiles the kernels. The graph's tracer must be active, so that scratch is symbolic too.
std::vector<Job> lower(const Graph& graph);

}  // namespace treadle::detail
