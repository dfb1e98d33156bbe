#include "graph/replay/lowering.hpp"

#include "runtime/seeds.hpp"

namespace treadle::detail {
namespace {

class Transfer final : public Task {
 public:
  explicit Transfer(const Call& call) : uploads_(call.inputs[0].device().state().is_cpu()) {
    kernel = uploads_ ? "upload" : "download";
    reads = {call.inputs[0]};
    writes = {call.out};
  }

  const Tensor& on_gpu() const { return uploads_ ? writes[0] : reads[0]; }

  int run(Queue& queue) override {
    const Tensor& on_host = uploads_ ? reads[0] : writes[0];
    const std::uintptr_t address = storage_of(on_host).memory().address + byte_offset(on_host);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): host memory is kept by its address
    auto* host = reinterpret_cast<void*>(address);
    const Storage& storage = storage_of(on_gpu());
    const std::int64_t offset = byte_offset(on_gpu()) + storage.shift();
    const std::int64_t bytes = on_host.size() * item_bytes(on_host.dtype());
    Backend& backend = storage.device().backend();
    if (uploads_) {
      backend.upload(queue, storage.memory(), offset, host, bytes);
    } else {
      backend.download(queue, storage.memory(), offset, host, bytes);
      storage.device().index_checks().raise(queue);
    }
    return 0;
  }

 private:
  bool uploads_;
};

class Draw final : public Task {
 public:
  explicit Draw(const Call& call) : call_(call) {
    kernel = call.primitive_name();
    writes = {call.out};
  }

  int run(Queue& queue) override {
    call_.params[0] = fresh_seed();
    return call_.out.device().state().backend().run(call_, queue);
  }

 private:
  Call call_;
};

/// Lets another trace know its own jobs for the same call.
void describe_call(const Call& call, std::span<Job> jobs) {
  auto bare = std::make_shared<Call>(call);
  bare->inputs.clear();
  bare->out = Tensor();
  std::string layouts;
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    append_layout(layouts, call.operand(slot));
    append_bytes(layouts, call.operand(slot).impl().offset);
  }
  for (Job& job : jobs) {
    layouts += job.task->kernel;
    if (!job.task->recipe().empty()) continue;
    job.call = bare;
    job.layouts = layouts;
  }
}

/// `tasks` do the work of `steps` together.
std::vector<Job> as_jobs(Tasks tasks, DeviceState& device, std::span<const Step> steps) {
  std::string label;
  bool defers_check = false;
  for (const Step& step : steps) {
    label += (label.empty() ? "" : ", ") + step.label;
    defers_check = defers_check || (step.call.checks_indices() && !device.is_cpu());
  }
  const bool varies = std::ranges::any_of(steps, &Step::runs_every_time);
  // On a GPU, a user's kernel is a launch like any other, and can be part of a recording.
  const bool is_launch = steps[0].kind == Step::Kind::opaque && !device.is_cpu();
  const Step::Kind kind = is_launch ? Step::Kind::compute : steps[0].kind;
  std::vector<Job> jobs;
  jobs.reserve(tasks.size());
  for (auto& task : tasks)
    jobs.push_back({std::move(task), &device, kind, label, defers_check, varies});
  return jobs;
}

std::vector<Job> fused_jobs(std::span<const Step> steps) {
  std::vector<FusedCall> calls;
  for (const Step& step : steps) calls.push_back(step.fused());
  DeviceState& device = steps[0].call.out.device().state();
  return as_jobs(dynamic_cast<Fusing&>(device.backend()).prepare_fused(calls), device, steps);
}

}  // namespace

std::string Job::recipe() const {
  if (call) return "call " + layouts;
  std::string text = "task " + task->recipe();
  // Nothing is known of it, so it is the same only as itself.
  if (task->recipe().empty()) append_bytes(text, static_cast<const void*>(task.get()));
  return text;
}

Access Job::access() const {
  Access access{{}, {}, runs_every_time};
  for (const Tensor& tensor : task->reads) access.reads.push_back(&storage_of(tensor));
  for (const Tensor& tensor : task->writes) access.writes.push_back(&storage_of(tensor));
  return access;
}

std::vector<Job> jobs_for(const Step& step, std::bitset<max_inputs> constants) {
  DeviceState* device = &step.call.out.device().state();
  Tasks tasks;
  if (step.kind == Step::Kind::transfer) {
    auto transfer = std::make_unique<Transfer>(step.call);
    device = &transfer->on_gpu().device().state();
    tasks.push_back(std::move(transfer));
  } else if (step.kind == Step::Kind::draw) {
    tasks.push_back(std::make_unique<Draw>(step.call));
  } else if (step.kind == Step::Kind::opaque) {
    if (step.make_task) tasks.push_back(step.make_task(step.call.inputs));
  } else {
    tasks = device->backend().prepare(step.call, constants);
  }
  return as_jobs(std::move(tasks), *device, {&step, 1});
}

std::vector<Job> lower(const Graph& graph) {
  const Uses uses(graph);
  std::vector<Job> all;
  for (auto next = graph.steps.begin(); next != graph.steps.end();) {
    const auto first = next;
    const Step& step = *first;
    next = std::find_if(first + 1, graph.steps.end(), std::not_fn(&Step::joins_previous));
    if (next - first > 1 || step.prologue || step.gate) {
      std::ranges::move(fused_jobs({first, next}), std::back_inserter(all));
      continue;
    }
    std::bitset<max_inputs> constants;
    for (std::size_t slot = 0; slot < step.call.inputs.size(); ++slot) {
      constants[slot] = uses.is_constant(storage_of(step.call.inputs[slot]));
    }
    std::vector<Job> jobs = jobs_for(step, constants);
    if (step.kind != Step::Kind::opaque && uses.is_constant(storage_of(step.call.out))) {
      describe_call(step.call, jobs);
    }
    std::ranges::move(jobs, std::back_inserter(all));
  }
  return all;
}

std::vector<Storage*> storages_read(std::span<const Job> jobs,
                                    const std::function<bool(const Storage&)>& accept) {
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

}  // namespace treadle::detail
