// What the one GPU back end asks of an API. Every method may be called from any thread.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/accelerators.hpp"
#include "gpu/tensor_map.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::gpu {

struct Parameter {
  enum class Kind : std::uint8_t { scalar, input, output };

  Kind kind = Kind::scalar;
  /// The dialect's name for the scalar's or the buffer element's type.
  std::string_view type;
  /// Of one such value, which is also how a buffer is aligned. A scalar has 4 or 8.
  int bytes = 4;
  std::string name;
};

/// One kernel in the dialect of docs/guide/kernels.md. A driver writes, in this order: its prelude,
/// `helpers`, and the entry point with `parameters`, `shared` and `body`.
struct KernelSource {
  /// A C identifier, for profilers and messages.
  std::string name{};
  /// A group's threads on each axis.
  std::array<int, 3> group{1, 1, 1};
  /// How many groups should fit on one compute unit at once, if the compiler can be told.
  int resident_groups = 1;
  std::vector<Parameter> parameters{};
  /// Macros and functions. The macros may index buffers; the functions may not.
  std::string helpers{};
  /// Preprocessor lines, declarations that start with `SHARED`, and at most one
  /// `LAUNCH_SHARED(type, name);`, an array that has the launch's `shared_bytes`.
  std::string shared{};
  std::string body{};
  /// Whether a buffer that is written may overlap another.
  bool buffers_may_overlap = false;
  /// If not empty, a whole program in the API's own language, in place of the three texts above.
  /// Its entry point is called `name` where the API has a choice. Unless the API's memory has
  /// addresses, its buffers have no offsets.
  std::string native{};

  int group_size() const { return group[0] * group[1] * group[2]; }
  bool may_take_shared_bytes() const {
    return !native.empty() || shared.find("LAUNCH_SHARED") != std::string::npos;
  }
};

/// The value of one parameter.
struct Argument {
  /// For a buffer: it starts `value` bytes into `memory`, and the kernel touches at most the bytes
  /// in `reach`, which count from that start and so may be negative.
  Memory memory{};
  /// For a scalar: its bits, in the low end if it has 4 bytes.
  std::uint64_t value = 0;
  Extent reach{};
  /// For an input of the type "TensorMap": the kernel gets this view of the buffer, and no address.
  std::shared_ptr<const TensorMap> map{};
};

/// A kernel that is ready to launch.
class Program {
 public:
  virtual ~Program() = default;

  /// The shared memory that it takes whatever the launch; 0 if the API does not tell.
  std::int64_t fixed_shared_bytes = 0;
  /// The largest group that it can have, where that may be less than its source asks for.
  std::int64_t most_threads = INT64_MAX;
  /// Whether its groups must all be in one launch, as a persistent grid's do.
  bool needs_whole_grid = false;
};

/// Under a watchdog, no launch or recording should take more seconds than this, and a driver
/// submits what it has gathered once that would. Most watchdogs allow 2 s.
inline constexpr double longest_submission = 0.1;
/// The end of a message about a lost device.
inline constexpr std::string_view watchdog_advice =
    "; if the system's watchdog reset it during long work, set TREADLE_WATCHDOG_GFLOPS to less "
    "than its speed";

/// What may differ from one launch of a program to the next, besides the arguments.
struct LaunchSize {
  /// On each axis at least 1, and within the device's limit.
  std::array<std::int64_t, 3> groups{1, 1, 1};
  /// With the program's fixed bytes, at most `Driver::most_shared_bytes`.
  std::int64_t shared_bytes = 0;
  /// A cautious estimate of its time, or 0 if there is no watchdog.
  double seconds = 0;
};

struct Launch {
  Program* program = nullptr;
  LaunchSize size{};
  std::vector<Argument> arguments;
};

/// Launches that the API has taken in once. It is destroyed only after its replays have finished.
class Recording {
 public:
  virtual ~Recording() = default;
  /// Has the effect of launching them in turn, on any of the driver's queues. An earlier replay may
  /// still be running; the caller has ordered this one after it if the queues differ.
  virtual void replay(Queue& queue) = 0;
};

class Driver : public MemoryDevice {
 public:
  /// Multiprocessors, or a fair guess: how many groups it takes to occupy the device.
  virtual int compute_units() const = 0;
  /// Roughly what one more launch costs a short call, in the device's cycles.
  virtual double launch_cycles() const { return usual_launch_cycles; }
  static constexpr double usual_launch_cycles = 5000;
  /// If a watchdog may reset the device when one submission runs long: the float32 multiply-adds
  /// that the device can be expected to do in a second. Otherwise 0.
  virtual double watched_speed() const = 0;
  /// About how many 32-bit values a thread can hold before the compiler spills them to memory.
  virtual int thread_registers() const { return 256; }
  /// Whether the library's tests run on such a driver. Any other must pass the self-check.
  virtual bool is_tested() const = 0;
  /// The least that the API's specification lets a device offer.
  virtual DeviceLimits guaranteed_limits() const = 0;
  /// For one group, if the launch sizes it. Fixed arrays alone get only `limits.shared_bytes`.
  virtual std::int64_t most_shared_bytes() const { return info().limits.shared_bytes; }
  /// The longest that a group may be on each axis.
  virtual std::array<std::int64_t, 3> longest_group() const {
    const std::int64_t threads = info().limits.max_group_size;
    return {threads, threads, threads};
  }

  /// Whether its kernels have `byte_dot`.
  virtual bool has_byte_dot() const { return false; }
  virtual std::span<const MatrixCores> matrix_cores() const { return {}; }
  /// For a call whose operands are aligned to 16 bytes and have one float type, and whose epilogue
  /// does nothing. Null if no library takes it.
  virtual std::unique_ptr<LibraryRoutine> find_routine(const Call& /*call*/) { return nullptr; }

  /// The whole text for the API's compiler.
  virtual std::string translate(const KernelSource& source) const = 0;
  /// All else that a binary depends on: the device, and the compiler's version and options.
  /// Empty if the API does not tell.
  virtual std::string compiler_identity() const = 0;
  /// Builds `text`, or throws a CompileError with the compiler's log. `binary` receives what the
  /// disk cache should keep, if anything.
  virtual std::unique_ptr<Program> compile(const KernelSource& source, const std::string& text,
                                           std::string& binary) = 0;
  /// From a `binary` that `compile` gave; null if the driver no longer takes it.
  virtual std::unique_ptr<Program> load(const KernelSource& source, const std::string& binary) = 0;

  virtual void launch(Queue& queue, Program& program, const LaunchSize& size,
                      std::span<const Argument> arguments) = 0;
  /// Null if the API has nothing better than launching them one by one.
  virtual std::unique_ptr<Recording> record(std::span<const Launch> /*launches*/) {
    return nullptr;
  }
};

/// What one API offers on this machine.
struct Drivers {
  std::vector<std::unique_ptr<Driver>> usable;
  std::vector<UnusableDevice> unusable;
};

}  // namespace treadle::detail::gpu
