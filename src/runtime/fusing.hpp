// What a back end offers if it can run several short calls as one launch. `compile` asks for it.
#pragma once

#include <span>

#include "runtime/backend.hpp"

namespace treadle::detail {

/// A call, and the neighbours that run inside it. Their outputs are never stored.
struct FusedCall {
  const Call* call = nullptr;
  /// A Map or a Normalize, of whose output the call's first input is a view. That output is all of
  /// its storage, and none of its inputs overlaps the call's output. Neither of those two takes a
  /// prologue itself.
  const Call* prologue = nullptr;
  /// A product of the same first input and the same shape, whose own epilogue is ignored. The
  /// call's epilogue has its result as the `result` node whose first argument is 1.
  const Call* gate = nullptr;
};

class Fusing {
 public:
  virtual ~Fusing() = default;

  /// Whether `prepare_fused` takes it.
  virtual bool can_fuse(const FusedCall& fused) = 0;
  /// As `Backend::prepare`, for calls of which none touches memory that another writes.
  virtual Tasks prepare_fused(std::span<const FusedCall> calls) = 0;
};

}  // namespace treadle::detail
