// From a graph's steps to the back ends' tasks.
#pragma once

#include "graph/graph.hpp"

namespace treadle::detail {

struct Job {
  std::unique_ptr<Task> task;
  /// On whose current queue it runs.
  DeviceState* device = nullptr;
  Step::Kind kind = Step::Kind::compute;
  std::string label{};
  /// It may meet a bad index, which only a later wait reports.
  bool defers_index_check = false;
  bool runs_every_time = false;
  /// For a constant job whose task has no recipe: its step's call with no tensors, and their
  /// layouts.
  std::shared_ptr<const Call> call{};
  std::string layouts{};

  /// With `call`, it decides what the job writes, given what it reads.
  std::string recipe() const;
  Access access() const;
  void run() const {
    device->launches.fetch_add(task->run(*device->current_queue()), std::memory_order_relaxed);
  }
};

/// `constants` marks the inputs that stay the same from run to run.
std::vector<Job> jobs_for(const Step& step, std::bitset<max_inputs> constants);

/// This compiles the kernels. The graph's tracer must be active, so that scratch is symbolic too.
std::vector<Job> lower(const Graph& graph);

/// Each storage that the jobs read and `accept` takes, once.
std::vector<Storage*> storages_read(std::span<const Job> jobs,
                                    const std::function<bool(const Storage&)>& accept);

}  // namespace treadle::detail
