// One trace, ready to be replayed.
#pragma once

#include "graph/gradients.hpp"
#include "graph/replay/captured_reads.hpp"
#include "graph/replay/constants.hpp"
#include "graph/replay/footprint.hpp"

namespace treadle::detail {

/// What all the plans of one function share. Their runs take turns at it.
struct Workspace {
  ForkSafeMutex mutex;
  /// The thread that holds the mutex is in a run, which may call the user's code.
  bool is_in_use = false;
  Arena arena;
  ConstantStore constants;
};

class Plan {
 public:
  /// Optimises and compiles. It runs nothing, and takes no memory on a device.
  explicit Plan(const Trace& trace);

  /// It will never suit a call again.
  bool is_stale() const { return needs_.have_changed() || folding_.has_shared_source(); }
  /// Null if all are as the trace found them.
  const Effect* changed_effect() const;

  enum class Refusal : std::uint8_t {
    /// Another thread has changed an effect since `changed_effect` was asked.
    outdated,
    /// Something that the function writes overlaps an argument or a captured tensor.
    overlap,
    /// The call comes from inside a run.
    nested,
  };
  bool has_overlap(const std::vector<Tensor>& arguments) const;

  /// `replay` runs the jobs of one call, which by default go as recordings where they can.
  using Replay = std::function<void(std::span<const Job>)>;
  std::variant<std::vector<Tensor>, Refusal> run(const std::vector<Tensor>& arguments,
                                                 Workspace& workspace, const Replay& replay = {});

  std::string describe() const;

 private:
  /// Jobs in a row that go to their device as one submission.
  struct Batch {
    std::span<const Job> jobs;
    /// The device's recording of them, while there is one.
    Job bundle{};
  };

  void find_batches(const Uses& uses);
  std::vector<Tensor> with_hidden(const std::vector<Tensor>& arguments) const;
  std::vector<Tensor> bind(const std::vector<Tensor>& arguments);
  bool can_use_bundles(std::span<const Tensor> arguments, std::span<const Tensor> results);

  /// With no steps.
  Graph graph_;
  Outputs outputs_;
  Footprint footprint_;
  GradientNeeds needs_;
  std::vector<std::shared_ptr<Effect>> effects_;
  std::vector<const Effect*> suppliers_;
  std::vector<const Effect*> takers_;
  /// For each result, the first that is a view of the same storage.
  std::vector<std::size_t> first_twins_;

  Folding folding_;
  std::vector<Job> jobs_;
  MemoryPlan memory_;
  CapturedReads captured_reads_;
  std::set<DeviceState*> checking_devices_;

  std::vector<Batch> batches_;
  /// Where the memory that may move was when the bundles were made, and in the last run.
  std::optional<std::string> bundled_places_;
  std::string last_places_;
};

}  // namespace treadle::detail
