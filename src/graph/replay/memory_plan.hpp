// Memory for a sequence of jobs, shared between temporaries whose lives do not meet.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "graph/replay/lowering.hpp"

namespace treadle::detail {

/// A buffer of an arena: its device, and its rank there by size, the largest first.
using Slot = std::pair<DeviceState*, std::size_t>;
using SlotSizes = std::map<Slot, std::int64_t>;

/// Scratch buffers that several memory plans use in turn. Each is as large as any of them needs.
class Arena {
 public:
  /// Makes room for a plan, for as long as `sizes` lives.
  void admit(const std::shared_ptr<const SlotSizes>& sizes);
  Storage& buffer(const Slot& slot);
  /// It changes whenever a buffer is dropped.
  std::uint64_t generation() const { return generation_; }

 private:
  struct Buffer {
    std::int64_t bytes = 0;
    std::shared_ptr<Storage> storage;
  };

  std::vector<std::weak_ptr<const SlotSizes>> users_;
  std::map<Slot, Buffer> buffers_;
  std::uint64_t generation_ = 0;
};

class MemoryPlan {
 public:
  MemoryPlan() = default;
  /// Plans for each storage of the jobs that `is_mine` accepts. It allocates nothing.
  MemoryPlan(std::span<const Job* const> jobs, const std::function<bool(const Storage&)>& is_mine);

  /// Binds those storages to the arena, which must be the same each time, and orders a run of the
  /// jobs on the current queues after its earlier uses.
  void prepare(Arena& arena);
  /// The buffers that `prepare` has chosen.
  std::span<Storage* const> buffers() const { return buffers_; }

  std::size_t buffer_count() const { return sizes_->size(); }
  std::int64_t bytes() const;

 private:
  std::shared_ptr<SlotSizes> sizes_ = std::make_shared<SlotSizes>();
  std::map<Slot, std::vector<Storage*>> tenants_;
  std::vector<Storage*> buffers_;
  std::optional<std::uint64_t> generation_;
};

/// Calls `visit` with each tensor that the job reads or writes.
template <class Visit>
void for_each_tensor(const Job& job, Visit visit) {
  for (const Tensor& tensor : job.task->reads) visit(tensor);
  for (const Tensor& tensor : job.task->writes) visit(tensor);
}

}  // namespace treadle::detail
