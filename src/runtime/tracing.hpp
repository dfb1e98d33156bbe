// The hook through which a thread's calls are recorded instead of run.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "core/call.hpp"

namespace treadle::detail {

/// Something outside the tensors' memory that a traced function read or changed. The trace works on
/// a copy of it.
class Effect {
 public:
  virtual ~Effect() = default;
  /// Whether it is now as the trace found it.
  virtual bool holds() const = 0;
  /// Leaves it as the trace did.
  virtual void apply() const = 0;
};

/// While one is active, new tensors are symbolic: they have a layout, but no memory.
class Tracer {
 public:
  Tracer();
  virtual ~Tracer() = default;

  /// Marks the symbolic storages that are its own.
  std::uint64_t id() const { return id_; }

  virtual void record(const Call& call) = 0;
  /// Both are dense, with the same layout, and one is on the CPU.
  virtual void record_transfer(const Tensor& source, const Tensor& destination) = 0;
  /// An int64 of rank 0 that has a new random value on each replay.
  virtual Tensor fresh_key(Device device) = 0;

  /// By the address of what each is about.
  std::map<const void*, std::unique_ptr<Effect>> effects;

 private:
  std::uint64_t id_;
};

/// This thread's tracer, or null.
Tracer* active_tracer();

/// Makes a tracer, or none, active for a while.
class TracerScope {
 public:
  explicit TracerScope(Tracer* tracer);
  ~TracerScope();
  TracerScope(const TracerScope&) = delete;
  TracerScope& operator=(const TracerScope&) = delete;

 private:
  Tracer* outer_;
};

void refuse_reading_while_tracing();
[[noreturn]] void refuse_escaped_tensor();

}  // namespace treadle::detail
