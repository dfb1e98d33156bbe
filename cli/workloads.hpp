// What `treadle bench` times.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::cli {

/// How large the inputs are on one device.
struct Sizes {
  /// Of the square matrices that memory-bound rows take.
  std::int64_t side = 0;
  /// Of the square matrices that are multiplied.
  std::int64_t product_side = 0;
  /// Images or sequences in a batch.
  std::int64_t batch = 0;
};

struct Workload {
  struct Input {
    Shape shape;
    DType dtype = float32;
    /// Values are uniform from 0 up to this.
    double below = 1;
  };
  using Tensors = std::vector<Tensor>;

  std::string name;
  std::vector<Input> inputs;
  std::function<Tensor(const Tensors&)> call;
  /// Of the plain method, for products. A faster method may beat its limit.
  double flops = 0;
};

// The limits: nothing moves memory much faster than the first, or multiplies faster than the
// second.
Workload copy_workload(std::int64_t side);
Workload matmul_workload(std::int64_t side, DType dtype);

/// All the others.
std::vector<Workload> workloads(const Sizes& sizes);

}  // namespace treadle::cli
