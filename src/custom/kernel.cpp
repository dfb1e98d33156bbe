// Making kernels, binding their arguments, and the part of a call that all devices share.
#include "custom/kernel.hpp"

#include "core/fail.hpp"
#include "gpu/codegen/tokens.hpp"
#include "graph/trace.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/history.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle {
namespace detail::custom {
namespace {

std::string identifier_for(std::string_view name) {
  constexpr std::size_t longest = 48;
  std::string identifier = "user_";
  for (const char c : name.substr(0, longest)) {
    if (gpu::is_word_character(c) && c != '_') {
      identifier += c;
    } else if (identifier.back() != '_') {
      identifier += '_';
    }
  }
  return identifier;
}

void check_native(const std::string& name, DeviceKind kind, const std::string& text) {
  if (kind == DeviceKind::cpu) {
    fail<ArgumentError>("{}: native source is for GPUs; the CPU takes a function as `cpu`", name);
  }
  if (text.empty() || text.find('\0') != std::string::npos) {
    fail<ArgumentError>("{}: the native source for {} must be text, and not empty", name, kind);
  }
  if (!gpu::is_word(name) || !std::all_of(name.begin(), name.end(), gpu::is_word_character)) {
    fail<ArgumentError>("{}: a kernel with native source must have its entry point's name", name);
  }
}

Kernel wrap_operation(const char* name, std::initializer_list<const char*> inputs,
                      std::function<void(const Operands&)> operation) {
  auto state = std::make_shared<KernelState>();
  state->name = name;
  for (const char* input : inputs) state->signature.push_back({input, Role::input});
  state->signature.push_back({"out", Role::output});
  state->set_arguments.resize(state->signature.size());
  state->operation = std::move(operation);
  return Kernel(std::move(state));
}

/// Gives `values` to all of the parameters that `takes` picks, or to those that have none yet.
template <class Takes>
void fill(const KernelState& kernel, Operands& arguments, const Operands& values, const char* what,
          Takes takes) {
  std::vector<std::size_t> all;
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!takes(kernel.signature[i].role)) continue;
    all.push_back(i);
    if (!arguments[i].defined()) open.push_back(i);
  }
  if (values.size() != all.size() && values.size() != open.size()) {
    std::string names;
    for (const std::size_t i : open)
      (names += names.empty() ? "" : ", ") += kernel.signature[i].name;
    fail<ArgumentError>("{}: needs {} {} ({}), got {}", kernel.name, open.size(), what, names,
                        values.size());
  }
  const std::vector<std::size_t>& places = values.size() == all.size() ? all : open;
  for (std::size_t i = 0; i < places.size(); ++i) arguments[places[i]] = values[i];
}

/// The first output's, else the first GPU's among the inputs, else the stream's.
Device device_for(const KernelState& kernel, const Operands& arguments,
                  const LaunchOptions& options) {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (kernel.signature[i].role == Role::output) return arguments[i].tensor().device();
    if (kernel.signature[i].role == Role::input) inputs.push_back(arguments[i].tensor());
  }
  if (inputs.empty() && options.launch && options.launch->stream) {
    return options.launch->stream->device();
  }
  return choose_device({}, inputs);
}

/// Runs the user's function in a compiled one. It gets copies, since it may keep what it gets and
/// the compiled function's memory has no tensors of its own.
class CpuTask final : public Task {
 public:
  CpuTask(const KernelState& state, Operands arguments)
      : signature_(state.signature),
        function_(state.options.cpu),
        arguments_(std::move(arguments)) {
    kernel = state.identifier;
    for (Operand& argument : arguments_) {
      if (!argument.is_scalar()) argument = {};
    }
  }

  void take(std::span<const Tensor> buffers) {
    reads.assign(buffers.begin(), buffers.end());
    for_each_buffer([&](std::size_t i, const Tensor& buffer) {
      if (signature_[i].role == Role::output) writes.push_back(buffer);
    });
  }

  int run(Queue& /*queue*/) override {
    Operands copies = arguments_;
    for_each_buffer([&](std::size_t i, const Tensor& buffer) { copies[i] = view(buffer).copy(); });
    function_(copies);
    for_each_buffer([&](std::size_t i, const Tensor& buffer) {
      if (signature_[i].role == Role::output) view(buffer).assign(copies[i]);
    });
    return 1;
  }

 private:
  static Tensor view(const Tensor& buffer) {
    const std::uintptr_t address = storage_of(buffer).memory().address + byte_offset(buffer);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): host memory is kept by its address
    return from_blob(reinterpret_cast<void*>(address), buffer.shape(), {.dtype = buffer.dtype()});
  }

  void for_each_buffer(const std::function<void(std::size_t, const Tensor&)>& visit) const {
    for (std::size_t i = 0, next = 0; i < signature_.size(); ++i) {
      if (signature_[i].role != Role::number) visit(i, reads[next++]);
    }
  }

  Signature signature_;
  std::function<void(const Operands&)> function_;
  Operands arguments_;
};

void run_on_cpu(const KernelState& kernel, Operands arguments, Device device) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_scalar()) continue;
    const Scalar number = arguments[i].scalar();
    const DType dtype = kernel.signature[i].type->dtype;
    if (is_float(dtype)) arguments[i] = dtype == float32 ? number.as<float>() : number.as<double>();
    if (is_integer(dtype) && number.dtype() == bool_) arguments[i] = number.as<std::int64_t>();
  }
  if (active_tracer() == nullptr) {
    begin_eager_call(kernel, arguments, device);
    return kernel.options.cpu(arguments);
  }
  record(kernel, arguments, [model = CpuTask(kernel, arguments)](std::span<const Tensor> buffers) {
    auto task = std::make_unique<CpuTask>(model);
    task->take(buffers);
    return task;
  });
}

/// A trace holds only while the kernel's set arguments stay the same.
class SetArguments final : public Effect {
 public:
  explicit SetArguments(const KernelState& kernel)
      : settings_(kernel.settings), seen_(*settings_) {}

  bool holds() const override { return *settings_ == seen_; }
  std::string_view variable() const override { return "a kernel's set arguments"; }
  void apply(const Tensor& /*result*/) const override {}

 private:
  std::shared_ptr<const std::atomic<std::uint64_t>> settings_;
  std::uint64_t seen_;
};

void check_can_run(const KernelState& kernel, Device device) {
  if (device.state().is_cpu()) {
    if (kernel.options.cpu) return;
    fail<DeviceError>("{}: to run on the CPU, a kernel needs a `cpu` function", kernel.name);
  }
  if (!kernel.source.has_body() && !kernel.options.native.contains(device.kind())) {
    fail<DeviceError>("{}: to run on {}, a kernel needs a body or native source for {}",
                      kernel.name, device, device.kind());
  }
}

}  // namespace

Operands bind(KernelState& kernel, const Operands& given, const Operands* outputs) {
  Operands arguments;
  {
    const std::scoped_lock lock(kernel.mutex);
    arguments = kernel.set_arguments;
    if (Tracer* tracer = active_tracer()) {
      tracer->effects.try_emplace(kernel.settings.get(), std::make_shared<SetArguments>(kernel));
    }
  }
  if (outputs == nullptr) {
    fill(kernel, arguments, given, "arguments", [](Role /*role*/) { return true; });
  } else {
    fill(kernel, arguments, given, "inputs", [](Role role) { return role != Role::output; });
    fill(kernel, arguments, *outputs, "outputs", [](Role role) { return role == Role::output; });
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    check_argument(kernel.name, kernel.signature[i], arguments[i]);
  }
  return arguments;
}

void run(KernelState& kernel, Operands arguments, const Launch& launch, Device device) {
  if (kernel.operation) return kernel.operation(arguments);
  check_can_run(kernel, device);
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_scalar() && arguments[i].tensor().requires_grad() && is_recording()) {
      fail<ArgumentError>(
          "{}: a kernel has no gradient, but {} needs one; detach it, or use no_grad", kernel.name,
          kernel.signature[i].name);
    }
    if (kernel.signature[i].role != Role::output) continue;
    outputs.push_back(arguments[i].tensor());
    if (outputs.back().device() == device) continue;
    fail<DeviceError>("{}: the buffers that are not const must all be on {}, got {} on {}",
                      kernel.name, device, kernel.signature[i].name, outputs.back().device());
  }
  if (std::find(launch.grid.begin(), launch.grid.end(), 0) != launch.grid.end()) return;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (kernel.signature[i].role != Role::input) continue;
    const Tensor input = moved_implicitly(kernel.name, arguments[i].tensor(), device);
    const auto overlaps = [&](const Tensor& output) { return may_overlap(input, output); };
    arguments[i] = std::any_of(outputs.begin(), outputs.end(), overlaps) ? input.copy() : input;
  }
  const auto is_buffer = [](const Operand& argument) { return !argument.is_scalar(); };
  if (std::cmp_greater(std::ranges::count_if(arguments, is_buffer), max_inputs) && is_tracing()) {
    turn_eager(fmt::format("gives the kernel {} over {} buffers", kernel.identifier, max_inputs));
  }
  if (device.state().is_cpu()) return run_on_cpu(kernel, std::move(arguments), device);
  run_on_gpu(kernel, std::move(arguments), launch, device);
}

void record(const KernelState& kernel, const Operands& arguments, MakeTask make_task) {
  std::vector<Tensor> buffers;
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (kernel.signature[i].role != Role::number) buffers.push_back(arguments[i].tensor());
    if (kernel.signature[i].role == Role::output) outputs.push_back(arguments[i].tensor());
  }
  for (const Tensor& output : outputs) storage_of(output).count_write();
  static_cast<Trace&>(*active_tracer())
      .record_kernel(kernel.identifier, buffers, outputs, std::move(make_task));
}

void begin_eager_call(const KernelState& kernel, const Operands& arguments, Device device) {
  const std::shared_ptr<Queue>& queue = device.state().current_queue();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Role role = kernel.signature[i].role;
    if (role != Role::number) prepare_to_read(arguments[i].tensor());
    if (role == Role::input) storage_of(arguments[i].tensor()).prepare_read(queue);
    if (role == Role::output) storage_of(arguments[i].tensor()).prepare_write(queue);
  }
  device.state().launches.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace detail::custom

using namespace detail;
using namespace detail::custom;

Kernel::Kernel(std::string name, const std::string& params, const std::string& body,
               KernelOptions options)
    : state_(std::make_shared<KernelState>()) {
  if (name.empty() || name.find('\0') != std::string::npos) {
    fail<ArgumentError>("Kernel: the name must be text, and not empty");
  }
  for (const auto& [kind, text] : options.native) check_native(name, kind, text);
  state_->identifier = identifier_for(name);
  state_->signature = parse_signature(name, params);
  state_->source = PortableSource(name, state_->signature, {options.helpers, options.shared, body});
  if (!state_->source.has_body() && options.native.empty() && !options.cpu) {
    fail<ArgumentError>("{}: a kernel needs a body, native source or a `cpu` function", name);
  }
  state_->set_arguments.resize(state_->signature.size());
  state_->options = std::move(options);
  state_->name = std::move(name);
}

Kernel Kernel::add() {
  return wrap_operation("add", {"a", "b"}, [](const Operands& operands) {
    treadle::add(operands[0], operands[1], {.out = operands[2].tensor()});
  });
}

Kernel Kernel::matmul() {
  return wrap_operation("matmul", {"a", "b"}, [](const Operands& operands) {
    treadle::matmul(operands[0].tensor(), operands[1].tensor(), {.out = operands[2].tensor()});
  });
}

Kernel Kernel::convolution(const ConvOptions& options, bool bias) {
  if (options.out.defined()) fail<ArgumentError>("convolution: out goes in each call");
  const auto convolve = [options, bias](const Operands& operands) {
    const Tensor& x = operands[0].tensor();
    const Tensor& weight = operands[1].tensor();
    const Tensor offsets = bias ? operands[2].tensor() : Tensor();
    ConvOptions with_out = options;
    with_out.out = operands.back().tensor();
    switch (weight.ndim()) {
      case 3: return conv1d(x, weight, offsets, with_out);
      case 4: return conv2d(x, weight, offsets, with_out);
      case 5: return conv3d(x, weight, offsets, with_out);
      default:
        fail<ShapeError>("convolution: the weight must have 3 to 5 axes, got {}", weight.shape());
    }
  };
  return bias ? wrap_operation("convolution", {"x", "weight", "bias"}, convolve)
              : wrap_operation("convolution", {"x", "weight"}, convolve);
}

const std::string& Kernel::name() const { return state_->name; }

void Kernel::set_argument(std::int64_t index, const Operand& value) const {
  if (index < 0 || index >= std::ssize(state_->signature)) {
    fail<ArgumentError>("{}: there are {} parameters, got the index {}", name(),
                        state_->signature.size(), index);
  }
  if (value.defined()) check_argument(name(), state_->signature[index], value);
  turn_eager("sets an argument of a kernel");
  // The old value goes after the lock does, since dropping borrowed memory runs the user's code.
  Operand swapped = value;
  const std::scoped_lock lock(state_->mutex);
  std::swap(state_->set_arguments[index], swapped);
  ++*state_->settings;
}

void Kernel::operator()(const std::vector<Operand>& arguments, const LaunchOptions& options) const {
  Operands bound = custom::bind(*state_, arguments);
  const Device device = device_for(*state_, bound, options);
  const Launch launch = choose_launch(*this, options, device);
  std::optional<StreamScope> scope;
  if (launch.stream) scope.emplace(*launch.stream);
  run(*state_, std::move(bound), launch, device);
}

}  // namespace treadle
