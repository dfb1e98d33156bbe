#include "cpu/backend.hpp"

#include <cstring>
#include <variant>

#include "core/conv_phases.hpp"
#include "core/fail.hpp"
#include "cpu/extensions.hpp"
#include "cpu/linear/panel_weights.hpp"
#include "cpu/linear/tasks.hpp"
#include "cpu/primitives.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cpu {
namespace {

/// Work is done by the time it is queued.
class CpuQueue final : public Queue {
 public:
  void wait_for(Queue& /*other*/) override {}
  void finish() override {}
};

std::byte* pointer_to(Memory memory) {
  return reinterpret_cast<std::byte*>(memory.address);  // NOLINT(performance-no-int-to-ptr)
}

class CpuBackend final : public Backend {
 public:
  CpuBackend() {
    info_.name = fmt::format("{} ({})", cpu_name(), instruction_set_name());
    info_.is_integrated = true;
    info_.memory = physical_memory();
    info_.limits.max_allocation_bytes = info_.memory;
  }

  const DeviceInfo& info() const override { return info_; }

  std::optional<Memory> allocate(std::int64_t bytes) override {
    void* memory = allocate_host(static_cast<std::size_t>(bytes));
    if (memory == nullptr) return std::nullopt;
    return Memory{reinterpret_cast<std::uintptr_t>(memory)};
  }

  void release(Memory memory, std::int64_t bytes) noexcept override {
    release_host(pointer_to(memory), static_cast<std::size_t>(bytes));
  }

  std::shared_ptr<Queue> create_queue() override { return std::make_shared<CpuQueue>(); }

  int run(const Call& call, Queue& /*queue*/) override {
    if (linear::multiply_by_panels(call)) return 1;
    std::visit([&](const auto& primitive) { cpu::run(call, primitive); }, call.primitive);
    return 1;
  }

  Tasks prepare(const Call& call, std::bitset<max_inputs> constants) override {
    if (call.is<ConvTranspose>()) return prepare_phases(call, constants);
    Tasks tasks = linear::prepare_packed(call, constants);
    if (tasks.empty()) return Backend::prepare(call, constants);
    return tasks;
  }

  void upload(Queue& /*queue*/, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    if (bytes > 0) std::memcpy(pointer_to(to) + offset, source, static_cast<std::size_t>(bytes));
  }

  void download(Queue& /*queue*/, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    if (bytes == 0) return;
    std::memcpy(destination, pointer_to(from) + offset, static_cast<std::size_t>(bytes));
  }

 private:
  /// Each phase packs its own share of the weights.
  Tasks prepare_phases(const Call& call, std::bitset<max_inputs> constants) {
    Tasks tasks;
    for_each_phase(call, [&](const Call& phase) {
      for (auto& task : prepare(phase, constants)) tasks.push_back(std::move(task));
    });
    return tasks;
  }

  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace treadle::detail::cpu
