#include "gpu/tasks.hpp"

#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

class LaunchTask final : public Task {
 public:
  LaunchTask(Driver& driver, IndexFaults& faults, Launch launch, std::span<const BufferUse> buffers)
      : driver_(driver), faults_(faults), launch_(std::move(launch)) {
    for (const BufferUse& buffer : buffers) {
      if (faults.is_record(buffer.tensor)) {
        checks_indices = true;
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
    driver_.launch(queue, *launch_.program, launch_.size, bound().arguments);
    if (checks_indices) faults_.watch(queue);
    return 1;
  }

  bool checks_indices = false;

 private:
  Driver& driver_;
  IndexFaults& faults_;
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

}  // namespace

class Recorder::Replay final : public Task {
 public:
  Replay(Recorder& owner, std::unique_ptr<Recording> recording, int launches, bool checks_indices)
      : owner_(owner),
        used_{std::move(recording), nullptr},
        launches_(launches),
        checks_indices_(checks_indices) {}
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
    if (checks_indices_) owner_.faults_.watch(queue);
    return launches_;
  }

 private:
  Recorder& owner_;
  Used used_;
  int launches_;
  bool checks_indices_;
};

std::unique_ptr<Task> make_launch_task(Driver& driver, IndexFaults& faults, std::string_view kernel,
                                       Launch launch, std::span<const BufferUse> buffers) {
  auto task = std::make_unique<LaunchTask>(driver, faults, std::move(launch), buffers);
  task->kernel = kernel;
  return task;
}

std::unique_ptr<Task> Recorder::record(std::span<Task* const> tasks) {
  auto sequence = std::make_unique<Sequence>();
  for (auto first = tasks.begin(); first != tasks.end();) {
    const auto last = std::max(std::find_if_not(first, tasks.end(), is_launch), first + 1);
    if (auto recording = last - first > 1 ? record_launches({first, last}) : nullptr) {
      sequence->steps.push_back(recording.get());
      sequence->recordings.push_back(std::move(recording));
    } else {
      sequence->steps.insert(sequence->steps.end(), first, last);
    }
    first = last;
  }
  return sequence;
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
  bool checks_indices = false;
  for (Task* task : tasks) {
    auto& launch = static_cast<LaunchTask&>(*task);
    launches.push_back(launch.bound());
    checks_indices |= launch.checks_indices;
  }
  std::unique_ptr<Recording> recording = driver_.record(launches);
  if (!recording) return nullptr;
  return std::make_unique<Replay>(*this, std::move(recording), static_cast<int>(launches.size()),
                                  checks_indices);
}

}  // namespace treadle::detail::gpu
