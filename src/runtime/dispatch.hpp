// The one point through which every computation reaches a back end.
#pragma once

#include <span>
#include <string_view>

#include "core/call.hpp"

namespace treadle::detail {

/// Runs a call whose `out` is set, on that tensor's device. It establishes all that `Call` promises
/// a back end, and may rewrite the call to do so.
void dispatch(Call& call);

/// Runs a call whose result has `shape` and `dtype`, into the user's `out` or else a new tensor.
Tensor dispatch(Call& call, const Shape& shape, DType dtype, const Tensor& out);

/// The last step of `dispatch`, for a call that needs no other. It counts no write.
void run_now(const Call& call, DeviceState& device);

/// Whether `out` shares memory with an input in a way that `Call` rules out.
bool would_overwrite_input(const Call& call);

/// Refuses an `out` that cannot take such a result.
void check_out(std::string_view op, const Tensor& out, const Shape& shape, DType dtype);

/// `out`'s device, else the first GPU operand's. Undefined tensors are passed over.
Device choose_device(const Tensor& out, std::span<const Tensor> operands);

/// `operand` on `device`. A copy is counted, or with TREADLE_STRICT=1, refused.
Tensor moved_implicitly(std::string_view op, const Tensor& operand, Device device);

}  // namespace treadle::detail
