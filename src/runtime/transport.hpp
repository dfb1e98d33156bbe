// What the collectives ask of a way to move tensors between processes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::distributed {

enum class Reduction : std::uint8_t { sum, max, min };

/// Moves row-major tensors that are not empty, and that nothing else is using.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual const char* name() const = 0;
  /// Where its tensors must be.
  virtual Device device() const = 0;
  /// The type is a compute type other than bool. `max` and `min` may drop a NaN.
  virtual void all_reduce(const Tensor& values, Reduction reduction) = 0;
  virtual void broadcast(const Tensor& values, int root) = 0;
  virtual void all_gather(const Tensor& own, const Tensor& all) = 0;
};

/// The processes, as a transport needs them in order to start. The last three are collectives.
class Peers {
 public:
  virtual ~Peers() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Refuses, in every process, unless all give the same `call` and none has ended. Gives whether
  /// all of them `vote`.
  virtual bool agree(std::string_view op, const std::string& call, bool vote) = 0;
  /// Each process's text, cut to a few hundred bytes.
  virtual std::vector<std::string> gather_text(const std::string& text) = 0;
  virtual void broadcast_bytes(void* bytes, std::size_t count, int root) = 0;
};

// A direct transport goes from GPU to GPU. A driver defines these two.
bool may_connect_directly(Device device);
/// A collective, in which each process gives such a device. Null in all of them if it cannot be
/// had.
std::unique_ptr<Transport> connect_directly(Peers& peers, Device device);

inline std::size_t bytes_of(const Tensor& x) {
  return static_cast<std::size_t>(x.size()) * itemsize(x.dtype());
}

}  // namespace treadle::distributed
