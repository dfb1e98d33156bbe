#include "graph/outputs.hpp"

#include "runtime/history.hpp"

namespace treadle::detail {

void Outputs::add(const Tensor& result, Graph& graph,
                  const std::function<Tensor(const Tensor&)>& in_graph) {
  const TensorImpl& impl = result.impl();
  const auto view_from = [&](const Tensor& source) {
    return View{impl.shape, impl.strides, impl.offset - source.impl().offset,
                &root_of(result) != &root_of(source)};
  };
  Output output;
  if (impl.storage->is_symbolic()) {
    const Tensor& root = impl.base.defined() ? impl.base : result;
    const auto [known, is_new] = positions_.try_emplace(&root.impl(), graph.results.size());
    if (is_new) graph.results.push_back(in_graph(root));
    output.position = known->second;
    if (impl.base.defined()) output.view = view_from(root);
  } else if (is_stand_in(result)) {
    in_graph(result);  // refuses one from another trace
    output = {Source::argument, impl.stand_in->position};
    if (impl.stand_in->whole.lock().get() != &impl)
      output.view = view_from(impl.stand_in->argument);
  } else {
    output = {Source::captured, captured_.size()};
    captured_.push_back(result);
  }
  outputs_.push_back(output);
}

std::vector<Tensor> Outputs::of(std::span<const Tensor> arguments,
                                std::span<const Tensor> results) const {
  const std::array<std::span<const Tensor>, 3> sources{arguments, results, captured_};
  std::vector<Tensor> tensors;
  tensors.reserve(outputs_.size());
  for (const auto& [source, position, view] : outputs_) {
    Tensor tensor = sources.at(static_cast<std::size_t>(source))[position];
    if (view) tensor = view_of(tensor, view->shape, view->strides, view->shift);
    tensors.push_back(view && view->is_detached ? tensor.detach() : tensor);
  }
  return tensors;
}

}  // namespace treadle::detail
