// Carries a bad index from the kernel that met it to the next wait.
#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

class IndexFaults {
 public:
  explicit IndexFaults(Driver& driver) : driver_(driver) {}

  struct Record {
    /// Three int64: the operation's number (0 while all is well), the index and the axis's size.
    Tensor memory;
    std::int64_t operation = 0;
  };

  /// Where a kernel of the operation `name` reports.
  Record record_for(std::string_view name, Device device, Queue& queue);
  bool is_record(const Tensor& tensor);
  /// Notes that such a kernel has been queued.
  void watch(Queue& queue);
  /// Waits for the watched kernels, and raises a ShapeError if one of them reported.
  void raise(Queue& queue);

 private:
  void clear(Queue& queue);

  Driver& driver_;
  std::mutex mutex_;
  Tensor memory_;
  std::vector<std::string_view> names_;
  std::vector<std::shared_ptr<Queue>> watched_;
};

}  // namespace treadle::detail::gpu
