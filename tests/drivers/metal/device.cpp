// The double's one device, and what it compiles.
#include "drivers/metal/commands.hpp"

namespace metal_double {
namespace {

struct CompileOptions : Object {
  CompileOptions() : Object("MTLCompileOptions") {}

  Reply receive(Message& message) override {
    const bool is_recent = !has_fault("macos_13");
    if (message.is("respondsToSelector:")) {
      return Unsigned{*message.next<const std::string*>() == "setMathMode:" && is_recent};
    }
    if (message.is("setLanguageVersion:")) {
      version = message.next();
    } else if (message.is("setMathMode:") && is_recent) {
      is_safe = message.next() == 0;
    } else if (message.is("setMathFloatingPointFunctions:") && is_recent) {
      is_precise = message.next() == 1;
    } else if (message.is("setFastMathEnabled:")) {
      is_safe = is_precise = (message.next() & 0xff) == 0;
    } else {
      return Object::receive(message);
    }
    return {};
  }

  Unsigned version = 0;
  bool is_safe = false;
  bool is_precise = false;
};

struct Function : Object {
  explicit Function(Shader shader) : Object("MTLFunction"), shader(std::move(shader)) {}

  Shader shader;
};

struct Library : Object {
  explicit Library(std::vector<Shader> shaders)
      : Object("MTLLibrary"), shaders(std::move(shaders)) {}

  Reply receive(Message& message) override {
    if (!message.is("newFunctionWithName:")) return Object::receive(message);
    const std::string& name = message.next_object<String>().text;
    for (const Shader& shader : shaders) {
      if (shader.name == name) return new Function(shader);
    }
    return {};
  }

  std::vector<Shader> shaders;
};

struct PipelineDescriptor : Object {
  PipelineDescriptor() : Object("MTLComputePipelineDescriptor") {}

  Reply receive(Message& message) override {
    if (message.is("setComputeFunction:")) {
      function = message.next_object<Function>();
    } else if (message.is("setMaxTotalThreadsPerThreadgroup:")) {
      threads = message.next();
    } else {
      return Object::receive(message);
    }
    return {};
  }

  Ref<Function> function;
  /// What a kernel with many registers gets, unless it asks for more.
  Unsigned threads = 64;
};

Reply refuse(Message& message, const std::string& reason) {
  *message.next<Object**>() = make_error(reason);
  return {};
}

Reply new_library(Message& message) {
  const std::string& source = message.next_object<String>().text;
  const auto& options = message.next_object<CompileOptions>();
  require(options.version == 196608, "the stand-in header is of language version 3.0");
  require(options.is_safe && options.is_precise, "the maths must be safe and precise");
  if (has_fault("broken_compiler")) return refuse(message, "XPC_ERROR_CONNECTION_INTERRUPTED");
  std::string log;
  auto shaders = compile(source, log);
  return shaders ? new Library(std::move(*shaders)) : refuse(message, log);
}

Reply new_pipeline(Message& message) {
  const auto& descriptor = message.next_object<PipelineDescriptor>();
  require(descriptor.function.get() != nullptr, "a pipeline needs a function");
  require(descriptor.threads <= most_threads, "a pipeline asks for too many threads");
  require(message.next() == 0 && message.next() == 0, "the double has no reflection");
  const Shader& shader = descriptor.function->shader;
  if (shader.fixed_shared_bytes > most_shared_bytes) {
    return refuse(message, "Threadgroup memory size (" + std::to_string(shader.fixed_shared_bytes) +
                               ") exceeds the maximum threadgroup memory allowed (32768)");
  }
  return new PipelineState(shader, descriptor.threads);
}

struct Device : Object {
  static constexpr Unsigned longest_buffer = Unsigned{3} << 30;

  Device() : Object("MTLDevice") {}

  Reply receive(Message& message) override {
    if (message.is("name")) return (new String("Metal double"))->autorelease();
    if (message.is("recommendedMaxWorkingSetSize")) return Unsigned{4} << 30;
    if (message.is("currentAllocatedSize")) return Buffer::allocated;
    if (message.is("maxBufferLength")) return longest_buffer;
    if (message.is("maxThreadsPerThreadgroup")) return most_threads;
    if (message.is("maxThreadgroupMemoryLength")) return most_shared_bytes;
    if (message.is("supportsFamily:")) {
      const Unsigned family = message.next();
      return Unsigned{family == 5001 || (family == 1007 && !has_fault("intel"))};
    }
    if (message.is("newBufferWithLength:options:")) {
      const Unsigned length = message.next();
      require(length > 0 && length <= longest_buffer, "a buffer has a bad length");
      require(message.next() == 0, "the double has only shared, tracked buffers");
      return has_fault("no_memory") ? nullptr : new Buffer(length);
    }
    if (message.is("newCommandQueue")) return new_command_queue();
    if (message.is("newSharedEvent")) return new_event();
    if (message.is("newLibraryWithSource:options:error:")) return new_library(message);
    if (message.is("newComputePipelineStateWithDescriptor:options:reflection:error:")) {
      return new_pipeline(message);
    }
    return Object::receive(message);
  }
};

struct DeviceList : Object {
  DeviceList() : Object("NSArray"), device(*new Device) { device->release(); }

  Reply receive(Message& message) override {
    if (message.is("count")) return Unsigned{1};
    if (!message.is("objectAtIndex:")) return Object::receive(message);
    require(message.next() == 0, "an index is beyond the array");
    return device.get();
  }

  Ref<Device> device;
};

}  // namespace

Object* allocate(std::string_view class_name) {
  if (class_name == "MTLCompileOptions") return new CompileOptions;
  return class_name == "MTLComputePipelineDescriptor" ? new PipelineDescriptor : nullptr;
}

Object* copy_all_devices() { return new DeviceList; }

}  // namespace metal_double
