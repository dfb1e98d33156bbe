#include "gpu/runtime/tasks.hpp"

#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

/// No other storage is symbolic under this id.
constexpr std::uint64_t no_trace = UINT64_MAX;

bool is_index_record(const Tensor& tensor) { return storage_of(tensor).trace() == no_trace; }

class LaunchTask final : public Task {
 public:
  LaunchTask(Driver& driver, Launch launch, std::span<const BufferUse> buffers)
      : driver_(driver), launch_(std::move(launch)) {
    for (const BufferUse& buffer : buffers) {
      if (is_index_record(buffer.tensor)) {
        records_.push_back(buffer);
        continue;
      }
      (buffer.kind == Parameter::Kind::output ? writes : reads).push_back(buffer.tensor);
      buffers_.push_back(buffer);
    }
  }

  const Launch& bound() {
    for (const BufferUse& buffer : buffers_) {
      const Storage& storage = storage_of(buffer.tensor);
      Argument& argument = launch_.arguments[buffer.position];
      argument.memory = storage.memory();
      argument.value = byte_offset(buffer.tensor) + storage.shift();
    }
    return launch_;
  }

  int run(Queue& queue) override {
    const auto launch = [&] {
      driver_.launch(queue, *launch_.program, launch_.size, bound().arguments);
    };
    if (!checks_indices()) {
      launch();
      return 1;
    }
    index_checks().run(queue, [&](Memory record) {
      report_in(record);
      launch();
    });
    return 1;
  }

  std::string recipe() const override {
    std::string text;
    append_bytes(text, static_cast<const void*>(launch_.program));
    append_bytes(text, launch_.size.groups);
    auto arguments = launch_.arguments;
    for (const BufferUse& buffer : buffers_)
      arguments[buffer.position].value = byte_offset(buffer.tensor);
    for (const Argument& argument : arguments) {
      append_bytes(text, argument.value);
      if (!argument.map) continue;
      for (const std::int64_t stride : argument.map->strides) append_bytes(text, stride);
      for (const std::int64_t size : argument.map->sizes) append_bytes(text, size);
    }
    return text;
  }

  double seconds() const { return launch_.size.seconds; }
  bool checks_indices() const { return !records_.empty(); }
  IndexChecks& index_checks() const { return records_[0].tensor.device().state().index_checks(); }
  void report_in(Memory record) {
    for (const BufferUse& use : records_) launch_.arguments[use.position].memory = record;
  }

 private:
  Driver& driver_;
  std::vector<BufferUse> records_;
  Launch launch_;
  std::vector<BufferUse> buffers_;
};

/// Recordings, and between them the tasks that cannot be recorded.
class Sequence final : public Task {
 public:
  int run(Queue& queue) override {
    int launches = 0;
    for (Task* step : steps) launches += step->run(queue);
    return launches;
  }

  std::vector<Task*> steps;
  Tasks recordings;
};

bool is_launch(Task* task) { return dynamic_cast<LaunchTask*>(task) != nullptr; }

LaunchTask& as_launch(Task* task) { return static_cast<LaunchTask&>(*task); }

/// How many of the first tasks are launches that fit in one submission.
std::ptrdiff_t recordable_count(std::span<Task* const> tasks) {
  double seconds = 0;
  const auto fits = [&](Task* task) {
    return is_launch(task) && (seconds += as_launch(task).seconds()) <= longest_submission;
  };
  return std::ranges::find_if_not(tasks, fits) - tasks.begin();
}

}  // namespace

/// Launches of which some check indices. A recording holds the address of the record that they
/// report in, and threads that wait apart have different ones, so there is a recording for each.
/// Records are used again, so they are few.
class Recorder::CheckedReplay final : public Task {
 public:
  CheckedReplay(Recorder& owner, std::span<Task* const> tasks, IndexChecks& checks)
      : owner_(owner), tasks_(tasks.begin(), tasks.end()), checks_(checks) {}

  int run(Queue& queue) override {
    Task* replay = nullptr;
    checks_.run(queue, [&](Memory record) {
      replay = replay_for(record);
      if (replay != nullptr) replay->run(queue);
    });
    if (replay == nullptr) {
      for (Task* task : tasks_) task->run(queue);
    }
    return static_cast<int>(tasks_.size());
  }

 private:
  /// Null if the driver cannot record.
  Task* replay_for(Memory record) {
    constexpr std::size_t most_recordings = 16;
    for (const auto& [known, replay] : replays_) {
      if (known.address == record.address && known.handle == record.handle) return replay.get();
    }
    if (replays_.size() == most_recordings) replays_.erase(replays_.begin());
    for (Task* task : tasks_) as_launch(task).report_in(record);
    return replays_.emplace_back(record, owner_.record_launches(tasks_)).second.get();
  }

  Recorder& owner_;
  std::vector<Task*> tasks_;
  IndexChecks& checks_;
  std::vector<std::pair<Memory, std::unique_ptr<Task>>> replays_;
};

class Recorder::Replay final : public Task {
 public:
  Replay(Recorder& owner, std::unique_ptr<Recording> recording, int launches)
      : owner_(owner), used_{std::move(recording), nullptr}, launches_(launches) {}
  ~Replay() override {
    const std::scoped_lock lock(owner_.mutex_);
    try {
      owner_.retired_.push_back(std::move(used_));
    } catch (const std::bad_alloc&) {
      std::ignore = used_.recording.release();  // it may still be running
    }
  }
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  int run(Queue& queue) override {
    if (used_.queue.get() != &queue) used_.queue = queue.shared_from_this();
    used_.recording->replay(queue);
    return launches_;
  }

 private:
  Recorder& owner_;
  Used used_;
  int launches_;
};

std::unique_ptr<Task> make_launch_task(Driver& driver, std::string_view kernel, Launch launch,
                                       std::span<const BufferUse> buffers) {
  auto task = std::make_unique<LaunchTask>(driver, std::move(launch), buffers);
  task->kernel = kernel;
  return task;
}

Tensor index_record(Device device) {
  auto storage =
      std::make_shared<Storage>(device.state(), sizeof(IndexChecks::Record), no_trace, false);
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), int64, 3, 1, 0));
}

std::unique_ptr<Task> Recorder::record(std::span<Task* const> tasks) {
  auto sequence = std::make_unique<Sequence>();
  for (auto first = tasks.begin(); first != tasks.end();) {
    const auto last = first + std::max<std::ptrdiff_t>(recordable_count({first, tasks.end()}), 1);
    if (auto recording = last - first > 1 ? record_run({first, last}) : nullptr) {
      sequence->steps.push_back(recording.get());
      sequence->recordings.push_back(std::move(recording));
    } else {
      sequence->steps.insert(sequence->steps.end(), first, last);
    }
    first = last;
  }
  return sequence;
}

std::unique_ptr<Task> Recorder::record_run(std::span<Task* const> tasks) {
  for (Task* task : tasks) {
    if (as_launch(task).checks_indices())
      return std::make_unique<CheckedReplay>(*this, tasks, as_launch(task).index_checks());
  }
  return record_launches(tasks);
}

std::unique_ptr<Task> Recorder::record_launches(std::span<Task* const> tasks) {
  std::vector<Used> retired;
  {
    const std::scoped_lock lock(mutex_);
    retired.swap(retired_);
  }
  try {
    for (const Used& used : retired) {
      if (used.queue) used.queue->finish();
    }
  } catch (...) {
    for (Used& used : retired) std::ignore = used.recording.release();  // they may still run
    throw;
  }

  std::vector<Launch> launches;
  launches.reserve(tasks.size());
  for (Task* task : tasks) launches.push_back(as_launch(task).bound());
  std::unique_ptr<Recording> recording = driver_.record(launches);
  if (!recording) return nullptr;
  return std::make_unique<Replay>(*this, std::move(recording), static_cast<int>(launches.size()));
}

}  // namespace treadle::detail::gpu
