#include "onnx/frame.hpp"

#include "onnx/chains.hpp"
#include "onnx/operators/arguments.hpp"
#include "onnx/replays.hpp"
#include "runtime/history.hpp"
#include "runtime/tracing.hpp"
#include "treadle/detail/host_view.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail::onnx {
namespace {

template <class ErrorType>
[[noreturn]] void fail_in(const Node& node, const ErrorType& error) {
  fail<ErrorType>("node {} ({}): {}", io::quote(node.name), node.op->name, error.what());
}

}  // namespace

template <class T>
std::vector<T> host_elements(const Tensor& on_host) {
  const TracerScope paused(nullptr);
  return on_host.to_vector<T>();
}
template std::vector<std::int64_t> host_elements(const Tensor&);
template std::vector<double> host_elements(const Tensor&);

Scalar host_scalar(const Tensor& on_host) {
  const TracerScope paused(nullptr);
  const DType dtype = on_host.dtype();
  if (is_float(dtype)) return on_host.item<double>();
  if (dtype == bool_) return on_host.item<bool>();
  return dtype == uint64 ? Scalar(on_host.item<std::uint64_t>()) : on_host.item<std::int64_t>();
}

std::string host_key(const Tensor& on_host) {
  const Tensor packed = contiguous(on_host);
  std::string key = fmt::format("{}{}", packed.dtype(), packed.shape());
  if (packed.size() == 0) return key;
  return key.append(static_cast<const char*>(address_of(packed)),
                    packed.size() * itemsize(packed.dtype()));
}

const Tensor& Frame::on_device(ValueId id) {
  if (const Value& known = value(id); known.on_device.defined()) return known.on_device;
  const Tensor source = value(id).on_host;
  const CreateOptions options{source.dtype(), program_.device};
  // It outlives the chain that may be asking for it.
  const TracerScope scope(is_traced_ ? active_tracer() : nullptr);
  // A lone number travels as a kernel's argument, which costs less than a transfer.
  values_[id] = {source, source.size() == 1 ? full(source.shape(), host_scalar(source), options)
                                            : copy_from_host(source, options)};
  return values_[id].on_device;
}

const Tensor& Frame::on_host(ValueId id) {
  if (const Value& known = value(id); known.on_host.defined()) return known.on_host;
  const Tensor source = value(id).on_device;
  prepare_to_read(source);
  values_[id] = {source.detach().to("cpu"), source};
  return values_[id].on_host;
}

void Frame::set(ValueId id, Tensor tensor) {
  values_[id] = {};
  (program_.is_on_host[id] ? values_[id].on_host : values_[id].on_device) = std::move(tensor);
}

void Frame::set_number(ValueId id, std::int64_t number) {
  const TracerScope paused(nullptr);
  values_[id] = {tensor(number, {int64, "cpu"})};
}

void Frame::run(const Graph& graph) {
  for (const Run& run : graph.runs) {
    // Inside a trace, the nodes simply become part of it.
    const bool may_replay = run.replays && !observer_ && active_tracer() == nullptr;
    if (!may_replay || !replay(graph, run)) run_nodes(graph.nodes_of(run));
  }
}

bool Frame::replay(const Graph& graph, const Run& run) {
  Invocation invocation;
  for (const ValueId id : run.arguments) invocation.arguments.push_back(on_device(id));
  for (const ValueId id : run.settings) invocation.settings += host_key(on_host(id));
  // The host's results follow from the shapes and the settings, so the trace's note keeps them.
  invocation.function = [&](const std::vector<Tensor>& arguments) {
    Frame traced(program_);
    for (std::size_t i = 0; i < arguments.size(); ++i) traced.set(run.arguments[i], arguments[i]);
    for (const ValueId id : run.settings) {
      // A copy, since on the CPU the original may be the caller's own input.
      const TracerScope paused(nullptr);
      traced.values_[id].on_host = on_host(id).copy();
    }
    traced.run_nodes(graph.nodes_of(run));
    std::vector<Tensor> results;
    std::vector<Tensor> host_results;
    for (const ValueId id : run.results) results.push_back(traced.on_device(id));
    for (const ValueId id : run.host_results) host_results.push_back(traced.on_host(id));
    return Returned{std::move(results), std::move(host_results)};
  };
  const std::optional<Returned> returned = run.replays->call(invocation);
  if (!returned) return false;
  const auto& host_results = std::any_cast<const std::vector<Tensor>&>(returned->note);
  for (std::size_t i = 0; i < run.results.size(); ++i) set(run.results[i], returned->tensors[i]);
  for (std::size_t i = 0; i < host_results.size(); ++i) set(run.host_results[i], host_results[i]);
  for (const ValueId id : run.last_uses) values_[id] = {};
  return true;
}

void Frame::run_nodes(std::span<const Node> nodes) {
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    const auto chain = nodes.subspan(i, std::min(node.chain_length, nodes.size() - i));
    if (suits_chain(chain)) {
      run_chain(chain);
      i += chain.size() - 1;
      continue;
    }
    if (node.is_on_host) {
      const TracerScope paused(nullptr);
      run_node(node);
    } else if (observer_ && node.graphs.empty()) {
      observer_(node, [&] { run_node(node); });
    } else {
      run_node(node);
    }
    for (const ValueId id : node.last_uses) values_[id] = {};
  }
}

bool Frame::suits_chain(std::span<const Node> nodes) const {
  // On fewer elements, joining calls takes longer than running them.
  constexpr std::int64_t least_size = 4096;
  if (is_traced_ || observer_) return false;
  bool is_large = false;
  for (const Node& node : nodes) {
    for (const ValueId id : node.inputs) {
      if (id == no_value || !layout(id).defined()) continue;
      if (history_of(layout(id)) != nullptr) return false;
      is_large = is_large || (&node == nodes.data() && layout(id).size() >= least_size);
    }
  }
  return is_large;
}

void Frame::run_chain(std::span<const Node> nodes) {
  Chain chain;
  const TracerScope holding(&chain);
  for (const Node& node : nodes) {
    run_node(node);
    for (const ValueId id : node.last_uses) values_[id] = {};
  }
  chain.run(on_device(nodes.back().outputs[0]));
}

void Frame::run_node(const Node& node) {
  try {
    const Arguments arguments(node, *this);
    if (node.op->compute != nullptr) return set(node.outputs[0], node.op->compute(arguments));
    std::vector<Tensor> results = node.op->compute_all(arguments);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == no_value) continue;
      if (i >= results.size() || !results[i].defined()) {
        fail<FormatError>("it has no output at position {}", i);
      }
      set(node.outputs[i], std::move(results[i]));
    }
  } catch (const ShapeError& error) {
    fail_in(node, error);
  } catch (const DTypeError& error) {
    fail_in(node, error);
  } catch (const ArgumentError& error) {
    fail_in(node, error);
  } catch (const FormatError& error) {
    fail_in(node, error);
  }
}

}  // namespace treadle::detail::onnx
