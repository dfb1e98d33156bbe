// Memory for a sequence of jobs, shared between temporaries whose lives do not meet.
#pragma once

#include <functional>
#include <span>

#include "graph/lowering.hpp"

namespace treadle::detail {

class MemoryPlan {
 public:
  MemoryPlan() = default;
  /// Allocates buffers and binds to them each storage of the jobs that `is_mine` accepts.
  MemoryPlan(std::span<const Job> jobs, const std::function<bool(const Storage&)>& is_mine);

  /// Orders a run of the jobs, on the current queues, after all earlier uses of the buffers.
  void prepare() const;

  std::size_t buffer_count() const { return buffers_.size(); }
  std::int64_t bytes() const { return bytes_; }

 private:
  std::vector<std::shared_ptr<Storage>> buffers_;
  std::int64_t bytes_ = 0;
};

/// Calls `visit` with each tensor that the job reads or writes.
template <class Visit>
void for_each_tensor(const Job& job, Visit visit) {
  for (const Tensor& tensor : job.task->reads) visit(tensor);
  for (const Tensor& tensor : job.task->writes) visit(tensor);
}

}  // namespace treadle::detail
