#include "gpu/backend.hpp"

#include "gpu/fusing.hpp"
#include "gpu/resize/device_taps.hpp"
#include "platform/platform.hpp"
#include "runtime/device_state.hpp"

namespace treadle::detail::gpu {
namespace {

DeviceInfo planned_info(const Driver& driver) {
  DeviceInfo info = driver.info();
  if (setting_is_on("TREADLE_MIN_LIMITS")) info.limits = driver.guaranteed_limits();
  return info;
}

class GpuBackend final : public Backend, public Fusing {
 public:
  explicit GpuBackend(std::shared_ptr<Driver> driver)
      : driver_(std::move(driver)), info_(planned_info(*driver_)), cache_(*driver_) {}

  const DeviceInfo& info() const override { return info_; }
  std::int64_t compiles() const override { return cache_.compiles(); }
  void trim() override { recent_taps_.clear(); }

  std::optional<Memory> allocate(std::int64_t bytes) override { return driver_->allocate(bytes); }
  std::optional<Memory> allocate_for_host(std::int64_t bytes) override {
    return driver_->allocate_for_host(bytes);
  }
  void release(Memory memory, std::int64_t bytes) noexcept override {
    driver_->release(memory, bytes);
  }
  std::shared_ptr<Queue> create_queue() override { return driver_->create_queue(); }
  void finish_foreign_work() override { driver_->finish_foreign_work(); }
  Interop* interop() override { return driver_->interop(); }

  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    driver_->upload(queue, to, offset, source, bytes);
  }
  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    driver_->download(queue, from, offset, destination, bytes);
  }

  int run(const Call& call, Queue& queue) override { return plan(call, queue, nullptr, {}); }

  Tasks prepare(const Call& call, std::bitset<max_inputs> constants) override {
    Tasks tasks;
    plan(call, current_queue(call), &tasks, constants);
    return tasks;
  }

  bool can_fuse(const FusedCall& fused) override {
    return gpu::can_fuse(launcher_on(current_queue(*fused.call), info_.limits), fused);
  }

  Tasks prepare_fused(std::span<const FusedCall> calls) override {
    Tasks tasks;
    double seconds = 0;
    for (const FusedCall& fused : calls)
      seconds += watchdog_.seconds_for(*fused.call) * (fused.gate != nullptr ? 2 : 1);
    plan_to_fit(current_queue(*calls[0].call), &tasks, seconds,
                [&](Launcher& launcher) { run_fused(launcher, calls); });
    return tasks;
  }

  std::unique_ptr<Task> bundle(std::span<Task* const> tasks) override {
    return recorder_.record(tasks);
  }

  BackendParts parts() { return {*driver_, cache_}; }

 private:
  static Queue& current_queue(const Call& call) {
    return *call.out.device().state().current_queue();
  }

  Launcher launcher_on(Queue& queue, const DeviceLimits& limits) {
    return {*driver_, cache_, choices_, recorder_, recent_taps_, limits, queue};
  }

  int plan(const Call& call, Queue& queue, Tasks* prepared, std::bitset<max_inputs> constants) {
    return plan_to_fit(queue, prepared, watchdog_.seconds_for(call), [&](Launcher& launcher) {
      launcher.constants = constants;
      std::visit([&](const auto& held) { gpu::run(launcher, call, held); }, call.primitive);
    });
  }

  /// It may start again after some launches. No input has changed by then, since a primitive that
  /// may update one writes it with its last kernel.
  template <class Plan>
  int plan_to_fit(Queue& queue, Tasks* prepared, double seconds, Plan plan) {
    DeviceLimits limits = info_.limits;
    while (true) {
      Launcher launcher = launcher_on(queue, limits);
      launcher.prepared = prepared;
      launcher.seconds = seconds;
      try {
        plan(launcher);
        return launcher.launches;
      } catch (const GroupTooLarge& refusal) {
        if (refusal.most_threads >= limits.max_group_size) throw;
        limits.max_group_size = refusal.most_threads;
        if (prepared != nullptr) prepared->clear();
      }
    }
  }

  std::shared_ptr<Driver> driver_;
  DeviceInfo info_;
  KernelCache cache_;
  VariantChoices choices_;
  Recorder recorder_{*driver_};
  Watchdog watchdog_{*driver_};
  RecentTaps recent_taps_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<Driver> driver) {
  return std::make_unique<GpuBackend>(std::move(driver));
}

BackendParts parts_of(Backend& backend) { return static_cast<GpuBackend&>(backend).parts(); }

}  // namespace treadle::detail::gpu
