// For language bindings, which lend tensors to libraries whose later work they cannot see.
#pragma once

#include "treadle/stream.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail {

/// `data_ptr` for a caller that only reads, or that fills a new tensor. After `data_ptr` itself,
/// the memory counts as shared for good.
TREADLE_API void* address_of(const Tensor& tensor);

/// Until `end_loan`, the memory may change at any time.
TREADLE_API void begin_loan(const Tensor& tensor);

/// Work queued on `borrower` from now on follows every use of the tensor so far.
TREADLE_API void order_loan(const Tensor& tensor, const Stream& borrower);

/// The borrower may still have work queued, on any stream. The memory's next writer follows it.
TREADLE_API void end_loan(const Tensor& tensor) noexcept;

/// For a tensor over borrowed memory, which its owner has made ready on the current stream.
TREADLE_API void receive_loan(const Tensor& tensor);

}  // namespace treadle::detail
