#include "graph/memory_plan.hpp"

namespace treadle::detail {
namespace {

struct Life {
  Storage* storage = nullptr;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct Buffer {
  DeviceState* device = nullptr;
  std::int64_t bytes = 0;
  std::size_t busy_until = 0;
  std::vector<Storage*> tenants;
};

/// In order of birth.
std::vector<Life> lives_in(std::span<const Job> jobs,
                           const std::function<bool(const Storage&)>& is_mine) {
  std::vector<Life> lives;
  std::unordered_map<const Storage*, std::size_t> known;
  for (std::size_t position = 0; position < jobs.size(); ++position) {
    for_each_tensor(jobs[position], [&](const Tensor& tensor) {
      Storage& storage = storage_of(tensor);
      if (!is_mine(storage)) return;
      const auto entry = known.try_emplace(&storage, lives.size());
      if (entry.second) lives.push_back({&storage, position, position});
      lives[entry.first->second].last = position;
    });
  }
  return lives;
}

/// The smallest free buffer that fits, or else the largest, which will grow. Null if none is free.
Buffer* best_free(std::vector<Buffer>& buffers, const Life& life) {
  const std::int64_t wanted = life.storage->symbolic_bytes();
  const auto rank = [&](const Buffer& buffer) {
    return std::pair(buffer.bytes < wanted, std::abs(buffer.bytes - wanted));
  };
  Buffer* best = nullptr;
  for (Buffer& buffer : buffers) {
    if (buffer.device != &life.storage->device() || buffer.busy_until >= life.first) continue;
    if (best == nullptr || rank(buffer) < rank(*best)) best = &buffer;
  }
  return best;
}

}  // namespace

MemoryPlan::MemoryPlan(std::span<const Job> jobs,
                       const std::function<bool(const Storage&)>& is_mine) {
  std::vector<Buffer> buffers;
  for (const Life& life : lives_in(jobs, is_mine)) {
    Buffer* buffer = best_free(buffers, life);
    if (buffer == nullptr) buffer = &buffers.emplace_back();
    buffer->device = &life.storage->device();
    buffer->bytes = std::max(buffer->bytes, life.storage->symbolic_bytes());
    buffer->busy_until = life.last;
    buffer->tenants.push_back(life.storage);
  }
  for (const Buffer& buffer : buffers) {
    buffers_.push_back(make_storage(*buffer.device, buffer.bytes));
    bytes_ += buffer.bytes;
    for (Storage* tenant : buffer.tenants) tenant->bind(*buffers_.back());
  }
}

void MemoryPlan::prepare() const {
  for (const auto& buffer : buffers_) buffer->prepare_write(buffer->device().current_queue());
}

}  // namespace treadle::detail
