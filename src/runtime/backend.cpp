// What a back end gets unless it can do better.
#include "runtime/backend.hpp"

#include <chrono>

namespace treadle::detail {
namespace {

class HostTimestamp final : public Timestamp {
 public:
  double seconds_since(const Timestamp& earlier) const override {
    return std::chrono::duration<double>(time_ - static_cast<const HostTimestamp&>(earlier).time_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class Reached final : public Marker {
 public:
  bool is_reached() const override { return true; }
  void wait() const override {}
};

class WholeCall final : public Task {
 public:
  WholeCall(Backend& backend, const Call& call) : backend_(backend), call_(call) {
    kernel = call.primitive_name();
    reads.assign(call.inputs.begin(), call.inputs.end());
    writes = {call.out};
  }

  int run(Queue& queue) override { return backend_.run(call_, queue); }

 private:
  Backend& backend_;
  Call call_;
};

}  // namespace

std::unique_ptr<Timestamp> Queue::mark_time() {
  finish();
  return std::make_unique<HostTimestamp>();
}

std::shared_ptr<Marker> Queue::mark() {
  finish();
  return std::make_shared<Reached>();
}

Tasks Backend::prepare(const Call& call, std::bitset<max_inputs> /*constants*/) {
  Tasks tasks;
  tasks.push_back(std::make_unique<WholeCall>(*this, call));
  return tasks;
}

}  // namespace treadle::detail
