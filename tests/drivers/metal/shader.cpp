#include "drivers/metal/shader.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "metal_double_header.hpp"

namespace metal_double {
namespace {

using Axes = std::array<std::uint32_t, 3>;

/// As in include/metal_stdlib.
struct Thread {
  void* const* buffers;
  void* shared;
  void (*barrier)();
  Axes local_id;
  Axes group_id;
  Axes global_id;
  Axes group_size;
  Axes group_count;
};

constexpr std::size_t none = std::string::npos;

/// `threadgroup` declares an array, qualifies a pointer or is an attribute. No macro can be all
/// three.
std::string with_shared_arrays(std::string source) {
  for (std::size_t at = 0; (at = source.find("[[threadgroup(", at)) != none;) source[at + 2] = 'T';
  constexpr std::string_view word = " threadgroup";
  for (std::size_t at = 0; (at = source.find(word, at)) != none; ++at) {
    const std::size_t end = at + word.size();
    const std::size_t mark = source.find_first_of("*&;[\n", end);
    if (mark == none || (source[end] != ' ' && source[end] != '\n')) continue;
    if (source[mark] != '*' && source[mark] != '&')
      source.replace(at, word.size(), " DOUBLE_SHARED");
  }
  return source;
}

/// What to pass for a parameter such as "device float* x [[buffer(2)]]".
std::string argument_for(const std::string& declared, const std::string& attribute,
                         Shader& shader) {
  const std::size_t mark = declared.find_last_of("*&");
  if (mark == none) return "DoublePosition{t->" + attribute + "}";
  const std::string cast = (declared[mark] == '&' ? "*(" : "(") + declared.substr(0, mark) + "*)";
  if (attribute == "threadgroup(0)") {
    shader.takes_shared = true;
    return cast + "t->shared";
  }
  require(attribute.starts_with("buffer("), "the double knows no such attribute of a parameter");
  shader.buffers.push_back(std::stoul(attribute.substr(attribute.find('(') + 1)));
  require(shader.buffers.back() < buffer_slots, "a kernel has only 31 buffer slots");
  return cast + "t->buffers[" + std::to_string(shader.buffers.back()) + "]";
}

/// Notes each kernel, and gives the functions that call them.
std::string write_entries(const std::string& source, std::vector<Shader>& shaders) {
  constexpr std::string_view start = "kernel void ";
  std::string entries;
  for (std::size_t at = 0; (at = source.find(start, at)) != none;) {
    const std::size_t name = at + start.size();
    at = source.find('(', name);
    Shader shader{source.substr(name, at - name)};
    std::string arguments;
    const std::size_t body = source.find('{', at);
    for (std::size_t open = 0; (open = source.find("[[", at)) < body;) {
      const std::size_t close = source.find("]]", open);
      arguments += arguments.empty() ? "" : ", ";
      arguments += argument_for(source.substr(at + 1, open - at - 1),
                                source.substr(open + 2, close - open - 2), shader);
      at = source.find_first_of(",)", close);
    }
    entries += "\nextern \"C\" void enter_" + shader.name + "(const DoubleThread* t) {\n";
    entries += "  double_barrier = t->barrier;\n  " + shader.name + "(" + arguments + ");\n}\n";
    shaders.push_back(std::move(shader));
  }
  return entries;
}

/// Libraries are kept from run to run, under a name that follows from all that went into them.
void* build(const std::string& text, std::string& log) {
  // Metal's language is C++14. It has no long long, and no arrays of variable length.
  std::string command =
      "'" TREADLE_COMPILER "' -I'" TREADLE_STAND_IN
      "' -std=c++14 -pipe -fPIC "
      "-shared -nostdlib -fno-exceptions -fno-asynchronous-unwind-tables "
      "-Wno-attributes -Werror=vla -Werror=long-long -fno-diagnostics-show-caret ";
  if (has_fault("fast_math")) command += "-O1 -ffinite-math-only ";
  const std::size_t key = std::hash<std::string>()(command + text + std::string(metal_stdlib));
  const std::string library = TREADLE_SHADER_FOLDER "/" + std::to_string(key) + ".so";
  if (access(library.c_str(), R_OK) != 0) {
    mkdir(TREADLE_SHADER_FOLDER, 0777);
    const std::string draft = library + "." + std::to_string(getpid());
    const std::string source = draft + ".cpp";
    std::FILE* file = std::fopen(source.c_str(), "w");
    require(file != nullptr, "the double cannot write a kernel's source");
    std::fputs(text.c_str(), file);
    std::fclose(file);
    std::FILE* output = popen((command + "'" + source + "' -o '" + draft + "' 2>&1").c_str(), "r");
    require(output != nullptr, "the double cannot start the compiler");
    for (int c = 0; (c = std::fgetc(output)) != EOF;) log += static_cast<char>(c);
    const int status = pclose(output);
    std::remove(source.c_str());
    if (status != 0) return nullptr;
    std::rename(draft.c_str(), library.c_str());
  }
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) log = dlerror();
  return handle;
}

/// Runs one group's threads in turn, each up to its next barrier. A thread that stops at one keeps
/// its stack, and the next gets another; a kernel with no barrier needs only one.
class Group {
 public:
  Group(const Shader& shader, const Thread& first)
      : entry_(reinterpret_cast<void (*)(const Thread*)>(shader.entry)),
        first_(first),
        size_(first.group_size[0] * first.group_size[1] * first.group_size[2]) {
    first_.barrier = has_fault("no_barriers") ? [] {} : wait_at_barrier;
  }

  void run(const Axes& position) {
    first_.group_id = position;
    running_group = this;
    started_ = finished_ = 0;
    std::size_t used = 0;
    for (; started_ < size_; ++used) {
      if (used == fibers().size()) fibers().push_back(std::make_unique_for_overwrite<Fiber>());
      Fiber& fiber = *fibers()[used];
      getcontext(&fiber.context);
      fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
      fiber.context.uc_link = &scheduler_;
      makecontext(&fiber.context, run_threads, 0);
      resume(fiber);
    }
    while (finished_ < size_) {
      require(finished_ == 0, "some of a group's threads never reach a barrier");
      for (std::size_t i = 0; i < used; ++i) resume(*fibers()[i]);
    }
  }

 private:
  struct Fiber {
    ucontext_t context;
    std::array<char, 128 << 10> stack;
  };

  static std::vector<std::unique_ptr<Fiber>>& fibers() {
    static auto* const all = new std::vector<std::unique_ptr<Fiber>>;
    return *all;
  }

  void resume(Fiber& fiber) {
    fiber_ = &fiber;
    swapcontext(&scheduler_, &fiber.context);
  }

  static void run_threads() {
    Group& group = *running_group;
    while (group.started_ < group.size_) {
      Thread thread = group.first_;
      std::uint32_t rest = group.started_++;
      for (std::size_t axis = 0; axis < 3; ++axis) {
        thread.local_id[axis] = rest % thread.group_size[axis];
        thread.global_id[axis] =
            thread.group_id[axis] * thread.group_size[axis] + thread.local_id[axis];
        rest /= thread.group_size[axis];
      }
      group.entry_(&thread);
      ++group.finished_;
    }
  }

  static void wait_at_barrier() {
    swapcontext(&running_group->fiber_->context, &running_group->scheduler_);
  }

  /// The runtime's lock lets only one run at a time.
  static inline Group* running_group = nullptr;

  void (*entry_)(const Thread*);
  Thread first_;
  std::uint32_t size_;
  std::uint32_t started_ = 0;
  std::uint32_t finished_ = 0;
  ucontext_t scheduler_{};
  Fiber* fiber_ = nullptr;
};

Axes axes_of(Size size) {
  return {static_cast<std::uint32_t>(size.width), static_cast<std::uint32_t>(size.height),
          static_cast<std::uint32_t>(size.depth)};
}

}  // namespace

void Shader::run(Size grid, Size group, void* const* bound, Unsigned shared_bytes) const {
  std::vector<char> shared(shared_bytes);
  const Axes count = axes_of(grid);
  Group threads(*this, {bound, shared.data(), nullptr, {}, {}, {}, axes_of(group), count});
  for (std::uint32_t z = 0; z < count[2]; ++z) {
    for (std::uint32_t y = 0; y < count[1]; ++y) {
      for (std::uint32_t x = 0; x < count[0]; ++x) {
        // Shared memory starts as NaN.
        std::fill(shared.begin(), shared.end(), '\xff');
        std::fill_n(fixed_shared, fixed_shared_bytes, '\xff');
        threads.run({x, y, z});
      }
    }
  }
}

std::optional<std::vector<Shader>> compile(const std::string& source, std::string& log) {
  std::vector<Shader> shaders;
  const std::string entries = write_entries(source, shaders);
  void* library = build("#include <metal_stdlib>\n#line 1 \"program_source\"\n" +
                            with_shared_arrays(source) + entries,
                        log);
  if (library == nullptr) return std::nullopt;
  const auto* range = static_cast<char* const*>(dlsym(library, "double_shared_range"));
  for (Shader& shader : shaders) {
    shader.entry = dlsym(library, ("enter_" + shader.name).c_str());
    shader.fixed_shared = range[0];
    shader.fixed_shared_bytes = range[1] - range[0];
  }
  return shaders;
}

}  // namespace metal_double
