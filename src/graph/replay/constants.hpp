// Work that depends only on captured tensors, such as packing weights. Its results are kept once
// for all of a function's traces, and each is made again only after a write to its own sources.
#pragma once

#include "graph/replay/memory_plan.hpp"

namespace treadle::detail {

struct Constant {
  std::shared_ptr<Storage> memory;
  /// Of its sources when it was made.
  std::optional<std::uint64_t> revision{};
};

/// How a storage gets its bytes from captured ones.
struct Derivation {
  /// The job's recipe, then what it reads and overwrites, by the addresses of those derivations and
  /// captured storages.
  std::string key;
  std::shared_ptr<const Call> call;
  std::vector<std::shared_ptr<Derivation>> inputs{};
  std::weak_ptr<Constant> constant{};
};

/// Holds each derivation once, for as long as a trace does.
class ConstantStore {
 public:
  std::shared_ptr<Derivation> find_or_add(Derivation derivation);

 private:
  std::unordered_multimap<std::string, std::weak_ptr<Derivation>> known_;
  std::size_t next_sweep_ = 0;
};

/// One trace's constant jobs.
class Folding {
 public:
  Folding() = default;
  /// `kept` are the storages that they leave for the other jobs.
  Folding(std::vector<Job> jobs, std::span<Storage* const> kept);

  /// Binds those storages, runs what is out of date, and orders reads on the current queues.
  void prepare(ConstantStore& store);
  /// Other code can now write a source unseen, so these jobs are no longer constant.
  bool has_shared_source() const;

  std::span<const Job> jobs() const { return jobs_; }
  bool keeps(const Storage& storage) const { return kept_.contains(&storage); }
  std::int64_t bytes() const;

 private:
  struct Kept {
    Storage* symbolic = nullptr;
    std::shared_ptr<Derivation> derivation{};
    std::shared_ptr<Constant> constant{};
  };

  void link(ConstantStore& store);
  void refresh();
  void run(std::span<const Job* const> jobs) const;

  std::vector<Job> jobs_;
  std::vector<Storage*> sources_;
  std::unordered_map<const Storage*, Kept> kept_;
  /// For each constant, the storage that is finished first.
  std::vector<const Kept*> makers_;
  bool is_linked_ = false;
  std::optional<std::uint64_t> seen_revisions_;
};

}  // namespace treadle::detail
