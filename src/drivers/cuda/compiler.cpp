#include "drivers/cuda/compiler.hpp"

#include <algorithm>
#include <memory>

#include "core/fail.hpp"
#include "cuda_prelude.hpp"
#include "drivers/cuda/libraries/libraries.hpp"
#include "platform/files.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cuda {
namespace {

std::string nvrtc_file(int major) {
  if (major == 11) return on_windows ? "nvrtc64_112_0.dll" : "libnvrtc.so.11.2";
  return on_windows ? fmt::format("nvrtc64_{}0_0.dll", major)
                    : fmt::format("libnvrtc.so.{}", major);
}

SharedLibrary open_nvrtc(int driver_major) {
  std::vector<std::string> names;
  if (const auto chosen = setting("TREADLE_NVRTC")) {
    names.push_back(*chosen);
  } else {
    // A driver runs the code of its own major version and of older ones.
    for (int major = std::max(driver_major, 11); major >= 11; --major) {
      names.push_back(nvrtc_file(major));
    }
    names = toolkit_paths(names);
  }
  try {
    return SharedLibrary(names);
  } catch (const DeviceError& error) {
    fail<DeviceError>(
        "NVRTC, the CUDA kernel compiler, is missing ({}); install the CUDA toolkit or "
        "the Python package's cuda extra, or name the file in TREADLE_NVRTC",
        error.what());
  }
}

/// NVRTC opens a second library by name alone, and not every release looks in its own folder. It
/// takes one that is loaded already.
void load_builtins(int major, int minor) {
  const std::string file = on_windows ? fmt::format("nvrtc-builtins64_{}{}.dll", major, minor)
                                      : fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  std::vector<std::string> names = toolkit_paths({file});
  if (const auto chosen = setting("TREADLE_NVRTC")) {
    names.insert(names.begin(), path_of(*chosen).replace_filename(file).string());
  }
  try {
    const SharedLibrary builtins(names);
  } catch (const DeviceError&) {
    return;  // NVRTC may still find it, and reports it if not
  }
}

/// The driver would read arguments by the entry point's own list, whatever was declared.
std::string check_of_parameters(const gpu::KernelSource& source) {
  std::string sizes;
  for (const gpu::Parameter& parameter : source.parameters) {
    sizes +=
        fmt::format(", {}", parameter.kind == gpu::Parameter::Kind::scalar ? parameter.bytes : 0);
  }
  return fmt::format(R"(

#line 1 "params"
namespace treadle_check {{
template <int...> struct List {{}};
template <class T> struct Size {{ enum {{ value = sizeof(T) }}; }};
template <class T> struct Size<T*> {{ enum {{ value = 0 }}; }};
template <class T> struct Size<T* __restrict__> {{ enum {{ value = 0 }}; }};
template <class F, class L> struct Fits {{ enum {{ value = false }}; }};
template <class... T> struct Fits<void(T...), List<0, Size<T>::value...>> {{ enum {{ value = true }}; }};
static_assert(Fits<decltype(::{}), List<0{}>>::value, "its parameters must be those declared");
}}
)",
                     source.name, sizes);
}

}  // namespace

/// The few NVRTC calls that are needed, declared here so that building needs no CUDA toolkit.
struct Compiler::Library {
  using Handle = void*;

  explicit Library(const SharedLibrary& file) {
    file.bind(version, "nvrtcVersion");
    file.bind(count_architectures, "nvrtcGetNumSupportedArchs");
    file.bind(list_architectures, "nvrtcGetSupportedArchs");
    file.bind(create, "nvrtcCreateProgram");
    file.bind(destroy, "nvrtcDestroyProgram");
    file.bind(compile, "nvrtcCompileProgram");
    file.bind(describe, "nvrtcGetErrorString");
    log.bind(file, "ProgramLog");
    cubin.bind(file, "CUBIN");
    ptx.bind(file, "PTX");
    version(&major, &minor);
  }

  /// The newest architecture that it knows, up to this one; 0 if it knows only newer ones.
  int nearest_to(int architecture) const {
    int count = 0;
    count_architectures(&count);
    std::vector<int> known(count);
    list_architectures(known.data());
    std::erase_if(known, [&](int candidate) { return candidate > architecture; });
    return known.empty() ? 0 : std::ranges::max(known);
  }

  /// Something that a compile leaves behind.
  struct Output {
    void bind(const SharedLibrary& file, const std::string& name) {
      file.bind(size, ("nvrtcGet" + name + "Size").c_str());
      file.bind(copy, ("nvrtcGet" + name).c_str());
    }
    std::string of(Handle program) const {
      std::size_t bytes = 0;
      size(program, &bytes);
      std::string contents(bytes, '\0');
      if (bytes > 0) copy(program, contents.data());
      return contents;
    }

    int (*size)(Handle, std::size_t*) = nullptr;
    int (*copy)(Handle, char*) = nullptr;
  };

  int (*version)(int*, int*) = nullptr;
  int (*count_architectures)(int*) = nullptr;
  int (*list_architectures)(int*) = nullptr;
  int (*create)(Handle*, const char*, const char*, int, const char* const*,
                const char* const*) = nullptr;
  int (*destroy)(Handle*) = nullptr;
  int (*compile)(Handle, int, const char* const*) = nullptr;
  const char* (*describe)(int) = nullptr;
  Output log;
  Output cubin;
  Output ptx;
  int major = 0;
  int minor = 0;
};

void Compiler::choose_library(int architecture) {
  nvrtc_ = std::make_shared<Library>(open_nvrtc(newest_toolkit_));
  while (nvrtc_->nearest_to(architecture) == 0) {
    const std::string refusal = fmt::format(
        "NVRTC {}.{} cannot compile for sm_{}; install an older one, or name it in TREADLE_NVRTC",
        nvrtc_->major, nvrtc_->minor, architecture);
    if (setting("TREADLE_NVRTC") || nvrtc_->major <= 11) throw DeviceError(refusal);
    newest_toolkit_ = std::min(newest_toolkit_, nvrtc_->major) - 1;
    try {
      nvrtc_ = std::make_shared<Library>(open_nvrtc(newest_toolkit_));
    } catch (const DeviceError&) {
      throw DeviceError(refusal);
    }
  }
}

Compiler::Compiler(int architecture, int driver_major) : newest_toolkit_(driver_major) {
  choose_library(architecture);
  const int major = nvrtc_->major;
  const int minor = nvrtc_->minor;
  load_builtins(major, minor);
  const int nearest = nvrtc_->nearest_to(architecture);
  emits_cubin_ = nearest == architecture;
  has_hopper_instructions_ =
      emits_cubin_ && architecture == 90 && std::min(major, driver_major) >= 12;
  makes_kernels_wait_ = nearest >= 90;
  options_ = {fmt::format("--gpu-architecture={}_{}{}", emits_cubin_ ? "sm" : "compute", nearest,
                          has_hopper_instructions_ ? "a" : ""),
              "--device-as-default-execution-space", "-w"};
  // From 12.9 on it would keep a second copy of each kernel, in the driver's own cache.
  if (std::pair(major, minor) >= std::pair(12, 9)) options_.emplace_back("--no-cache");
  identity_ = fmt::format("NVRTC {}.{}", major, minor);
  for (const std::string& option : options_) identity_ += " " + option;
}

std::string Compiler::compile(const std::string& name, const std::string& text) const {
  Library::Handle program = nullptr;
  int status = nvrtc_->create(&program, text.c_str(), name.c_str(), 0, nullptr, nullptr);
  if (status != 0) fail<CompileError>("{}: {}", name, nvrtc_->describe(status));
  const std::unique_ptr<Library::Handle, int (*)(Library::Handle*)> owner(&program,
                                                                          nvrtc_->destroy);
  std::vector<const char*> options;
  for (const std::string& option : options_) options.push_back(option.c_str());
  status = nvrtc_->compile(program, static_cast<int>(options.size()), options.data());
  if (status != 0) {
    fail<CompileError>("cuda: kernel {} failed to build with {}:\n{}", name,
                       nvrtc_->describe(status), nvrtc_->log.of(program).c_str());
  }
  return (emits_cubin_ ? nvrtc_->cubin : nvrtc_->ptx).of(program);
}

std::string translate(const gpu::KernelSource& source) {
  if (!source.native.empty()) return source.native + check_of_parameters(source);
  const char* pointer = source.buffers_may_overlap ? "*" : "* __restrict__";
  std::string parameters;
  for (const gpu::Parameter& parameter : source.parameters) {
    using Kind = gpu::Parameter::Kind;
    const char* passing = parameter.kind == Kind::scalar ? "" : pointer;
    if (parameter.type == "TensorMap") passing = " __grid_constant__";
    parameters += fmt::format("{}\n    {}{}{} {}", parameters.empty() ? "" : ",",
                              parameter.kind == Kind::input ? "const " : "", parameter.type,
                              passing, parameter.name);
  }
  const std::string resident =
      source.resident_groups > 1 ? fmt::format(", {}", source.resident_groups) : "";
  return fmt::format(
      "{}\n{}\nextern \"C\" __global__ void TREADLE_BOUNDS({}{}) {}({}) {{\n"
      "TREADLE_START\n{}\n{}}}\n",
      prelude_cu, source.helpers, source.group_size(), resident, source.name, parameters,
      source.shared, source.body);
}

}  // namespace treadle::detail::cuda
