#include "graph/replay/constants.hpp"

#include "treadle/detail/interrupts.hpp"

namespace treadle::detail {

std::shared_ptr<Derivation> ConstantStore::find_or_add(Derivation derivation) {
  const auto [first, last] = known_.equal_range(derivation.key);
  for (auto entry = first; entry != last; ++entry) {
    std::shared_ptr<Derivation> known = entry->second.lock();
    if (known && (!known->call || has_same_formula(*known->call, *derivation.call))) return known;
  }
  if (known_.size() >= next_sweep_) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * known_.size();
  }
  auto added = std::make_shared<Derivation>(std::move(derivation));
  known_.emplace(added->key, added);
  return added;
}

Folding::Folding(std::vector<Job> jobs, std::span<Storage* const> kept)
    : jobs_(std::move(jobs)),
      sources_(
          storages_read(jobs_, [](const Storage& storage) { return !storage.is_symbolic(); })) {
  for (Storage* storage : kept) kept_[storage] = {storage};
}

bool Folding::has_shared_source() const {
  return std::ranges::any_of(sources_, &Storage::is_shared);
}

std::int64_t Folding::bytes() const {
  std::int64_t total = 0;
  for (const auto& [storage, kept] : kept_) total += storage->symbolic_bytes();
  return total;
}

void Folding::prepare(ConstantStore& store) {
  if (!is_linked_) link(store);
  // Revisions only rise, so their sum changes whenever one does.
  std::uint64_t revisions = 0;
  for (const Storage* source : sources_) revisions += source->revision();
  if (seen_revisions_ != revisions) refresh();
  seen_revisions_ = revisions;
  for (const Kept* kept : makers_) {
    if (!kept->symbolic->device().is_cpu()) prepare_read(*kept->constant->memory);
  }
}

void Folding::link(ConstantStore& store) {
  std::unordered_map<const Storage*, std::shared_ptr<Derivation>> latest;
  std::unordered_map<const Storage*, const Job*> last_writers;
  for (const Job& job : jobs_) {
    Derivation made{job.recipe(), job.call};
    append_bytes(made.key, job.device);
    for_each_tensor(job, [&](const Tensor& tensor) {
      const Storage& storage = storage_of(tensor);
      const void* source = &storage;
      if (storage.is_symbolic()) source = made.inputs.emplace_back(latest[&storage]).get();
      append_bytes(made.key, source);
      append_bytes(made.key, storage.symbolic_bytes());
    });
    for (const Tensor& written : job.task->writes) {
      made.key += '+';
      latest[&storage_of(written)] = store.find_or_add(made);
      last_writers[&storage_of(written)] = &job;
    }
  }

  std::unordered_map<const Constant*, const Kept*> makers;
  for (auto& [storage, kept] : kept_) {
    // No job writes a tensor from `empty`.
    kept.derivation = latest[storage] ? latest[storage] : std::make_shared<Derivation>();
    kept.constant = kept.derivation->constant.lock();
    if (!kept.constant) {
      kept.derivation->constant = kept.constant = std::make_shared<Constant>(
          Constant{make_storage(storage->device(), storage->symbolic_bytes())});
    }
    kept.symbolic->bind(*kept.constant->memory);
    const Kept*& maker = makers[kept.constant.get()];
    if (maker == nullptr || last_writers[storage] < last_writers[maker->symbolic]) maker = &kept;
  }
  makers_.clear();
  for (const auto& [constant, maker] : makers) makers_.push_back(maker);
  is_linked_ = true;
}

void Folding::refresh() {
  std::unordered_map<const Storage*, std::uint64_t> revisions;
  for (const Storage* source : sources_) revisions[source] = source->revision();
  for (const Job& job : jobs_) {
    std::uint64_t mixed = 0;
    for_each_tensor(
        job, [&](const Tensor& x) { mixed = random_bits(revisions[&storage_of(x)], mixed); });
    for (const Tensor& written : job.task->writes) revisions[&storage_of(written)] = mixed;
  }

  std::vector<const Kept*> stale;
  StorageSet needed;
  for (const Kept* kept : makers_) {
    if (kept->constant->revision == revisions[kept->symbolic]) continue;
    stale.push_back(kept);
    needed.insert(kept->symbolic);
    kept->constant->revision.reset();
    prepare_write(*kept->constant->memory);
  }
  std::vector<const Job*> chosen;
  for (auto job = jobs_.rbegin(); job != jobs_.rend(); ++job) {
    const auto is_needed = [&](const Tensor& x) { return needed.contains(&storage_of(x)); };
    if (std::ranges::none_of(job->task->writes, is_needed)) continue;
    chosen.push_back(&*job);
    for (const Tensor& read : job->task->reads) {
      Storage& storage = storage_of(read);
      if (keeps(storage)) {
        prepare_read(*kept_.at(&storage).constant->memory);
      } else if (storage.is_symbolic()) {
        needed.insert(&storage);
      } else {
        prepare_read(storage);
      }
    }
  }
  std::ranges::reverse(chosen);
  run(chosen);
  for (const Kept* kept : stale) kept->constant->revision = revisions[kept->symbolic];
}

void Folding::run(std::span<const Job* const> jobs) const {
  Arena arena;
  MemoryPlan(jobs, [&](const Storage& storage) {
    return storage.is_symbolic() && !keeps(storage);
  }).prepare(arena);
  std::set<DeviceState*> checking;
  for (const Job* job : jobs) {
    poll_interrupts();
    job->run();
    if (job->defers_index_check) checking.insert(job->device);
  }
  // A constant from a bad index must stay stale, so that every call reports it.
  for (DeviceState* device : checking) device->index_checks().raise(*device->current_queue());
}

}  // namespace treadle::detail
