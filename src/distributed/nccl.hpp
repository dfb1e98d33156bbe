#pragma once

#include <memory>

#include "distributed/world.hpp"

namespace treadle::distributed {

/// A collective, in which each process gives its CUDA device. Null in all of them if any lacks
/// NCCL, or if two share a GPU, which NCCL refuses.
std::unique_ptr<Transport> connect_nccl(World& world, Device device);

}  // namespace treadle::distributed
