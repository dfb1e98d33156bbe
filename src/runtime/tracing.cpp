#include "runtime/tracing.hpp"

#include <atomic>

#include "core/fail.hpp"

namespace treadle::detail {
namespace {

thread_local Tracer* current = nullptr;
std::atomic<std::uint64_t> tracers_made = 0;

}  // namespace

Tracer::Tracer() : id_(++tracers_made) {}

Tracer* active_tracer() { return current; }

TracerScope::TracerScope(Tracer* tracer) : outer_(std::exchange(current, tracer)) {}
TracerScope::~TracerScope() { current = outer_; }

void refuse_reading_while_tracing() {
  if (current == nullptr) return;
  fail<ArgumentError>(
      "compile: a tensor's values cannot be read while a function is being traced, "
      "since later calls would not read them again");
}

void refuse_escaped_tensor() {
  fail<ArgumentError>(
      "compile: a tensor from inside a traced function has no values outside it; "
      "return it from the function instead");
}

}  // namespace treadle::detail
