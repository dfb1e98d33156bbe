// Kernels of your own. See docs/guide/kernels.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "treadle/creation.hpp"
#include "treadle/network.hpp"
#include "treadle/stream.hpp"

namespace treadle {

namespace detail {
struct KernelState;
}

/// How many threads run a kernel. `grid` and `block` have one to three axes, the fastest first.
struct Launch {
  /// Groups on each axis. If one is 0, nothing runs.
  Dims grid{1, 1, 1};
  /// The threads of each group.
  Dims block{256, 1, 1};
  /// The size of the shared array that is declared with `[]`.
  std::int64_t shared_bytes = 0;
  /// By default the current one.
  std::optional<Stream> stream{};

  /// At least one thread for each position in `size`, in groups that suit the device.
  TREADLE_API static Launch suggest(const Dims& size, Device device);
};

struct KernelOptions {
  /// Arrays that a group shares: "float tile[16][16]; float rest[];".
  std::string shared{};
  /// Macros and functions.
  std::string helpers{};
  /// A whole program in an API's own language, which that API runs in place of the body.
  std::map<DeviceKind, std::string> native{};
  /// Replaces `Launch::suggest`.
  std::function<Launch(const Dims& size, Device device)> plan{};
  /// Does the whole call's work on the CPU, which otherwise refuses the kernel.
  std::function<void(const std::vector<Operand>& arguments)> cpu{};
};

/// A call takes one of the two.
struct LaunchOptions {
  std::optional<Dims> size{};
  std::optional<Launch> launch{};
};

/// A cheap shared handle to one kernel, which is compiled for a device when it first runs there.
class TREADLE_API Kernel {
 public:
  /// `params` is a list such as "const float* x, float* y, uint n". Only a buffer that is not const
  /// can be written. `body` may be empty if the options give another way to run.
  Kernel(std::string name, const std::string& params, const std::string& body,
         KernelOptions options = {});

  // Operations as kernels. They take any views and types, and need no size or launch.
  /// Takes a, b and out.
  static Kernel add();
  /// Takes a, b and out.
  static Kernel matmul();
  /// Takes x, weight, a bias if it has one, and out. It has as many axes as the weight says.
  static Kernel convolution(const ConvOptions& options = {}, bool bias = false);

  const std::string& name() const;

  /// Keeps a value for later calls through any copy of this handle. `std::nullopt` drops it.
  void set_argument(std::int64_t index, const Operand& value) const;

  /// What a call with this `size` launches.
  Launch suggest(const Dims& size, Device device) const;

  /// Takes an argument for each parameter, or only for each that is not set. It runs on the device
  /// of the buffers that it writes, as if the const ones had been read first.
  void operator()(const std::vector<Operand>& arguments, const LaunchOptions& options = {}) const;

  // For the library's own use.
  explicit Kernel(std::shared_ptr<detail::KernelState> state) : state_(std::move(state)) {}
  detail::KernelState& state() const { return *state_; }

 private:
  std::shared_ptr<detail::KernelState> state_;
};

/// Runs kernels on one device, on data that may be on the host.
class TREADLE_API Executor {
 public:
  /// A tensor, a number, or a vector, array or span that lasts until `run` returns.
  class Argument : public Operand {
   public:
    using Operand::Operand;
    Argument(Operand operand) : Operand(std::move(operand)) {}

    template <std::ranges::contiguous_range Range>
    requires detail::Element<std::ranges::range_value_t<Range>> Argument(Range&& data)
        : Operand(view(data)) {}

    template <std::ranges::contiguous_range Range>
    requires detail::Element<std::ranges::range_value_t<Range>> Argument(Range&& data,
                                                                         const Shape& shape)
        : Operand(view(data).reshape(shape)) {}

   private:
    template <class Range>
    static Tensor view(Range& data) {
      using Value = std::ranges::range_value_t<Range>;
      auto* first = std::ranges::data(data);
      return from_blob(const_cast<Value*>(first), std::ranges::ssize(data),
                       {.dtype = detail::dtype_of<Value>(),
                        .read_only = std::is_const_v<std::remove_pointer_t<decltype(first)>>});
    }
  };

  explicit Executor(Device device) : device_(device) {}

  Device device() const { return device_; }

  /// `inputs` go to the const buffers and the numbers in turn, and `outputs` to the other buffers.
  /// Host data is uploaded, and host outputs are read back before it returns. With no size or
  /// launch, the size is the first output's count of elements.
  void run(const Kernel& kernel, const std::vector<Argument>& inputs,
           const std::vector<Argument>& outputs, const LaunchOptions& options = {}) const;

 private:
  Device device_;
};

}  // namespace treadle
