// Takes host data to a kernel, and its results back.
#include "core/fail.hpp"
#include "custom/kernel.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/memory/transfer.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle {

using namespace detail;
using namespace detail::custom;

namespace {

struct Staged {
  Tensor on_host;
  Tensor on_device;
  bool is_output = false;
};

/// Each span is a storage of its own, so only the address tells that two are the same. Two
/// arguments of a trace may differ in a later call.
bool is_same_data(const Tensor& a, const Tensor& b) {
  const auto address = [](const Tensor& x) {
    return storage_of(x).memory().address + byte_offset(x);
  };
  return may_overlap(a, b) && address(a) == address(b) && a.dtype() == b.dtype() &&
         a.shape() == b.shape() && a.strides() == b.strides() &&
         (a.impl().stand_in == b.impl().stand_in || !is_tracing());
}

void read_back(const Staged& staged) {
  const Tensor& host = staged.on_host;
  const bool has_history = host.requires_grad() || staged.on_device.requires_grad();
  if (active_tracer() != nullptr || has_history || host.strides() != staged.on_device.strides()) {
    host.assign(staged.on_device.to(host.device()));
    return;
  }
  storage_of(host).prepare_write(host.device().state().current_queue());
  download(staged.on_device, address_of(host));
}

Dims default_size(const KernelState& kernel, const Operands& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = kernel.signature[i];
    if (parameter.role != Role::output) continue;
    const Tensor& output = arguments[i].tensor();
    return output.size() * item_bytes(output.dtype()) / parameter.type->bytes;
  }
  fail<ArgumentError>("{}: a call with no outputs needs a size or a launch", kernel.name);
}

}  // namespace

void Executor::run(const Kernel& kernel, const std::vector<Argument>& inputs,
                   const std::vector<Argument>& outputs, const LaunchOptions& options) const {
  KernelState& state = kernel.state();
  const Operands results(outputs.begin(), outputs.end());
  Operands arguments = custom::bind(state, {inputs.begin(), inputs.end()}, &results);
  const bool is_sized = options.size || options.launch || state.operation;
  const Launch launch = choose_launch(
      kernel, is_sized ? options : LaunchOptions{.size = default_size(state, arguments)}, device_);
  std::optional<StreamScope> scope;
  if (launch.stream) scope.emplace(*launch.stream);

  std::vector<Staged> staged;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Tensor given = arguments[i].tensor();
    if (!given.defined()) continue;
    const Parameter& parameter = state.signature[i];
    const bool is_output = parameter.role == Role::output;
    const bool is_on_host = given.device().state().is_cpu();
    if (is_on_host && storage_of(given).is_borrowed()) turn_eager("gives host data to an Executor");
    if (given.device() == device_) continue;
    if (!is_on_host) {
      if (!is_output) continue;  // the call copies it, and counts that
      fail<DeviceError>("{}: an output must be on {} or the host, got {} on {}", state.name,
                        device_, parameter.name, given.device());
    }
    // An operation writes all of its output, and a user's kernel may read it or leave some alone.
    const bool is_overwritten = is_output && state.operation;
    auto twin = std::find_if(staged.begin(), staged.end(), [&](const Staged& earlier) {
      return earlier.is_output == is_output && is_same_data(earlier.on_host, given);
    });
    if (twin == staged.end()) {
      const Tensor copy = is_overwritten ? allocate(given.shape(), given.dtype(), device_)
                                         : copy_to(given, device_);
      twin = staged.insert(staged.end(), {given, copy, is_output});
    }
    arguments[i] = twin->on_device;
  }
  custom::run(state, std::move(arguments), launch, device_);
  for (const Staged& each : staged) {
    if (each.is_output) read_back(each);
  }
}

}  // namespace treadle
