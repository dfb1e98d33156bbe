#pragma once

#include "graph/graph.hpp"
#include "graph/outputs.hpp"
#include "graph/recorded_step.hpp"
#include "treadle/compile.hpp"

namespace treadle::detail {

/// Why a function that leaves a tape behind runs eagerly.
inline constexpr std::string_view leaves_tape =
    "lets gradients flow to a backward outside it (call backward inside it, or call it under "
    "no_grad)";

/// Records a function's calls into a graph. The graph has storages of its own, so a temporary that
/// outlives the function shows that it was stored somewhere.
class Trace final : public Tracer {
 public:
  /// Unless it `may_run`, a function that needs to run eagerly is cut short instead.
  explicit Trace(bool may_run) : may_run_(may_run) {}
  ~Trace() override { end_stand_ins(); }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Runs the function's body once. The tensors are there only if the call has turned eager.
  Returned run(const Invocation& invocation);
  /// Makes the call that `run` has recorded without a replay, and gives its results.
  std::vector<Tensor> run_eagerly();
  /// Why it cannot be replayed; empty if it can.
  const std::string& obstacle() const { return obstacle_; }

  std::shared_ptr<Storage> make_storage(DeviceState& device, std::int64_t bytes) override;
  void record(const Call& call) override { add(Step::Kind::compute, call); }
  void record_transfer(const Tensor& source, const Tensor& destination) override;
  Tensor fresh_key(Device device) override;
  Tensor add_argument(const Effect& effect, const Tensor& tensor) override;
  void depend_on(const Tensor& tensor) override;
  void note_host_memory(std::uintptr_t address, std::int64_t bytes) override;
  void turn_eager(std::string reason) override;
  /// A user's kernel, whose `outputs` are among its `buffers`.
  void record_kernel(const std::string& name, std::span<const Tensor> buffers,
                     std::span<const Tensor> outputs, MakeTask make_task);

  /// `graph` with the steps.
  Graph whole_graph() const;

  /// Only its arguments and results.
  Graph graph;
  std::vector<RecordedStep> steps;
  Outputs outputs;
  /// The effects that give the graph's last arguments.
  std::vector<const Effect*> suppliers;
  /// The effects that take the graph's first results.
  std::vector<const Effect*> takers;
  /// Every view of captured memory that the function touched, even in work that proves dead.
  std::vector<Tensor> captured;
  /// The storages of those, and of the tensors that it only asked about gradients.
  std::unordered_set<std::shared_ptr<Storage>> watched;

 private:
  struct Temporary {
    std::weak_ptr<Storage> seen;
    std::shared_ptr<Storage> in_graph;
  };

  Tensor stand_in_for(const Tensor& argument);
  void end_stand_ins();
  Tensor in_graph(const Tensor& tensor);
  void add(Step::Kind kind, const Call& call);
  void turn_eager_if_host_shares();
  void take_effects_results();
  void take_results(std::vector<Tensor>& results, Caller& caller);
  bool has_survivors() const;
  std::vector<Tensor> run_steps();

  bool may_run_;
  std::string obstacle_;
  /// One for each of the graph's arguments.
  std::vector<std::shared_ptr<StandIn>> stand_ins_;
  /// By the storage that the function sees.
  std::unordered_map<const Storage*, Temporary> temporaries_;
  /// Addresses that the host may reach, and those of shared CPU tensors that steps use.
  std::set<std::pair<std::int64_t, std::int64_t>> host_ranges_;
  std::set<std::pair<std::int64_t, std::int64_t>> shared_ranges_;
  bool host_shares_ = false;
};

/// Equal for calls that one trace can serve.
std::string trace_key(const Invocation& invocation);

}  // namespace treadle::detail
