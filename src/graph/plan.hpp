// One trace, ready to be replayed.
#pragma once

#include <mutex>

#include "graph/gradients.hpp"
#include "graph/memory_plan.hpp"
#include "treadle/compile.hpp"

namespace treadle::detail {

class Plan {
 public:
  /// Traces, optimises and compiles. It runs nothing.
  explicit Plan(const Invocation& invocation);

  /// False when something that the function writes overlaps an argument or a captured tensor, which
  /// the trace took to be apart, or when the function leaves a tape.
  bool suits(const std::vector<Tensor>& arguments) const;

  /// `replay` runs the jobs of one call, which by default go as recordings where they can.
  using Replay = std::function<void(std::span<const Job>)>;
  Returned run(const std::vector<Tensor>& arguments, const Replay& replay = {});

  std::string describe() const;
  const GradientState& gradients() const { return gradients_; }

 private:
  void place_in_memory(const Uses& uses);
  void note_outside_memory(const std::vector<Tensor>& captured);
  void bundle_jobs(const Uses& uses);
  void refresh_constants();

  Graph graph_;
  /// For each result, the first that is a view of the same storage.
  std::vector<std::size_t> first_twins_;
  std::any arrangement_;
  GradientState gradients_;

  /// Jobs that depend only on captured tensors, and so run only after those are written.
  std::vector<Job> constant_jobs_;
  std::vector<Storage*> constant_sources_;
  std::optional<std::uint64_t> seen_writes_;
  /// What the constant jobs leave for the others.
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> constants_;

  std::vector<Job> jobs_;
  MemoryPlan memory_;
  std::vector<Job> bundles_;
  /// `jobs_`, with bundles in place of the runs that they stand for.
  std::vector<const Job*> schedule_;

  std::vector<bool> writes_argument_;
  std::vector<Tensor> captured_;
  std::vector<Tensor> captured_written_;
  bool captures_overlap_ = false;
  /// The captured and constant storages that `jobs_` read.
  std::vector<Storage*> read_storages_;

  /// A run binds the symbolic storages, so runs take turns.
  std::mutex mutex_;
};

}  // namespace treadle::detail
