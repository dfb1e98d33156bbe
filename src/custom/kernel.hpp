// What stands behind a Kernel.
#pragma once

#include "custom/dialect.hpp"
#include "graph/graph.hpp"
#include "platform/fork_safe_mutex.hpp"
#include "treadle/kernel.hpp"

namespace treadle::detail {
namespace custom {

using Operands = std::vector<Operand>;

struct Built {
  Device device;
  Variant variant;
  gpu::Program* program;
};

}  // namespace custom

struct KernelState {
  std::string name;
  /// The name with only letters, digits and underscores, for source, files and reports.
  std::string identifier;
  custom::Signature signature;
  custom::PortableSource source;
  KernelOptions options;
  /// Set if it is one of the library's operations.
  std::function<void(const custom::Operands&)> operation;

  /// Guards what follows.
  ForkSafeMutex mutex;
  /// One for each parameter; undefined where none is set.
  custom::Operands set_arguments;
  std::vector<custom::Built> built;
  /// How often an argument has been set.
  std::shared_ptr<std::atomic<std::uint64_t>> settings =
      std::make_shared<std::atomic<std::uint64_t>>();
};

namespace custom {

/// An argument for each parameter, checked. If there are `outputs`, then `given` is for the other
/// parameters.
Operands bind(KernelState& kernel, const Operands& given, const Operands* outputs = nullptr);

/// The launch that `options` ask for, with three axes. It suits the device in all that can be known
/// without the kernel's program.
Launch choose_launch(const Kernel& kernel, const LaunchOptions& options, Device device);

/// With bound arguments, on the current stream.
void run(KernelState& kernel, Operands arguments, const Launch& launch, Device device);

/// The part of `run` that is a GPU's. All the buffers are there, and no output overlaps an input.
void run_on_gpu(KernelState& kernel, Operands arguments, const Launch& launch, Device device);

/// Adds the call to the function that this thread is tracing. `make_task` gets the buffers in turn.
void record(const KernelState& kernel, const Operands& arguments, MakeTask make_task);

/// Orders the call among the buffers' other uses, and counts it and its writes.
void begin_eager_call(const KernelState& kernel, const Operands& arguments, Device device);

}  // namespace custom
}  // namespace treadle::detail
