// The work that the soak test's threads draw from, each piece with its answer.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "treadle/treadle.hpp"

namespace treadle::soak {

using Results = std::vector<Tensor>;

struct Problem {
  std::string name;
  /// Uploads the inputs and queues the work on the current stream, without waiting.
  std::function<Results()> start;
  /// What is wrong with the results, or nothing. Any thread may call it.
  std::function<std::string(const Results&)> check;
};

/// Holds the tensors and compiled functions that all threads share, on the default device.
class Exercises {
 public:
  Exercises();

  /// Consecutive seeds take the kinds of work in turn. A seed always gives the same problem.
  Problem draw(std::uint64_t seed) const;

  struct Shared;

 private:
  std::shared_ptr<const Shared> shared_;
};

}  // namespace treadle::soak
