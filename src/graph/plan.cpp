#include "graph/plan.hpp"

#include "graph/trace.hpp"

namespace treadle::detail {
namespace {

/// Replaying a recording costs the host about as much as a launch or two.
constexpr std::size_t least_jobs_in_bundle = 3;

void optimize(Graph& graph) {
  rename_overwritten(graph);
  remove_dead_steps(graph);
  merge_repeated_steps(graph);
  fold_into_convolutions(graph);
  fuse(graph);
}

/// Each storage that the jobs read and `accept` takes, once.
template <class Accept>
std::vector<Storage*> storages_read(std::span<const Job> jobs, Accept accept) {
  std::vector<Storage*> storages;
  StorageSet seen;
  for (const Job& job : jobs) {
    for (const Tensor& tensor : job.task->reads) {
      Storage& storage = storage_of(tensor);
      if (accept(storage) && seen.insert(&storage).second) storages.push_back(&storage);
    }
  }
  return storages;
}

bool is_real(const Storage& storage) { return !storage.is_symbolic(); }
void prepare_read(Storage& storage) { storage.prepare_read(storage.device().current_queue()); }
void prepare_write(Storage& storage) { storage.prepare_write(storage.device().current_queue()); }

bool overlaps_any(const Tensor& tensor, const std::vector<Tensor>& others) {
  return std::any_of(others.begin(), others.end(), [&](const Tensor& other) {
    return &other != &tensor && may_overlap(tensor, other);
  });
}

}  // namespace

Plan::Plan(const Invocation& invocation) {
  Trace trace;
  std::vector<Job> all_jobs;
  {
    const TracerScope tracing(&trace);
    arrangement_ = trace.run(invocation);
    gradients_ = GradientState(trace);
    if (gradients_.needs_eager_calls()) return;
    optimize(trace.graph);
    all_jobs = lower(trace.graph);
  }
  graph_.arguments = std::move(trace.graph.arguments);
  graph_.results = std::move(trace.graph.results);
  std::unordered_map<const Storage*, std::size_t> first_results;
  for (const Tensor& result : graph_.results) {
    first_twins_.push_back(
        first_results.try_emplace(&storage_of(result), first_twins_.size()).first->second);
  }

  std::vector<Access> accesses;
  accesses.reserve(all_jobs.size());
  for (const Job& job : all_jobs) accesses.push_back(job.access());
  const Uses uses(graph_, accesses);
  for (Job& job : all_jobs) {
    const bool is_constant = uses.is_constant(storage_of(job.task->writes.front()));
    (is_constant ? constant_jobs_ : jobs_).push_back(std::move(job));
  }
  note_outside_memory(trace.captured);
  place_in_memory(uses);
  bundle_jobs(uses);
}

void Plan::note_outside_memory(const std::vector<Tensor>& captured) {
  StorageSet written;
  for (const Job& job : jobs_) {
    for (const Tensor& tensor : job.task->writes) {
      written.insert(&storage_of(tensor));
      if (is_real(storage_of(tensor))) captured_written_.push_back(tensor);
    }
  }
  for (const Tensor& argument : graph_.arguments)
    writes_argument_.push_back(written.contains(&storage_of(argument)));
  captured_ = captured;
  for (const Tensor& target : captured_written_) {
    // The graph knows how views of one storage relate, but not that two storages share memory.
    captures_overlap_ |= std::any_of(captured.begin(), captured.end(), [&](const Tensor& other) {
      return &storage_of(other) != &storage_of(target) && may_overlap(other, target);
    });
  }
  constant_sources_ = storages_read(constant_jobs_, is_real);
  read_storages_ = storages_read(jobs_, is_real);
}

void Plan::place_in_memory(const Uses& uses) {
  const auto is_folded = [&](const Storage& storage) {
    return storage.is_symbolic() && uses.is_constant(storage);
  };
  for (Storage* folded : storages_read(jobs_, is_folded)) {
    const auto& memory = constants_[folded] =
        make_storage(folded->device(), folded->symbolic_bytes());
    folded->bind(*memory);
    read_storages_.push_back(memory.get());
  }
  memory_ = MemoryPlan(jobs_, [&](const Storage& storage) {
    return uses.is_private(storage) && !is_folded(storage);
  });
}

void Plan::bundle_jobs(const Uses& uses) {
  // A recording holds addresses, so jobs that touch an argument or a result stay outside.
  const auto is_fixed = [&](const Job& job) {
    bool fixed = job.kind == Step::Kind::compute;
    for_each_tensor(job, [&](const Tensor& tensor) {
      fixed = fixed && !uses.is_argument(storage_of(tensor)) && !uses.is_result(storage_of(tensor));
    });
    return fixed;
  };
  bundles_.reserve(jobs_.size() / least_jobs_in_bundle);
  for (std::size_t first = 0; first < jobs_.size();) {
    DeviceState* device = jobs_[first].device;
    std::vector<Task*> run;
    for (std::size_t i = first; i < jobs_.size() && jobs_[i].device == device && is_fixed(jobs_[i]);
         ++i) {
      run.push_back(jobs_[i].task.get());
    }
    const std::size_t last = first + std::max<std::size_t>(run.size(), 1);
    if (auto bundle =
            run.size() >= least_jobs_in_bundle ? device->backend().bundle(run) : nullptr) {
      bundles_.push_back({std::move(bundle), device, Step::Kind::compute, {}});
      schedule_.push_back(&bundles_.back());
    } else {
      for (std::size_t i = first; i < last; ++i) schedule_.push_back(&jobs_[i]);
    }
    first = last;
  }
}

bool Plan::suits(const std::vector<Tensor>& arguments) const {
  if (gradients_.needs_eager_calls()) return false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (overlaps_any(arguments[i], writes_argument_[i] ? captured_ : captured_written_) ||
        (writes_argument_[i] && overlaps_any(arguments[i], arguments))) {
      return false;
    }
  }
  return !captures_overlap_;
}

void Plan::refresh_constants() {
  // Counts only rise, so their sum changes whenever one does.
  std::uint64_t writes = 0;
  for (const Storage* source : constant_sources_) writes += source->writes();
  if (seen_writes_ == writes) return;

  const MemoryPlan scratch(constant_jobs_, [&](const Storage& storage) {
    return storage.is_symbolic() && !constants_.contains(&storage);
  });
  scratch.prepare();
  for (Storage* source : constant_sources_) prepare_read(*source);
  for (const auto& constant : constants_) prepare_write(*constant.second);
  for (const Job& job : constant_jobs_) job.run();
  seen_writes_ = writes;
}

Returned Plan::run(const std::vector<Tensor>& arguments, const Replay& replay) {
  Returned returned{{}, arrangement_};
  returned.tensors.reserve(graph_.results.size());
  const std::scoped_lock lock(mutex_);
  refresh_constants();

  for (std::size_t i = 0; i < graph_.results.size(); ++i) {
    // Results that are views of one temporary stay so.
    Storage& symbolic = storage_of(graph_.results[i]);
    const std::size_t twin = first_twins_[i];
    auto storage = twin < i ? returned.tensors[twin].impl().storage
                            : make_storage(symbolic.device(), symbolic.symbolic_bytes());
    symbolic.bind(*storage);
    prepare_write(*storage);
    returned.tensors.push_back(on_storage(graph_.results[i], std::move(storage)));
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Storage& storage = storage_of(arguments[i]);
    storage_of(graph_.arguments[i])
        .bind(storage, byte_offset(arguments[i]) - byte_offset(graph_.arguments[i]));
    writes_argument_[i] ? prepare_write(storage) : prepare_read(storage);
  }
  for (Storage* storage : read_storages_) prepare_read(*storage);
  for (const Tensor& tensor : captured_written_) prepare_write(storage_of(tensor));
  memory_.prepare();

  if (replay) {
    replay(jobs_);
  } else {
    for (const Job* job : schedule_) job->run();
  }
  gradients_.apply();
  return returned;
}

}  // namespace treadle::detail
