// The Vulkan driver. Kernels reach memory by address, so there are no descriptors to manage.
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/fail.hpp"
#include "drivers/drivers.hpp"
#include "drivers/vendors.hpp"
#include "drivers/vulkan/lane.hpp"
#include "drivers/vulkan/program.hpp"
#include "platform/platform.hpp"

namespace treadle::detail {
namespace vulkan {
namespace {

/// Transfers go in pieces of this size, so that the host copies one while the device copies
/// another.
constexpr std::int64_t piece_bytes = 4 << 20;
constexpr std::size_t pieces_ahead = 3;

/// Every lane in the process, in a list that is read with no lock at exit.
struct LaneEntry {
  LaneEntry(const Context& context, HardwareQueue& queue)
      : lane(context, queue), context(&context) {}

  Lane lane;
  const Context* context;
  std::atomic<bool> is_taken = true;
  LaneEntry* next = nullptr;
};
std::atomic<LaneEntry*> all_lanes = nullptr;

/// A driver's threads must be idle before its static objects are destroyed. Exit handlers run in
/// reverse order, so this is called again whenever the driver may have made more of those.
void drain_at_exit() {
  static const std::int64_t owner = process_id();
  std::atexit([] {
    if (!threads_still_run(owner)) return;
    for (LaneEntry* entry = all_lanes; entry != nullptr; entry = entry->next) entry->lane.drain();
  });
}

/// The end of a batch that has started. Lanes share hardware queues, where a wait that came before
/// its signal would never end.
struct BatchEnd final : Marker {
  explicit BatchEnd(Lane& lane) : lane(lane), batch(lane.flush()) {}

  bool is_reached() const override { return lane.progress() >= batch; }
  void wait() const override { lane.wait(batch); }

  const Lane& lane;
  std::uint64_t batch;
};

/// Borrows a lane, which outlives it and so finishes its work.
class VulkanQueue final : public Queue {
 public:
  explicit VulkanQueue(LaneEntry& entry) : entry_(entry) {}
  ~VulkanQueue() override { entry_.is_taken = false; }

  void wait_for(Queue& other) override { wait_until(BatchEnd(lane_of(other))); }
  void wait_until(const Marker& marker) override {
    const auto& end = static_cast<const BatchEnd&>(marker);
    entry_.lane.follow(end.lane, end.batch);
  }
  std::shared_ptr<Marker> mark() override { return std::make_shared<BatchEnd>(entry_.lane); }
  void finish() override { entry_.lane.finish(); }
  std::unique_ptr<Timestamp> mark_time() override {
    return entry_.context->adapter.clock_bits > 0 ? entry_.lane.mark_time() : Queue::mark_time();
  }

  static Lane& lane_of(Queue& queue) { return static_cast<VulkanQueue&>(queue).entry_.lane; }

 private:
  LaneEntry& entry_;
};

/// A software device compiles a kernel on its own thread, at the first run, with a compiler whose
/// static objects would be destroyed under it if the process were to exit meanwhile.
void settle_first_run(const Adapter& adapter, Lane& lane, std::atomic<bool>& has_run) {
  if (!adapter.info.is_software || has_run) return;
  lane.finish();
  has_run = true;
  drain_at_exit();
}

class VulkanRecording final : public gpu::Recording {
 public:
  VulkanRecording(const Context& context, std::span<const gpu::Launch> launches)
      : sequence_(context) {
    for (const gpu::Launch& launch : launches) {
      PackedArguments packed;
      Dispatch dispatch =
          static_cast<VulkanProgram*>(launch.program)->bind(launch.size, launch.arguments, packed);
      sequence_.add(dispatch);
    }
    sequence_.end();
  }

  void replay(Queue& queue) override {
    Lane& lane = VulkanQueue::lane_of(queue);
    lane.execute(sequence_);
    settle_first_run(sequence_.context.adapter, lane, has_run_);
  }

 private:
  Sequence sequence_;
  std::atomic<bool> has_run_ = false;
};

class VulkanDriver final : public gpu::Driver {
 public:
  VulkanDriver(const Instance& instance, VkPhysicalDevice device) : adapter_(instance, device) {}

  const DeviceInfo& info() const override { return adapter_.info; }
  int compute_units() const override { return adapter_.compute_units; }
  double watched_speed() const override { return adapter_.watched_speed; }
  int thread_registers() const override { return thread_registers_of(adapter_.vendor); }
  bool is_tested() const override { return adapter_.is_tested; }
  std::array<std::int64_t, 3> longest_group() const override { return adapter_.longest_group; }
  bool has_byte_dot() const override { return adapter_.features.dots.shaderIntegerDotProduct; }
  std::span<const gpu::MatrixCores> matrix_cores() const override { return adapter_.matrix_cores; }

  DeviceLimits guaranteed_limits() const override {
    return {.max_allocation_bytes = 1 << 30,
            .max_group_size = 128,
            .max_group_count = {65535, 65535, 65535},
            .shared_bytes = 16 << 10,
            .subgroup_size = 1};
  }

  std::optional<Memory> allocate(std::int64_t bytes) override {
    if (bytes > info().limits.max_allocation_bytes) return std::nullopt;
    return context().tensors.allocate(bytes);
  }

  std::optional<Memory> allocate_for_host(std::int64_t bytes) override {
    return context().staging.allocate(bytes);
  }

  void release(Memory memory, std::int64_t bytes) noexcept override {
    context_.load()->tensors.release(memory, bytes);
  }

  std::shared_ptr<Queue> create_queue() override {
    Context& opened = context();
    for (LaneEntry* entry = all_lanes; entry != nullptr; entry = entry->next) {
      if (entry->context == &opened && !entry->lane.has_failed() &&
          !entry->is_taken.exchange(true)) {
        return std::make_shared<VulkanQueue>(*entry);
      }
    }
    HardwareQueue& queue = opened.queues[lanes_made_++ % opened.queues.size()];
    auto* entry = new LaneEntry(opened, queue);
    entry->next = all_lanes;
    while (!all_lanes.compare_exchange_weak(entry->next, entry)) {
    }
    return std::make_shared<VulkanQueue>(*entry);
  }

  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    if (bytes == 0) return;
    Lane& lane = VulkanQueue::lane_of(queue);
    if (Place(to).is_mapped() && lane.is_idle()) {
      std::memcpy(Place(to, offset).mapped(), source, bytes);
      return;
    }
    for (std::int64_t done = 0; done < bytes; done += piece_bytes) {
      const std::int64_t size = std::min(piece_bytes, bytes - done);
      Heap::Loan staged = context().staging.borrow(size);
      std::memcpy(place_of(staged).mapped(), static_cast<const std::byte*>(source) + done, size);
      lane.copy_in(std::move(staged), Place(to, offset + done), size);
    }
  }

  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    Lane& lane = VulkanQueue::lane_of(queue);
    if (bytes == 0) {
      lane.finish();
    } else if (Place(from).is_quick_to_read()) {
      lane.finish_for_host();
      std::memcpy(destination, Place(from, offset).mapped(), bytes);
    } else {
      download_staged(lane, from, offset, static_cast<std::byte*>(destination), bytes);
    }
  }

  std::string translate(const gpu::KernelSource& source) const override {
    return translate_to_glsl(source, layout_of(source), adapter_.target.float_modes);
  }

  std::string compiler_identity() const override {
    return fmt::format("vulkan {} {}", adapter_.identity, spirv_identity(adapter_.target));
  }

  // A binary is the SPIR-V's length in words, the SPIR-V, and then the pipeline cache's data.
  std::unique_ptr<gpu::Program> compile(const gpu::KernelSource& source, const std::string& text,
                                        std::string& binary) override {
    try {
      const std::vector<std::uint32_t> spirv = compile_to_spirv(text, adapter_.target);
      std::string cache;
      auto program = build(source, spirv, cache);
      const auto words = static_cast<std::uint32_t>(spirv.size());
      binary.assign(reinterpret_cast<const char*>(&words), sizeof words);
      binary.append(reinterpret_cast<const char*>(spirv.data()), spirv.size() * sizeof words);
      binary += cache;
      return program;
    } catch (const CompileError& error) {
      fail<CompileError>("vulkan: cannot compile the kernel {}: {}", source.name, error.what());
    }
  }

  std::unique_ptr<gpu::Program> load(const gpu::KernelSource& source,
                                     const std::string& binary) override {
    constexpr std::uint32_t spirv_magic = 0x07230203;
    std::uint32_t words = 0;
    if (binary.size() < sizeof words) return nullptr;
    std::memcpy(&words, binary.data(), sizeof words);
    if (words == 0 || words >= binary.size() / sizeof words) return nullptr;
    std::vector<std::uint32_t> spirv(words);
    std::memcpy(spirv.data(), binary.data() + sizeof words, spirv.size() * sizeof words);
    if (spirv[0] != spirv_magic) return nullptr;
    std::string cache = binary.substr((spirv.size() + 1) * sizeof words);
    try {
      return build(source, spirv, cache);
    } catch (const CompileError&) {
      return nullptr;
    }
  }

  void launch(Queue& queue, gpu::Program& program, const gpu::LaunchSize& size,
              std::span<const gpu::Argument> arguments) override {
    auto& kernel = static_cast<VulkanProgram&>(program);
    Lane& lane = VulkanQueue::lane_of(queue);
    PackedArguments packed;
    lane.dispatch(kernel.bind(size, arguments, packed));
    settle_first_run(adapter_, lane, kernel.has_run);
  }

  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Launch> launches) override {
    if (launches.size() < 2) return nullptr;
    return std::make_unique<VulkanRecording>(context(), launches);
  }

 private:
  /// Opening a device takes time and memory, so it waits for the first use.
  Context& context() {
    if (context_ == nullptr) {
      const std::scoped_lock lock(opening_mutex_);
      if (context_ == nullptr) {
        context_ = new Context(adapter_);
        drain_at_exit();
      }
    }
    return *context_;
  }

  ParameterLayout layout_of(const gpu::KernelSource& source) const {
    return {source, adapter_.push_bytes};
  }

  std::unique_ptr<gpu::Program> build(const gpu::KernelSource& source,
                                      std::span<const std::uint32_t> spirv, std::string& cache) {
    return std::make_unique<VulkanProgram>(context(), source, layout_of(source), spirv, cache);
  }

  void download_staged(Lane& lane, Memory from, std::int64_t offset, std::byte* destination,
                       std::int64_t bytes) {
    // Borrowed first, so that running out of memory leaves no copy running.
    std::vector<Heap::Loan> ring;
    const auto pieces = static_cast<std::size_t>(ceil_div(bytes, piece_bytes));
    while (ring.size() < std::min(pieces, pieces_ahead)) {
      ring.push_back(context().staging.borrow(std::min(piece_bytes, bytes)));
    }
    try {
      copy_through(ring, lane, from, offset, destination, bytes);
    } catch (...) {
      end_copies_into(ring, lane);
      throw;
    }
  }

  /// A copy that may yet run must not find its memory lent to another.
  static void end_copies_into(std::vector<Heap::Loan>& ring, Lane& lane) {
    try {
      lane.finish();
    } catch (const std::exception&) {
      for (Heap::Loan& loan : ring) std::ignore = loan.release();
    }
  }

  static void copy_through(const std::vector<Heap::Loan>& ring, Lane& lane, Memory from,
                           std::int64_t offset, std::byte* destination, std::int64_t bytes) {
    const auto pieces = static_cast<std::size_t>(ceil_div(bytes, piece_bytes));
    const auto start_of = [](std::size_t i) { return static_cast<std::int64_t>(i) * piece_bytes; };
    const auto size_of = [&](std::size_t i) { return std::min(piece_bytes, bytes - start_of(i)); };
    std::array<std::uint64_t, pieces_ahead> batches{};
    std::size_t started = 0;
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      for (; started < std::min(pieces, piece + pieces_ahead); ++started) {
        batches[started % pieces_ahead] =
            lane.copy_out(Place(from, offset + start_of(started)),
                          place_of(ring[started % pieces_ahead]), size_of(started));
      }
      lane.wait(batches[piece % pieces_ahead]);
      std::memcpy(destination + start_of(piece), place_of(ring[piece % pieces_ahead]).mapped(),
                  size_of(piece));
    }
  }

  Adapter adapter_;
  std::mutex opening_mutex_;
  std::atomic<Context*> context_ = nullptr;
  std::atomic<std::size_t> lanes_made_ = 0;
};

}  // namespace
}  // namespace vulkan

gpu::Drivers find_vulkan_devices() {
  static const vulkan::Instance instance;
  gpu::Drivers found;
  for (VkPhysicalDevice device :
       vulkan::enumerate<VkPhysicalDevice>(instance.vkEnumeratePhysicalDevices, instance.handle)) {
    try {
      found.usable.push_back(std::make_unique<vulkan::VulkanDriver>(instance, device));
    } catch (const Error& error) {
      VkPhysicalDeviceProperties properties{};
      instance.vkGetPhysicalDeviceProperties(device, &properties);
      found.unusable.push_back({DeviceKind::vulkan, properties.deviceName, error.what()});
    }
  }
  return found;
}

}  // namespace treadle::detail
