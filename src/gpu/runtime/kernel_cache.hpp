// Compiled kernels, kept in memory and on disk.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

class KernelCache {
 public:
  explicit KernelCache(Driver& driver) : driver_(driver) {}

  /// The program for `key`. Threads that want the same new one wait for a single compile, and a
  /// compile that fails is tried again by the next caller.
  template <class WriteSource>
  Program& get(const std::string& key, WriteSource write_source) {
    Entry& entry = entry_for(key);
    if (entry.is_built) return *entry.program;
    const std::scoped_lock lock(entry.mutex);
    if (!entry.program) entry.program = build(write_source());
    entry.is_built = true;
    return *entry.program;
  }

  std::int64_t compiles() const { return compiles_; }

 private:
  struct Entry {
    std::mutex mutex;
    std::unique_ptr<Program> program;
    std::atomic<bool> is_built = false;
  };

  Entry& entry_for(const std::string& key);
  std::unique_ptr<Program> build(const KernelSource& source);

  Driver& driver_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::atomic<std::int64_t> compiles_ = 0;
};

}  // namespace treadle::detail::gpu
