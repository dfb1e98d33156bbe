// What a function returns, in terms of its graph: the same views of the same things as an eager
// call would give.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace treadle::detail {

class Outputs {
 public:
  /// If `result` is, or is a view of, a new tensor, that joins the graph's results as `in_graph`
  /// gives it.
  void add(const Tensor& result, Graph& graph,
           const std::function<Tensor(const Tensor&)>& in_graph);

  /// Given the real tensors for the graph's arguments and results.
  std::vector<Tensor> of(std::span<const Tensor> arguments, std::span<const Tensor> results) const;

 private:
  enum class Source : std::uint8_t { argument, result, captured };
  struct View {
    Shape shape;
    Strides strides;
    std::int64_t shift = 0;
    bool is_detached = false;
  };
  struct Output {
    Source source = Source::result;
    std::size_t position = 0;
    /// Nothing for the source itself.
    std::optional<View> view{};
  };

  std::vector<Output> outputs_;
  std::vector<Tensor> captured_;
  /// While they are being added: where each new tensor is among the graph's results.
  std::unordered_map<const TensorImpl*, std::size_t> positions_;
};

}  // namespace treadle::detail
