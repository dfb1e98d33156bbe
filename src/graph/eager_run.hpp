// Runs a graph as it was traced, for a call that has turned out not to be replayable.
#pragma once

#include "graph/graph.hpp"

namespace treadle::detail {

/// The storage that stands for one of a graph's, and how many elements on its views lie there.
struct Place {
  std::shared_ptr<Storage> storage;
  std::int64_t shift = 0;
};
using Places = std::unordered_map<const Storage*, Place>;

/// Gives the graph's results. Symbolic storages in `places` become real. Any other temporary has
/// memory only for as long as steps need it.
std::vector<Tensor> run_step_by_step(const Graph& graph, Places places);

}  // namespace treadle::detail
