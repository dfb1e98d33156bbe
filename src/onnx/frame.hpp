// The interpreter.
#pragma once

#include <functional>
#include <vector>

#include "onnx/graph.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle::detail::onnx {

/// The values of one call.
class Frame {
 public:
  /// Runs a node on the device by calling its second argument.
  using Observer = std::function<void(const Node&, const std::function<void()>&)>;

  /// With an observer, nothing is compiled.
  explicit Frame(const Program& program, Observer observer = {})
      : program_(program),
        values_(program.constants.size()),
        observer_(std::move(observer)),
        is_traced_(is_tracing()) {}

  const Program& program() const { return program_; }

  /// Whether its nodes are being recorded for `compile`.
  bool is_traced() const { return is_traced_; }

  /// Wherever it is. Only its shape and type may be used.
  const Tensor& layout(ValueId id) const { return value(id).either(); }
  const Tensor& on_device(ValueId id);
  /// It waits for the device, if that made the value.
  const Tensor& on_host(ValueId id);
  void set(ValueId id, Tensor tensor);
  /// As an int64 of rank 0, which reaches the device only if a node there reads it.
  void set_number(ValueId id, std::int64_t number);

  /// The graph's inputs must have been set.
  void run(const Graph& graph);

 private:
  const Value& value(ValueId id) const {
    return program_.is_constant(id) && !values_[id].on_device.defined() ? program_.constants[id]
                                                                        : values_[id];
  }
  bool replay(const Graph& graph, const Run& run);
  void run_nodes(std::span<const Node> nodes);
  bool suits_chain(std::span<const Node> nodes) const;
  void run_chain(std::span<const Node> nodes);
  void run_node(const Node& node);

  const Program& program_;
  std::vector<Value> values_;
  Observer observer_;
  bool is_traced_;
};

/// The elements of a tensor that the host holds. Unlike `to_vector`, it lets a trace go on.
template <class T>
std::vector<T> host_elements(const Tensor& on_host);
/// The only one.
Scalar host_scalar(const Tensor& on_host);
/// Equal for tensors with the same type, shape and bits.
std::string host_key(const Tensor& on_host);

}  // namespace treadle::detail::onnx
