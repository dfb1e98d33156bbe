#include "drivers/metal/program.hpp"

#include "core/fail.hpp"
#include "core/shapes.hpp"
#include "drivers/metal/translate.hpp"

namespace treadle::detail::metal {
namespace {

constexpr Unsigned language_version_3_0 = 3 << 16;
constexpr Unsigned math_mode_safe = 0;
constexpr Unsigned math_functions_precise = 1;
constexpr Unsigned pipeline_option_none = 0;

constexpr std::size_t buffer_slots = 31;
/// `setBytes` takes less than 4 KiB.
constexpr std::size_t most_words = 4096 / sizeof(Unsigned) - 1;
constexpr std::int64_t shared_bytes_unit = 16;

template <class Number>
Size size_of(const std::array<Number, 3>& axes) {
  return {static_cast<Unsigned>(axes[0]), static_cast<Unsigned>(axes[1]),
          static_cast<Unsigned>(axes[2])};
}

/// Metal's default assumes that nothing is NaN or infinite, and has loose functions.
Owned compile_options() {
  Owned options = make_object("MTLCompileOptions");
  send<"setLanguageVersion:">(options.get(), language_version_3_0);
  // macOS 15 splits the one setting in two.
  if (send<"respondsToSelector:", bool>(options.get(), runtime().find_selector("setMathMode:"))) {
    send<"setMathMode:">(options.get(), math_mode_safe);
    send<"setMathFloatingPointFunctions:">(options.get(), math_functions_precise);
  } else {
    send<"setFastMathEnabled:">(options.get(), false);
  }
  return options;
}

Owned compile_function(Id device, const std::string& name, const std::string& text) {
  Id string = make_string(text);
  if (string == nullptr) fail<CompileError>("metal: the source of {} must be UTF-8", name);
  Id error = nullptr;
  const Owned library(send<"newLibraryWithSource:options:error:", Id>(
      device, string, compile_options().get(), &error));
  if (!library) fail<CompileError>("metal: kernel {} failed to build:\n{}", name, reason_of(error));
  Owned function(send<"newFunctionWithName:", Id>(library.get(), make_string(name)));
  if (!function) fail<CompileError>("metal: the source must have a kernel named {}", name);
  return function;
}

}  // namespace

Pipeline::Pipeline(Id device, const gpu::KernelSource& source, const std::string& text)
    : group_(size_of(source.group)),
      is_native_(!source.native.empty()),
      takes_shared_bytes_(source.may_take_shared_bytes()) {
  for (const gpu::Parameter& parameter : source.parameters) {
    is_buffer_.push_back(parameter.kind != gpu::Parameter::Kind::scalar);
  }
  const auto check_count = [&](const char* what, std::size_t count, std::size_t most) {
    if (count <= most) return;
    fail<CompileError>("metal: kernel {} can have at most {} {}, got {}", source.name, most, what,
                       count);
  };
  check_count("parameters", is_buffer_.size(), is_native_ ? buffer_slots : most_words);
  if (!is_native_) {
    check_count("buffers", std::count(is_buffer_.begin(), is_buffer_.end(), true),
                buffer_slots - 1);
  }

  const AutoreleasePool pool;
  const Owned function = compile_function(device, entry_point(source), text);
  const Owned descriptor = make_object("MTLComputePipelineDescriptor");
  send<"setComputeFunction:">(descriptor.get(), function.get());
  // Otherwise the compiler may use so many registers that the group no longer fits.
  const auto threads = static_cast<Unsigned>(source.group_size());
  send<"setMaxTotalThreadsPerThreadgroup:">(descriptor.get(), threads);
  Id* const no_reflection = nullptr;
  Id error = nullptr;
  state_.reset(send<"newComputePipelineStateWithDescriptor:options:reflection:error:", Id>(
      device, descriptor.get(), pipeline_option_none, no_reflection, &error));
  if (!state_) {
    fail<CompileError>(
        "metal: kernel {} has no pipeline; its threads or shared memory may not fit: {}",
        source.name, reason_of(error));
  }
  check_count("threads in a group", threads,
              send<"maxTotalThreadsPerThreadgroup", Unsigned>(state_.get()));
  fixed_shared_bytes =
      static_cast<std::int64_t>(send<"staticThreadgroupMemoryLength", Unsigned>(state_.get()));
}

void Pipeline::encode(Id encoder, const gpu::LaunchSize& size,
                      std::span<const gpu::Argument> arguments, Id placeholder) const {
  send<"setComputePipelineState:">(encoder, state_.get());
  Unsigned slot = 0;
  const auto set_words = [&](const Unsigned* words, Unsigned count) {
    send<"setBytes:length:atIndex:">(encoder, words, Unsigned{count * sizeof *words}, slot++);
  };
  std::array<Unsigned, most_words> words;
  words[0] = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    words[i] = arguments[i].value;
    if (is_buffer_[i]) {
      Id buffer = static_cast<Id>(arguments[i].memory.handle);
      send<"setBuffer:offset:atIndex:">(encoder, buffer != nullptr ? buffer : placeholder,
                                        Unsigned{0}, slot++);
    } else if (is_native_) {
      set_words(&words[i], 1);
    }
  }
  if (!is_native_) set_words(words.data(), std::max<Unsigned>(arguments.size(), 1));
  if (takes_shared_bytes_) {
    const auto bytes = static_cast<Unsigned>(round_up(size.shared_bytes, shared_bytes_unit));
    send<"setThreadgroupMemoryLength:atIndex:">(encoder, bytes, Unsigned{0});
  }
  send<"dispatchThreadgroups:threadsPerThreadgroup:">(encoder, size_of(size.groups), group_);
  // Left in place, it would count against the next kernel's shared memory.
  if (takes_shared_bytes_) {
    send<"setThreadgroupMemoryLength:atIndex:">(encoder, Unsigned{0}, Unsigned{0});
  }
}

}  // namespace treadle::detail::metal
