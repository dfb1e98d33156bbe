// The double's queues. Committed work runs as late as it may: when something waits for it, or has
// asked after it for a while. Only events order command buffers.
#pragma once

#include <cstdlib>

#include "drivers/metal/shader.hpp"

namespace metal_double {

inline constexpr Unsigned most_threads = 1024;
inline constexpr Unsigned most_shared_bytes = 32 << 10;

struct Buffer : Object {
  explicit Buffer(Unsigned length)
      : Object("MTLBuffer"), length(length), contents(static_cast<char*>(std::calloc(length, 1))) {
    allocated += length;
  }
  ~Buffer() override {
    allocated -= length;
    std::free(contents);
  }
  Reply receive(Message& message) override {
    return message.is("contents") ? contents : Object::receive(message);
  }

  static inline Unsigned allocated = 0;
  const Unsigned length;
  char* const contents;
};

struct PipelineState : Object {
  PipelineState(Shader shader, Unsigned threads)
      : Object("MTLComputePipelineState"), shader(std::move(shader)), threads(threads) {}
  Reply receive(Message& message) override {
    if (message.is("maxTotalThreadsPerThreadgroup")) return threads;
    if (message.is("staticThreadgroupMemoryLength")) return shader.fixed_shared_bytes;
    return Object::receive(message);
  }

  const Shader shader;
  const Unsigned threads;
};

Object* new_command_queue();
Object* new_event();

}  // namespace metal_double
