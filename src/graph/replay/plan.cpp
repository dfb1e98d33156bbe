#include "graph/replay/plan.hpp"

#include "treadle/detail/interrupts.hpp"

namespace treadle::detail {
namespace {

/// Replaying a recording costs the host about as much as a launch or two.
constexpr std::size_t least_jobs_in_bundle = 3;

std::vector<Job> compile(Graph& graph) {
  Trace gives_symbolic_scratch(false);
  const TracerScope scope(&gives_symbolic_scratch);
  rename_overwritten(graph);
  remove_dead_steps(graph);
  put_channels_last(graph);
  remove_copies(graph);
  merge_repeated_steps(graph);
  fold_into_convolutions(graph);
  fuse(graph);
  const auto is_on_cpu = [](const Step& step) { return step.call.out.device().state().is_cpu(); };
  if (!std::ranges::all_of(graph.steps, is_on_cpu)) {
    join_products(graph);
    stage_arguments(graph);
    fuse_launches(graph);
  }
  std::vector<Job> jobs = lower(graph);
  graph.steps = std::vector<Step>();
  return jobs;
}

}  // namespace

Plan::Plan(const Trace& trace)
    : graph_(trace.whole_graph()),
      outputs_(trace.outputs),
      footprint_(trace),
      needs_(trace),
      suppliers_(trace.suppliers),
      takers_(trace.takers) {
  for (const auto& [address, effect] : trace.effects) effects_.push_back(effect);
  std::vector<Job> all_jobs = compile(graph_);
  std::unordered_map<const Storage*, std::size_t> first_results;
  for (const Tensor& result : graph_.results) {
    first_twins_.push_back(
        first_results.try_emplace(&storage_of(result), first_twins_.size()).first->second);
  }

  std::vector<Access> accesses;
  accesses.reserve(all_jobs.size());
  for (const Job& job : all_jobs) accesses.push_back(job.access());
  const Uses uses(graph_, accesses);
  const auto is_folded = [&](const Storage& storage) {
    return storage.is_symbolic() && uses.is_constant(storage);
  };
  std::vector<Job> constant_jobs;
  for (Job& job : all_jobs) {
    const bool is_constant = is_folded(storage_of(job.task->writes.front()));
    if (!is_constant && job.defers_index_check) checking_devices_.insert(job.device);
    (is_constant ? constant_jobs : jobs_).push_back(std::move(job));
  }
  folding_ = Folding(std::move(constant_jobs), storages_read(jobs_, is_folded));
  captured_reads_ = CapturedReads(storages_read(jobs_, [](const Storage& storage) {
    return !storage.is_symbolic() && !storage.device().is_cpu();
  }));
  std::vector<const Job*> each;
  each.reserve(jobs_.size());
  for (const Job& job : jobs_) each.push_back(&job);
  memory_ = MemoryPlan(each, [&](const Storage& storage) {
    return uses.is_private(storage) && !is_folded(storage);
  });
  find_batches(uses);
}

void Plan::find_batches(const Uses& uses) {
  // A recording holds addresses, so jobs that touch the caller's arguments or results stay outside.
  // The hidden ones are gradients, whose memory seldom moves.
  StorageSet hidden;
  for (const Tensor& x : std::span(graph_.arguments).last(suppliers_.size()))
    hidden.insert(&storage_of(x));
  for (const Tensor& x : std::span(graph_.results).first(takers_.size()))
    hidden.insert(&storage_of(x));
  const auto can_record = [&](const Job& job) {
    bool fixed = job.kind == Step::Kind::compute && !job.device->is_cpu();
    for_each_tensor(job, [&](const Tensor& tensor) {
      const Storage& storage = storage_of(tensor);
      fixed = fixed &&
              (!storage.is_symbolic() || uses.is_private(storage) || hidden.contains(&storage));
    });
    return fixed;
  };
  for (auto first = jobs_.cbegin(); first != jobs_.cend();) {
    auto last = std::find_if(first, jobs_.cend(), [&](const Job& job) {
      return job.device != first->device || !can_record(job);
    });
    if (std::cmp_less(last - first, least_jobs_in_bundle)) last = first + 1;
    batches_.push_back({{first, last}});
    first = last;
  }
}

const Effect* Plan::changed_effect() const {
  const auto found = std::ranges::find_if_not(effects_, &Effect::holds);
  return found == effects_.end() ? nullptr : found->get();
}

std::vector<Tensor> Plan::with_hidden(const std::vector<Tensor>& arguments) const {
  std::vector<Tensor> all = arguments;
  for (const Effect* supplier : suppliers_) all.push_back(supplier->argument());
  return all;
}

bool Plan::has_overlap(const std::vector<Tensor>& arguments) const {
  const auto locks = lock_all(effects_);
  return changed_effect() == nullptr && footprint_.has_overlap(with_hidden(arguments));
}

std::vector<Tensor> Plan::bind(const std::vector<Tensor>& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Storage& storage = storage_of(arguments[i]);
    storage_of(graph_.arguments[i])
        .bind(storage, byte_offset(arguments[i]) - byte_offset(graph_.arguments[i]));
    prepare_read(storage);
    if (footprint_.writes_argument(i)) prepare_write(storage);
  }
  captured_reads_.prepare();
  for (const auto& storage : footprint_.captured_written()) prepare_write(*storage);

  std::vector<Tensor> results;
  results.reserve(graph_.results.size());
  for (std::size_t i = 0; i < graph_.results.size(); ++i) {
    // Results that share one temporary's memory go on doing so.
    Storage& symbolic = storage_of(graph_.results[i]);
    std::shared_ptr<Storage> storage;
    if (i < takers_.size()) storage = takers_[i]->take_spare_memory();
    if (first_twins_[i] < i) storage = results[first_twins_[i]].impl().storage;
    if (!storage || storage->bytes() < symbolic.symbolic_bytes()) {
      storage = make_storage(symbolic.device(), symbolic.symbolic_bytes());
    }
    symbolic.bind(*storage);
    prepare_write(*storage);
    results.push_back(on_storage(graph_.results[i], std::move(storage)));
  }
  return results;
}

bool Plan::can_use_bundles(std::span<const Tensor> arguments, std::span<const Tensor> results) {
  if (batches_.size() == jobs_.size()) return false;
  std::string places;
  for (const Storage* buffer : memory_.buffers()) append_bytes(places, buffer->memory());
  for (const Tensor& x : arguments.last(suppliers_.size()))
    append_bytes(places, storage_of(x).memory());
  for (const Tensor& x : results.first(takers_.size()))
    append_bytes(places, storage_of(x).memory());
  const bool has_settled = std::exchange(last_places_, places) == places;
  if (bundled_places_ == places) return true;
  // Recording costs more than launching singly, so it waits until the memory stays where it is.
  if (bundled_places_ && !has_settled) return false;

  bundled_places_.reset();
  for (Batch& batch : batches_) {
    if (batch.jobs.size() == 1) continue;
    std::vector<Task*> tasks;
    for (const Job& job : batch.jobs) tasks.push_back(job.task.get());
    batch.bundle.device = batch.jobs.front().device;
    batch.bundle.task = batch.bundle.device->backend().bundle(tasks);
  }
  bundled_places_ = std::move(places);
  return true;
}

std::variant<std::vector<Tensor>, Plan::Refusal> Plan::run(const std::vector<Tensor>& arguments,
                                                           Workspace& workspace,
                                                           const Replay& replay) {
  const std::scoped_lock turn(workspace.mutex);
  if (workspace.is_in_use) return Refusal::nested;
  const auto locks = lock_all(effects_);
  if (changed_effect() != nullptr) return Refusal::outdated;
  const std::vector<Tensor> all = with_hidden(arguments);
  if (footprint_.has_overlap(all)) return Refusal::overlap;

  workspace.is_in_use = true;
  const std::unique_ptr<Workspace, void (*)(Workspace*)> in_use(
      &workspace, [](Workspace* used) { used->is_in_use = false; });
  folding_.prepare(workspace.constants);
  memory_.prepare(workspace.arena);
  for (DeviceState* device : checking_devices_)
    device->index_checks().open(*device->current_queue());
  const std::vector<Tensor> results = bind(all);

  if (replay) {
    replay(jobs_);
  } else {
    const bool uses_bundles = can_use_bundles(all, results);
    for (const Batch& batch : batches_) {
      const bool is_bundled = uses_bundles && batch.bundle.task;
      for (const Job& job : is_bundled ? std::span(&batch.bundle, 1) : batch.jobs) {
        poll_interrupts();
        job.run();
      }
    }
  }
  apply_all(effects_, takers_, results);
  return outputs_.of(all, results);
}

}  // namespace treadle::detail
