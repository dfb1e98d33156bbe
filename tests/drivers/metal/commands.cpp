#include "drivers/metal/commands.hpp"

#include <array>
#include <chrono>
#include <cstring>
#include <functional>
#include <map>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Apple's name
extern "C" void* _NSConcreteStackBlock[32];

namespace metal_double {
namespace {

struct CommandBuffer;

struct Event : Object {
  Event() : Object("MTLSharedEvent") {}

  Reply receive(Message& message) override {
    if (message.is("signaledValue")) return value;
    if (!message.is("setSignaledValue:")) return Object::receive(message);
    signal(message.next());
    return {};
  }

  void signal(Unsigned reached) {
    require(reached > value, "an event was signalled out of order");
    value = reached;
  }

  Unsigned value = 0;
  /// The committed command buffers that have yet to signal it, by value.
  std::map<Unsigned, CommandBuffer*> signallers;
};

/// A copy of a block that takes a command buffer, as Clang's ABI lays one out.
class Handler {
 public:
  explicit Handler(const char* block) {
    const auto& head = *reinterpret_cast<const Head*>(block);
    require(head.block_class == _NSConcreteStackBlock && head.flags == 0,
            "the double takes only plain blocks on the stack");
    bytes_.assign(block, block + head.descriptor[1]);
  }

  void operator()(Object* commands) const {
    reinterpret_cast<const Head*>(bytes_.data())->invoke(bytes_.data(), commands);
  }

 private:
  struct Head {
    void* block_class;
    int flags;
    int reserved;
    void (*invoke)(const void*, Object*);
    const Unsigned* descriptor;
  };

  std::vector<char> bytes_;
};

struct CommandQueue : Object {
  CommandQueue() : Object("MTLCommandQueue") {}
  Reply receive(Message& message) override;

  std::vector<CommandBuffer*> committed;
};

struct CommandBuffer : Object {
  enum Status : Unsigned { not_enqueued = 0, committed = 2, completed = 4, error = 5 };

  explicit CommandBuffer(CommandQueue& queue) : Object("MTLCommandBuffer"), queue(queue) {}
  ~CommandBuffer() override { require(status != not_enqueued, "work was never committed"); }
  Reply receive(Message& message) override;

  void require_open() const {
    require(status == not_enqueued, "a committed command buffer takes no more commands");
    require(!is_encoding, "an encoder must end first");
  }

  void encode_wait(const Ref<Event>& event, Unsigned value) {
    commands.emplace_back([=] {
      if (event->value >= value) return;
      const auto signaller = event->signallers.lower_bound(value);
      if (signaller != event->signallers.end()) signaller->second->run();
      require(event->value >= value, "a wait would never end");
    });
  }

  void encode_signal(const Ref<Event>& event, Unsigned value) {
    signals.emplace_back(event, value);
    commands.emplace_back([this, event, value] {
      // Work that fails never gets as far as its signal.
      if (!fails) event->signal(value);
      event->signallers.erase(value);
    });
  }

  void commit() {
    status = committed;
    fails = has_fault("failing_work");
    for (const auto& [event, value] : signals) event->signallers[value] = this;
    queue->committed.push_back(this);
    retain();
  }

  void run() {
    require(status != not_enqueued, "a command buffer was awaited before it was committed");
    if (status != committed) return;
    require(!std::exchange(has_started, true), "command buffers wait for each other");
    for (const auto& command : std::exchange(commands, {})) command();
    signals.clear();
    status = fails ? error : completed;
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    end_time = std::chrono::duration<double>(now).count();
    std::erase(queue->committed, this);
    for (const Handler& handler : std::exchange(handlers, {})) handler(this);
    release();
  }

  Ref<CommandQueue> queue;
  Status status = not_enqueued;
  bool is_encoding = false;
  bool has_started = false;
  bool fails = false;
  int polls = 0;
  double end_time = 0;
  std::vector<std::function<void()>> commands;
  std::vector<std::pair<Ref<Event>, Unsigned>> signals;
  std::vector<Handler> handlers;
};

struct Encoder : Object {
  Encoder(const char* class_name, CommandBuffer& owner) : Object(class_name), owner(owner) {
    owner.is_encoding = true;
  }
  ~Encoder() override { require(has_ended, "an encoder was released before it ended"); }

  Reply receive(Message& message) final {
    if (message.is("retain") || message.is("release")) return Object::receive(message);
    require(!has_ended, "an encoder was used after it ended");
    if (message.is("endEncoding")) {
      has_ended = true;
      owner->is_encoding = false;
      return {};
    }
    return encode(message) ? Reply() : Object::receive(message);
  }
  /// False if it has no such method.
  virtual bool encode(Message& message) = 0;

  Ref<CommandBuffer> owner;
  bool has_ended = false;
};

struct BlitEncoder : Encoder {
  explicit BlitEncoder(CommandBuffer& owner) : Encoder("MTLBlitCommandEncoder", owner) {}

  bool encode(Message& message) override {
    if (!message.is("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:")) return false;
    const Ref from(message.next_object<Buffer>());
    const Unsigned from_offset = message.next();
    const Ref to(message.next_object<Buffer>());
    const Unsigned to_offset = message.next();
    const Unsigned size = message.next();
    require((from_offset | to_offset | size) % 4 == 0, "a blit goes in multiples of 4 bytes");
    require(from_offset + size <= from->length && to_offset + size <= to->length,
            "a blit reaches past its buffer");
    owner->commands.emplace_back(
        [=] { std::memcpy(to->contents + to_offset, from->contents + from_offset, size); });
    return true;
  }
};

struct ComputeEncoder : Encoder {
  struct Binding {
    Ref<Buffer> buffer;
    Unsigned offset = 0;
    std::vector<char> bytes;
  };

  explicit ComputeEncoder(CommandBuffer& owner) : Encoder("MTLComputeCommandEncoder", owner) {}

  bool encode(Message& message) override {
    if (message.is("setComputePipelineState:")) {
      pipeline = message.next_object<PipelineState>();
    } else if (message.is("setBuffer:offset:atIndex:")) {
      auto& buffer = message.next_object<Buffer>();
      const Unsigned offset = message.next();
      require(offset < buffer.length && offset % 4 == 0, "a buffer has a bad offset");
      slot(message.next()) = {buffer, offset, {}};
    } else if (message.is("setBytes:length:atIndex:")) {
      const char* bytes = message.next<const char*>();
      const Unsigned length = message.next();
      require(length > 0 && length < 4096, "setBytes takes less than 4 KiB, and not nothing");
      slot(message.next()) = {{}, 0, {bytes, bytes + length}};
    } else if (message.is("setThreadgroupMemoryLength:atIndex:")) {
      shared_bytes = message.next();
      require(shared_bytes % 16 == 0 && message.next() == 0, "shared memory has a bad length");
    } else if (message.is("dispatchThreadgroups:threadsPerThreadgroup:")) {
      const auto grid = message.next<Size>();
      dispatch(grid, message.next<Size>());
    } else {
      return false;
    }
    return true;
  }

  Binding& slot(Unsigned index) {
    require(index < buffer_slots, "an encoder has only 31 buffer slots");
    return bindings[index];
  }

  void dispatch(Size grid, Size group) {
    require(pipeline.get() != nullptr, "a dispatch needs a pipeline");
    const Shader& shader = pipeline->shader;
    const Unsigned threads = group.width * group.height * group.depth;
    require(threads > 0 && threads <= pipeline->threads, "a group does not fit its pipeline");
    for (const Unsigned length :
         {grid.width * group.width, grid.height * group.height, grid.depth * group.depth}) {
      require(length > 0 && length <= Unsigned{1} << 32, "a grid is empty, or passes 32 bits");
    }
    require(!shader.takes_shared || shared_bytes > 0, "the shared length does not suit the kernel");
    require(shader.fixed_shared_bytes + shared_bytes <= most_shared_bytes,
            "a group has too much shared memory");
    std::map<Unsigned, Binding> used;
    for (const Unsigned index : shader.buffers) {
      require(bindings.contains(index), "a kernel's slot is empty");
      used[index] = bindings[index];
    }
    owner->commands.emplace_back([=, state = pipeline, shared = shared_bytes]() mutable {
      std::array<void*, buffer_slots> bound{};
      for (auto& [index, binding] : used) {
        bound[index] = binding.bytes.empty() ? binding.buffer->contents + binding.offset
                                             : binding.bytes.data();
      }
      state->shader.run(grid, group, bound.data(), shared);
    });
  }

  Ref<PipelineState> pipeline;
  std::map<Unsigned, Binding> bindings;
  Unsigned shared_bytes = 0;
};

Reply CommandQueue::receive(Message& message) {
  if (!message.is("commandBuffer")) return Object::receive(message);
  // Metal blocks here until one of them completes.
  constexpr std::size_t most_unfinished = 64;
  if (committed.size() == most_unfinished) committed.front()->run();
  return (new CommandBuffer(*this))->autorelease();
}

Reply CommandBuffer::receive(Message& message) {
  constexpr int polls_to_complete = 20;
  if (message.is("retain") || message.is("release")) return Object::receive(message);
  if (message.is("status")) {
    if (status == committed && ++polls == polls_to_complete) run();
    return Unsigned{status};
  }
  if (message.is("waitUntilCompleted")) {
    run();
    return {};
  }
  if (message.is("error")) return status == error ? make_error("GPU Hang Error") : nullptr;
  if (message.is("GPUEndTime")) {
    Reply reply;
    reply.real = end_time;
    return reply;
  }
  require_open();
  if (message.is("computeCommandEncoder")) return (new ComputeEncoder(*this))->autorelease();
  if (message.is("blitCommandEncoder")) return (new BlitEncoder(*this))->autorelease();
  if (message.is("commit")) {
    commit();
  } else if (message.is("addCompletedHandler:")) {
    handlers.emplace_back(message.next<const char*>());
  } else if (message.is("encodeWaitForEvent:value:")) {
    auto& event = message.next_object<Event>();
    encode_wait(event, message.next());
  } else if (message.is("encodeSignalEvent:value:")) {
    auto& event = message.next_object<Event>();
    encode_signal(event, message.next());
  } else {
    return Object::receive(message);
  }
  return {};
}

}  // namespace

Object* new_command_queue() { return new CommandQueue; }
Object* new_event() { return new Event; }

}  // namespace metal_double
