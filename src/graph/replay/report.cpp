// A plan in words, and its timings. Every name in them is the library's own or an identifier, so
// none needs escaping.
#include "graph/replay/report.hpp"

#include "core/fail.hpp"
#include "io/disk.hpp"

namespace treadle::detail {
namespace {

/// Numbers storages within their role, as they are met.
class Names {
 public:
  void give(const Storage& storage, const std::string& role) {
    if (!names_.contains(&storage)) names_[&storage] = fmt::format("{}{}", role, counts_[role]++);
  }

  std::string of(const std::vector<Tensor>& tensors, bool with_layout) {
    std::string text;
    for (const Tensor& tensor : tensors) {
      const Storage& storage = storage_of(tensor);
      give(storage, storage.is_symbolic() ? "temp" : "captured");
      text += (text.empty() ? "" : ", ") + names_[&storage];
      if (with_layout) text += fmt::format(" {} {}", tensor.dtype(), tensor.shape());
    }
    return text;
  }

 private:
  std::unordered_map<const Storage*, std::string> names_;
  std::unordered_map<std::string, int> counts_;
};

std::string list_jobs(std::span<const Job> jobs, Names& names) {
  std::string text;
  for (const Job& job : jobs) {
    const std::string reads = names.of(job.task->reads, false);
    text += fmt::format("  {} = {}({}) on {}: {}\n", names.of(job.task->writes, true),
                        job.task->kernel, reads, Device(*job.device), job.label);
  }
  return text;
}

}  // namespace

std::string Plan::describe() const {
  Names names;
  for (const Tensor& argument : graph_.arguments) names.give(storage_of(argument), "argument");
  for (const Tensor& result : graph_.results) names.give(storage_of(result), "result");
  for (const Job& job : jobs_) {
    for (const Tensor& tensor : job.task->reads) {
      if (folding_.keeps(storage_of(tensor))) names.give(storage_of(tensor), "constant");
    }
  }

  std::string text = fmt::format("arguments: {}\n", names.of(graph_.arguments, true));
  if (!folding_.jobs().empty())
    text += "once, and after a captured tensor is written:\n" + list_jobs(folding_.jobs(), names);
  text += fmt::format("each call, {} tasks in {} submissions:\n", jobs_.size(), batches_.size());
  text += list_jobs(jobs_, names);
  return text +
         fmt::format("results: {}\nmemory: {} bytes in {} buffers, and {} bytes of constants\n",
                     names.of(graph_.results, true), memory_.bytes(), memory_.buffer_count(),
                     folding_.bytes());
}

void save_profile(Plan& plan, const std::vector<Tensor>& arguments, Workspace& workspace,
                  const std::filesystem::path& path) {
  io::OutputFile file("profile", path);
  std::string events;
  const auto outcome = plan.run(arguments, workspace, [&](std::span<const Job> jobs) {
    std::vector<std::array<std::unique_ptr<Timestamp>, 2>> times;
    for (const Job& job : jobs) {
      Queue& queue = *job.device->current_queue();
      std::unique_ptr<Timestamp> start = queue.mark_time();
      job.run();
      times.push_back({std::move(start), queue.mark_time()});
    }
    // Devices share no clock, so the events are laid end to end.
    double clock = 0;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const Job& job = jobs[i];
      job.device->current_queue()->finish();
      const double microseconds = times[i][1]->seconds_since(*times[i][0]) * 1e6;
      events += fmt::format(
          R"({}{{"name": "{}", "cat": "{}", "ph": "X", "ts": {:.3f}, "dur": {:.3f}, "pid": 0, "tid": 0, )"
          R"("args": {{"device": "{}", "shape": "{}"}}}})",
          i > 0 ? ",\n" : "", job.label, job.task->kernel, clock, microseconds, Device(*job.device),
          job.task->writes.front().shape());
      clock += microseconds;
    }
  });
  if (std::holds_alternative<Plan::Refusal>(outcome)) {
    fail<ArgumentError>("profile: another call of the function has got in the way");
  }
  file.write("{\"traceEvents\": [\n" + events + "\n]}\n");
  file.commit();
}

}  // namespace treadle::detail
