// Suggesting launches, refusing those that cannot work, and running the others on a GPU.
#include <bit>

#include "core/fail.hpp"
#include "custom/kernel.hpp"
#include "gpu/backend.hpp"
#include "gpu/runtime/kernel_cache.hpp"
#include "gpu/runtime/tasks.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle {
namespace detail::custom {
namespace {

using Triple = std::array<std::int64_t, 3>;

constexpr std::int64_t usual_group_size = 256;
/// A position is a `uint`.
constexpr std::int64_t most_threads_on_axis = std::int64_t{1} << 32;

Dims with_three_axes(std::string_view op, const char* what, Dims dims, std::int64_t least) {
  const auto fits = [&](std::int64_t n) { return n >= least && n < most_threads_on_axis; };
  if (dims.empty() || dims.size() > 3 || !std::all_of(dims.begin(), dims.end(), fits)) {
    fail<ShapeError>("{}: the {} must have 1 to 3 axes, each at least {} and below 2^32, got {}",
                     op, what, least, dims);
  }
  dims.resize(3, 1);
  return dims;
}

gpu::Driver& driver_of(Device device) { return gpu::parts_of(device.state().backend()).driver; }

Launch suggested(std::string_view op, const Dims& given_size, Device device) {
  const Dims size = with_three_axes(op, "size", given_size, 0);
  std::int64_t threads = usual_group_size;
  Triple longest{threads, threads, threads};
  if (!device.state().is_cpu()) {
    threads = std::min(threads, device.limits().max_group_size);
    longest = driver_of(device).longest_group();
  }
  // The group does not shrink with the size, since each shape of group costs a compile. A row of 32
  // threads reads whole cache lines.
  const Triple wanted = given_size.size() == 1   ? Triple{threads, 1, 1}
                        : given_size.size() == 2 ? Triple{32, 8, 1}
                                                 : Triple{32, 4, 2};
  Launch launch;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const auto length =
        static_cast<std::uint64_t>(std::min({wanted[axis], longest[axis], threads}));
    launch.block[axis] = static_cast<std::int64_t>(std::bit_floor(length));
    launch.grid[axis] = ceil_div(size[axis], launch.block[axis]);
    threads /= launch.block[axis];
  }
  return launch;
}

const std::string* native_source(const KernelState& kernel, Device device) {
  const auto found = kernel.options.native.find(device.kind());
  return found == kernel.options.native.end() ? nullptr : &found->second;
}

bool is_folded(const KernelState& kernel, const Dims& grid, Device device) {
  const Triple& most = device.limits().max_group_count;
  return grid[0] > most[0] && ceil_div(grid[0], most[0]) <= most[1] && grid[1] == 1 &&
         grid[2] == 1 && native_source(kernel, device) == nullptr;
}

void check_shared_bytes(const KernelState& kernel, const Launch& launch, std::int64_t fixed_bytes,
                        Device device) {
  // The device's limits may have been lowered to its API's least.
  const gpu::Driver& driver = driver_of(device);
  const std::int64_t most_fixed = device.limits().shared_bytes;
  const std::int64_t most =
      driver.most_shared_bytes() - driver.info().limits.shared_bytes + most_fixed;
  if (fixed_bytes > most_fixed) {
    fail<CompileError>("{}: on {}, shared arrays of fixed size can have at most {} bytes, got {}",
                       kernel.name, device, most_fixed, fixed_bytes);
  }
  if (launch.shared_bytes > most - fixed_bytes) {
    fail<ArgumentError>("{}: on {}, shared_bytes can be at most {}, got {}", kernel.name, device,
                        most - fixed_bytes, launch.shared_bytes);
  }
}

void check_fits_gpu(const KernelState& kernel, const Launch& launch, Device device) {
  const DeviceLimits& limits = device.limits();
  const Triple longest = driver_of(device).longest_group();
  const Triple& most = limits.max_group_count;
  const bool folds = is_folded(kernel, launch.grid, device);
  std::int64_t threads = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    threads *= launch.block[axis];
    if (launch.block[axis] > longest[axis] || threads > limits.max_group_size) {
      fail<ShapeError>("{}: on {}, a block must have at most {} threads and fit in {}, got {}",
                       kernel.name, device, limits.max_group_size,
                       Dims{longest[0], longest[1], longest[2]}, launch.block);
    }
    if ((launch.grid[axis] > most[axis] && !folds) ||
        launch.grid[axis] * launch.block[axis] > most_threads_on_axis) {
      fail<ShapeError>(
          "{}: on {}, a grid must fit in {} and have at most 2^32 threads on an axis, got {} "
          "blocks of {}",
          kernel.name, device, Dims{most[0], most[1], most[2]}, launch.grid, launch.block);
    }
  }
  check_shared_bytes(kernel, launch, 0, device);
  if (native_source(kernel, device) != nullptr) return;
  const int item = kernel.source.launch_shared_item();
  if (item == 0 && launch.shared_bytes > 0) {
    fail<ArgumentError>("{}: shared_bytes needs a shared array that is declared with [], got {}",
                        kernel.name, launch.shared_bytes);
  }
  if (launch.shared_bytes < item) {
    fail<ArgumentError>("{}: shared_bytes must hold an element of {} bytes, got {}", kernel.name,
                        item, launch.shared_bytes);
  }
}

gpu::Parameter::Kind kind_for(Role role) {
  using Kind = gpu::Parameter::Kind;
  return role == Role::number ? Kind::scalar : role == Role::input ? Kind::input : Kind::output;
}

gpu::Program& build(const KernelState& kernel, const Variant& variant, Device device) {
  const std::string* native = native_source(kernel, device);
  if (kernel.source.uses_double() && native == nullptr && !device.supports(float64)) {
    fail<DTypeError>("{}: {} does not support float64", kernel.name, device);
  }
  gpu::KernelSource source{.name = native != nullptr ? kernel.name : kernel.identifier,
                           .group = variant.group,
                           .buffers_may_overlap = variant.buffers_overlap,
                           .native = native != nullptr ? *native : ""};
  std::string key = fmt::format("user {} {} {} {} {}", source.name, variant.group[0],
                                variant.group[1], variant.group[2], variant.buffers_overlap);
  for (const Parameter& parameter : kernel.signature) {
    source.parameters.push_back(
        {kind_for(parameter.role), parameter.type->stored, parameter.type->bytes, parameter.name});
    key += fmt::format(",{} {} {}", static_cast<int>(parameter.role), parameter.type->name,
                       parameter.name);
  }
  if (native == nullptr) kernel.source.complete(source, variant);
  for (const std::string* text : {&source.helpers, &source.shared, &source.body, &source.native}) {
    (key += '\0') += *text;
  }
  try {
    return gpu::parts_of(device.state().backend()).cache.get(key, [&] { return source; });
  } catch (const CompileError& error) {
    fail<CompileError>("{}: cannot be compiled for {}:\n{}", kernel.name, device,
                       native != nullptr ? error.what() : kernel.source.explain(error.what()));
  }
}

gpu::Program& program_for(KernelState& kernel, const Variant& variant, Device device) {
  std::unique_lock lock(kernel.mutex);
  for (const Built& built : kernel.built) {
    if (built.device == device && built.variant == variant) return *built.program;
  }
  lock.unlock();
  gpu::Program& program = build(kernel, variant, device);
  if (const int threads = variant.group[0] * variant.group[1] * variant.group[2];
      threads > program.most_threads) {
    fail<CompileError>("{}: on {}, this kernel can have at most {} threads in a block, got {}",
                       kernel.name, device, program.most_threads, threads);
  }
  lock.lock();
  kernel.built.push_back({device, variant, &program});
  return program;
}

bool outputs_overlap(const KernelState& kernel, const Operands& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (std::size_t j = 0; j < i && kernel.signature[i].role == Role::output; ++j) {
      if (kernel.signature[j].role == Role::output &&
          may_overlap(arguments[i].tensor(), arguments[j].tensor())) {
        return true;
      }
    }
  }
  return false;
}

/// Whether the kernel cannot reach the buffer where it lies, and so gets a copy.
bool needs_copy(const KernelState& kernel, const Parameter& parameter, const Tensor& buffer) {
  if (buffer.size() == 0) return false;
  const Storage& storage = storage_of(buffer);
  const DeviceKind api = buffer.device().kind();
  // These APIs pass a native kernel whole allocations. A traced tensor's place is not known yet.
  if ((api == DeviceKind::opencl || api == DeviceKind::metal) &&
      kernel.options.native.contains(api)) {
    return storage.is_symbolic() || is_stand_in(buffer) || byte_offset(buffer) != 0;
  }
  return (storage.memory().address + byte_offset(buffer)) % parameter.type->bytes != 0;
}

gpu::Launch pack(const KernelState& kernel, const Operands& arguments, const Launch& launch,
                 gpu::Program& program) {
  gpu::Launch packed{
      &program, {{launch.grid[0], launch.grid[1], launch.grid[2]}, launch.shared_bytes}, {}};
  packed.arguments.reserve(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& buffer = arguments[i].tensor();
    if (!buffer.defined()) {
      packed.arguments.push_back(
          {.value = bits_of(*kernel.signature[i].type, arguments[i].scalar())});
      continue;
    }
    packed.arguments.push_back({storage_of(buffer).memory(),
                                static_cast<std::uint64_t>(byte_offset(buffer)),
                                {0, buffer.size() * item_bytes(buffer.dtype())}});
  }
  return packed;
}

void fold(gpu::Launch& packed, Device device) {
  const std::int64_t groups = packed.size.groups[0];
  const std::int64_t rows = ceil_div(groups, device.limits().max_group_count[0]);
  packed.size.groups = {ceil_div(groups, rows), rows, 1};
  packed.arguments.push_back({.value = static_cast<std::uint64_t>(groups)});
}

void record_launch(const KernelState& kernel, const Operands& arguments, const gpu::Launch& packed,
                   Device device) {
  std::vector<gpu::BufferUse> uses;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_scalar()) uses.push_back({i, {}, kind_for(kernel.signature[i].role)});
  }
  record(kernel, arguments,
         [uses, packed, device, name = kernel.identifier](std::span<const Tensor> buffers) mutable {
           for (std::size_t i = 0; i < uses.size(); ++i) uses[i].tensor = buffers[i];
           const gpu::BackendParts parts = gpu::parts_of(device.state().backend());
           auto task = gpu::make_launch_task(parts.driver, name, packed, uses);
           task->reads.assign(buffers.begin(), buffers.end());  // it may read its outputs too
           return task;
         });
}

}  // namespace

Launch choose_launch(const Kernel& kernel, const LaunchOptions& options, Device device) {
  const KernelState& state = kernel.state();
  if (options.size && options.launch) {
    fail<ArgumentError>("{}: a call takes a size or a launch, got both", state.name);
  }
  if (!options.size && !options.launch && !state.operation) {
    fail<ArgumentError>("{}: a call needs a size or a launch, got neither", state.name);
  }
  Launch launch =
      options.size ? kernel.suggest(*options.size, device) : options.launch.value_or(Launch{});
  if (launch.stream && launch.stream->device() != device) {
    fail<DeviceError>("{}: the stream must be on {}, where the call runs, got one on {}",
                      state.name, device, launch.stream->device());
  }
  launch.grid = with_three_axes(state.name, "grid", launch.grid, 0);
  launch.block = with_three_axes(state.name, "block", launch.block, 1);
  if (launch.shared_bytes < 0) {
    fail<ArgumentError>("{}: shared_bytes cannot be negative, got {}", state.name,
                        launch.shared_bytes);
  }
  if (!device.state().is_cpu() && !state.operation) check_fits_gpu(state, launch, device);
  return launch;
}

void run_on_gpu(KernelState& kernel, Operands arguments, const Launch& launch, Device device) {
  device.state().check_usable();
  Variant variant{{}, outputs_overlap(kernel, arguments), is_folded(kernel, launch.grid, device)};
  std::copy(launch.block.begin(), launch.block.end(), variant.group.begin());
  gpu::Program& program = program_for(kernel, variant, device);
  check_shared_bytes(kernel, launch, program.fixed_shared_bytes, device);

  std::vector<std::pair<Tensor, Tensor>> to_copy_back;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = kernel.signature[i];
    const Tensor buffer = arguments[i].tensor();
    if (!buffer.defined() || !needs_copy(kernel, parameter, buffer)) continue;
    if (parameter.role == Role::output && variant.buffers_overlap) {
      fail<ArgumentError>("{}: {} has to be copied to be reached on {}, so outputs cannot overlap",
                          kernel.name, parameter.name, device);
    }
    arguments[i] = buffer.copy();
    if (parameter.role == Role::output) to_copy_back.emplace_back(buffer, arguments[i].tensor());
  }

  gpu::Launch packed = pack(kernel, arguments, launch, program);
  if (variant.is_folded) fold(packed, device);
  if (active_tracer() != nullptr) {
    record_launch(kernel, arguments, packed, device);
  } else {
    begin_eager_call(kernel, arguments, device);
    driver_of(device).launch(*device.state().current_queue(), program, packed.size,
                             packed.arguments);
  }
  for (const auto& [buffer, copy] : to_copy_back) buffer.assign(copy);
}

}  // namespace detail::custom

Launch Launch::suggest(const Dims& size, Device device) {
  return detail::custom::suggested("suggest", size, device);
}

Launch Kernel::suggest(const Dims& size, Device device) const {
  Launch launch = detail::custom::suggested(name(), size, device);
  if (state_->options.plan) return state_->options.plan(size, device);
  launch.shared_bytes = state_->source.launch_shared_item() * detail::element_count(launch.block);
  return launch;
}

}  // namespace treadle
