#include "graph/eager_run.hpp"

#include "graph/replay/lowering.hpp"
#include "runtime/dispatch.hpp"

namespace treadle::detail {
namespace {

Tensor placed(const Tensor& tensor, Places& places) {
  const Storage& symbolic = storage_of(tensor);
  if (!symbolic.is_symbolic()) return tensor;
  Place& place = places[&symbolic];
  if (!place.storage) place.storage = make_storage(symbolic.device(), symbolic.symbolic_bytes());
  if (place.storage->is_symbolic()) place.storage->become_real();
  return on_storage(tensor, place.storage, place.shift);
}

/// The writes were counted while they were traced, and the tape has gone by those counts.
void run(const Step& step) {
  if (step.kind == Step::Kind::compute) return run_now(step.call, step.call.out.device().state());
  for (const Job& job : jobs_for(step, {})) {
    for (const Tensor& read : job.task->reads) prepare_read(storage_of(read));
    for (const Tensor& written : job.task->writes) {
      storage_of(written).order(written.device().state().current_queue(), true);
    }
    job.run();
  }
}

}  // namespace

std::vector<Tensor> run_step_by_step(const Graph& graph, Places places) {
  std::unordered_map<const Storage*, const Step*> last_uses;
  for (const Step& step : graph.steps) {
    for (std::size_t slot = 0; slot <= step.call.out_slot(); ++slot) {
      last_uses[&storage_of(step.call.operand(slot))] = &step;
    }
  }
  for (const Tensor& result : graph.results) last_uses[&storage_of(result)] = nullptr;

  for (const Step& step : graph.steps) {
    Step real = step;
    for (Tensor& input : real.call.inputs) input = placed(input, places);
    real.call.out = placed(real.call.out, places);
    run(real);
    for (std::size_t slot = 0; slot <= step.call.out_slot(); ++slot) {
      const Storage* used = &storage_of(step.call.operand(slot));
      if (last_uses[used] == &step) places.erase(used);
    }
  }
  for (const auto& [symbolic, place] : places) {
    if (place.storage->is_symbolic()) place.storage->become_real();
  }
  std::vector<Tensor> results;
  results.reserve(graph.results.size());
  for (const Tensor& result : graph.results) results.push_back(placed(result, places));
  return results;
}

}  // namespace treadle::detail
