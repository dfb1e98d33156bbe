#include "runtime/tracing.hpp"

#include "core/fail.hpp"
#include "runtime/history.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle::detail {
namespace {

thread_local Tracer* current = nullptr;
std::atomic<std::uint64_t> tracers_made = 0;

}  // namespace

Tracer::Tracer() : id_(++tracers_made) {}

bool Tracer::has_made(const Tensor& tensor) const {
  return storage_of(tensor).is_symbolic() || detached_.contains(&root_of(tensor));
}

Tracer* active_tracer() { return current != nullptr && !current->is_eager() ? current : nullptr; }

TracerScope::TracerScope(Tracer* tracer) : outer_(std::exchange(current, tracer)) {}
TracerScope::~TracerScope() { current = outer_; }

bool is_tracing() { return active_tracer() != nullptr; }

void turn_eager(std::string_view reason) {
  if (Tracer* tracer = active_tracer()) tracer->turn_eager(std::string(reason));
}

void note_host_memory(std::uintptr_t address, std::int64_t bytes) {
  if (Tracer* tracer = active_tracer()) tracer->note_host_memory(address, bytes);
}

void prepare_to_read(const Tensor& tensor) {
  turn_eager("reads a tensor's values or address");
  if (storage_of(tensor).is_symbolic() || is_stand_in(tensor)) refuse_escaped_tensor();
}

void refuse_escaped_tensor() {
  fail<ArgumentError>(
      "compile: a tensor from inside a traced function has no values on another thread, or "
      "after a trace that did not run; return it from the function instead");
}

}  // namespace treadle::detail
