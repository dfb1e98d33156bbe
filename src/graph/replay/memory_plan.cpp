#include "graph/replay/memory_plan.hpp"

namespace treadle::detail {
namespace {

struct Life {
  Storage* storage = nullptr;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct Buffer {
  std::int64_t bytes = 0;
  std::vector<Storage*> tenants;
};

/// In order of birth.
std::vector<Life> lives_in(std::span<const Job* const> jobs,
                           const std::function<bool(const Storage&)>& is_mine) {
  std::vector<Life> lives;
  std::unordered_map<const Storage*, std::size_t> known;
  for (std::size_t position = 0; position < jobs.size(); ++position) {
    for_each_tensor(*jobs[position], [&](const Tensor& tensor) {
      Storage& storage = storage_of(tensor);
      if (!is_mine(storage)) return;
      const auto entry = known.try_emplace(&storage, lives.size());
      if (entry.second) lives.push_back({&storage, position, position});
      lives[entry.first->second].last = position;
    });
  }
  return lives;
}

/// One device's buffers, while lives move in by order of birth.
class Lodging {
 public:
  /// Takes the smallest free buffer that fits, or else the largest, which grows.
  void move_in(const Life& life) {
    for (; !busy_.empty() && busy_.begin()->first < life.first; busy_.erase(busy_.begin())) {
      free_.emplace(buffers[busy_.begin()->second].bytes, busy_.begin()->second);
    }
    const std::int64_t wanted = life.storage->symbolic_bytes();
    std::size_t chosen = buffers.size();
    if (free_.empty()) {
      buffers.emplace_back();
    } else {
      const auto fitting = free_.lower_bound(wanted);
      chosen = free_.extract(fitting != free_.end() ? fitting : std::prev(fitting)).mapped();
    }
    buffers[chosen].bytes = std::max(buffers[chosen].bytes, wanted);
    buffers[chosen].tenants.push_back(life.storage);
    busy_.emplace(life.last, chosen);
  }

  std::vector<Buffer> buffers;

 private:
  // Positions in `buffers`, by size and by the last job that uses them.
  std::multimap<std::int64_t, std::size_t> free_;
  std::multimap<std::size_t, std::size_t> busy_;
};

}  // namespace

void Arena::admit(const std::shared_ptr<const SlotSizes>& sizes) {
  std::erase_if(users_, [](const auto& user) { return user.expired(); });
  users_.push_back(sizes);
  SlotSizes wanted;
  for (const auto& user : users_) {
    const std::shared_ptr<const SlotSizes> held = user.lock();
    if (!held) continue;
    for (const auto& [slot, bytes] : *held) wanted[slot] = std::max(wanted[slot], bytes);
  }
  for (const auto& [slot, bytes] : wanted) buffers_.try_emplace(slot);
  for (auto& [slot, buffer] : buffers_) {
    // With ever-changing shapes, shrinking at once would mean growing again soon.
    const std::int64_t bytes = wanted[slot];
    if (bytes <= buffer.bytes && 2 * bytes >= buffer.bytes) continue;
    if (buffer.storage) {
      buffer.storage->give_to_system();
      ++generation_;
    }
    buffer = {bytes, nullptr};
  }
}

Storage& Arena::buffer(const Slot& slot) {
  Buffer& found = buffers_.at(slot);
  if (!found.storage) found.storage = make_storage(*slot.first, found.bytes);
  return *found.storage;
}

MemoryPlan::MemoryPlan(std::span<const Job* const> jobs,
                       const std::function<bool(const Storage&)>& is_mine) {
  std::map<DeviceState*, Lodging> lodgings;
  for (const Life& life : lives_in(jobs, is_mine)) lodgings[&life.storage->device()].move_in(life);
  for (auto& [device, lodging] : lodgings) {
    std::ranges::stable_sort(lodging.buffers, std::greater(), &Buffer::bytes);
    for (std::size_t rank = 0; rank < lodging.buffers.size(); ++rank) {
      (*sizes_)[{device, rank}] = lodging.buffers[rank].bytes;
      tenants_[{device, rank}] = std::move(lodging.buffers[rank].tenants);
    }
  }
}

void MemoryPlan::prepare(Arena& arena) {
  if (!generation_) arena.admit(sizes_);
  if (generation_ != arena.generation()) {
    buffers_.clear();
    for (const auto& [slot, tenants] : tenants_) {
      buffers_.push_back(&arena.buffer(slot));
      for (Storage* tenant : tenants) tenant->bind(*buffers_.back());
    }
    generation_ = arena.generation();
  }
  for (Storage* buffer : buffers_) prepare_write(*buffer);
}

std::int64_t MemoryPlan::bytes() const {
  std::int64_t total = 0;
  for (const auto& [slot, bytes] : *sizes_) total += bytes;
  return total;
}

}  // namespace treadle::detail
