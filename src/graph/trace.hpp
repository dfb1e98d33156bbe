#pragma once

#include "graph/graph.hpp"
#include "treadle/compile.hpp"

namespace treadle::detail {

/// Records a function's calls into a graph.
class Trace final : public Tracer {
 public:
  /// Runs the function on placeholders for its arguments, and gives the results' arrangement. This
  /// must be the active tracer.
  std::any run(const Invocation& invocation);

  void record(const Call& call) override { add(Step::Kind::compute, call); }
  void record_transfer(const Tensor& source, const Tensor& destination) override;
  Tensor fresh_key(Device device) override;

  Graph graph;
  /// Every view of captured memory that the function touched, even in work that proves dead.
  std::vector<Tensor> captured;

 private:
  void add(Step::Kind kind, const Call& call);
  void check(const Tensor& tensor);
};

/// Equal for calls that one trace can serve.
std::string trace_key(const Invocation& invocation);

}  // namespace treadle::detail
