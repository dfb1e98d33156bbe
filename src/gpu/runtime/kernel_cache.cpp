#include "gpu/runtime/kernel_cache.hpp"

#include "core/fail.hpp"
#include "gpu/runtime/disk_cache.hpp"

namespace treadle::detail::gpu {

KernelCache::Entry& KernelCache::entry_for(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  return entries_[key];
}

std::unique_ptr<Program> KernelCache::build(const KernelSource& source) {
  const std::string text = driver_.translate(source);
  const CacheEntry on_disk(
      "kernels", source.name,
      fmt::format("{}\n{}\n{}", driver_.compiler_identity(), text.size(), text));
  std::unique_ptr<Program> program;
  if (const auto binary = on_disk.read()) program = driver_.load(source, *binary);
  if (!program) {
    std::string binary;
    program = driver_.compile(source, text, binary);
    ++compiles_;
    if (!binary.empty()) on_disk.write(binary);
  }
  program->needs_whole_grid = (source.helpers + source.body).find("group_count(") != text.npos;
  return program;
}

}  // namespace treadle::detail::gpu
