// Collectives among the processes that mpirun started. Link treadle::mpi. See
// docs/guide/training.md. Every process must make the same calls in the same order; a difference is
// an error in all of them.
#pragma once

#include <string>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::distributed {

/// The first call of any function here starts MPI, unless the program has.
TREADLE_API int rank();
TREADLE_API int world_size();
/// Among the processes on this machine, for choosing a GPU.
TREADLE_API int local_rank();

struct AllReduceOptions {
  /// "sum", "mean", "max" or "min".
  std::string op = "sum";
};

struct BroadcastOptions {
  int root = 0;
};

// These two write in place, leaves too, and record nothing for `backward`. Tensors that are passed
// together have one type and device, and travel as one message.
TREADLE_API void all_reduce(const std::vector<Tensor>& tensors,
                            const AllReduceOptions& options = {});
TREADLE_API void broadcast(const std::vector<Tensor>& tensors,
                           const BroadcastOptions& options = {});

inline Tensor all_reduce(const Tensor& x, const AllReduceOptions& options = {}) {
  all_reduce(std::vector{x}, options);
  return x;
}
inline Tensor broadcast(const Tensor& x, const BroadcastOptions& options = {}) {
  broadcast(std::vector{x}, options);
  return x;
}

/// Every process's `x`, stacked along a new first axis in the order of their ranks.
TREADLE_API Tensor all_gather(const Tensor& x);

/// How tensors on `device` travel: "nccl", or "mpi", through the host. It too is a collective.
TREADLE_API std::string transport(Device device);

}  // namespace treadle::distributed
