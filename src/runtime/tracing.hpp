// The hook through which a thread's calls are recorded instead of run.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_set>

#include "core/call.hpp"
#include "core/tensor_impl.hpp"
#include "platform/fork_safe_mutex.hpp"

namespace treadle::detail {

class DeviceState;

/// Marks the view that a traced function gets for an argument, and every view that it takes of
/// that. They have the argument's real memory, so they stay good if the call turns eager.
struct StandIn {
  /// The trace's id, or 0 once it has ended.
  std::atomic<std::uint64_t> trace = 0;
  std::size_t position = 0;
  Tensor argument;
  /// The view that the function got.
  std::weak_ptr<TensorImpl> whole;
};

/// Whether it comes from an argument of a trace that is under way.
inline bool is_stand_in(const Tensor& tensor) {
  const std::shared_ptr<StandIn>& stand_in = tensor.impl().stand_in;
  return stand_in != nullptr && stand_in->trace != 0;
}

/// Something outside the tensors' memory that a traced function read or changed. The trace works on
/// a copy of it. That may hold one tensor, which is then a hidden argument or result.
class Effect {
 public:
  virtual ~Effect() = default;
  /// Whether it is now as the trace found it. This never blocks.
  virtual bool holds() const = 0;
  /// Its name, if the user changes it and should hear of the traces that this costs.
  virtual std::string_view variable() const { return {}; }
  /// Held from a replay's last `holds` until its `apply`; null if it needs none.
  virtual ForkSafeMutex* mutex() const { return nullptr; }
  /// What a replay passes, if the effect has called `Tracer::add_argument`.
  virtual Tensor argument() const { return {}; }

  /// Ends the trace's work on the copy. Gives the new tensor that is to be left behind, if any.
  virtual Tensor take_result() { return {}; }
  /// Memory that an earlier such result has had, and that nothing uses now, or null.
  virtual std::shared_ptr<Storage> take_spare_memory() const { return nullptr; }
  /// Leaves it as the trace did.
  virtual void apply(const Tensor& result) const = 0;
};

/// While one is active, new tensors are symbolic: they have a layout, but no memory.
class Tracer {
 public:
  Tracer();
  virtual ~Tracer() = default;

  /// Marks the symbolic storages and the stand-ins that are its own.
  std::uint64_t id() const { return id_; }

  virtual std::shared_ptr<Storage> make_storage(DeviceState& device, std::int64_t bytes) = 0;
  virtual void record(const Call& call) = 0;
  /// Both are dense, with the same layout, and one is on the CPU.
  virtual void record_transfer(const Tensor& source, const Tensor& destination) = 0;
  /// An int64 of rank 0 that has a new random value on each replay.
  virtual Tensor fresh_key(Device device) = 0;
  /// Gives a stand-in for `effect.argument()`, which is now `tensor`.
  virtual Tensor add_argument(const Effect& effect, const Tensor& tensor) = 0;
  /// The trace holds only while `tensor` neither comes to need gradients nor ceases to.
  virtual void depend_on(const Tensor& tensor) = 0;
  /// The host may read or write these bytes at any point of the function.
  virtual void note_host_memory(std::uintptr_t address, std::int64_t bytes) = 0;

  /// Runs what has been recorded, gives every symbolic tensor its values, and ends the trace.
  /// `reason` completes "the function ...". If nothing may run, it throws instead.
  virtual void turn_eager(std::string reason) = 0;
  bool is_eager() const { return is_eager_; }

  /// Whether the function made the tensor, or the one that it is a view of. Nothing else then knows
  /// that tensor's history.
  bool has_made(const Tensor& tensor) const;
  void note_detached(const Tensor& tensor) { detached_.insert(&tensor.impl()); }

  /// By the address of what each is about, which is the order in which they are locked.
  std::map<const void*, std::shared_ptr<Effect>> effects;

 protected:
  void mark_eager() { is_eager_ = true; }

 private:
  std::uint64_t id_;
  bool is_eager_ = false;
  std::unordered_set<const TensorImpl*> detached_;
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

/// To be called before a tensor's values or address leave the library.
void prepare_to_read(const Tensor& tensor);
[[noreturn]] void refuse_escaped_tensor();

}  // namespace treadle::detail
