#include "gpu/runtime/tuner.hpp"

#include <chrono>
#include <future>
#include <limits>
#include <set>
#include <utility>

#include "core/fail.hpp"
#include "gpu/runtime/disk_cache.hpp"
#include "gpu/scratch.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

/// The least time of a few rounds, each long enough to hide the wait at its end.
template <class Work>
double seconds_for(Queue& queue, Work work) {
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 4; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    queue.finish();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    least = std::min(least, taken.count());
  }
  return least;
}

/// Real memory in the layout of a tensor that has none yet.
Tensor stand_in(Launcher& launcher, const Tensor& tensor) {
  const Extent extent = extent_of(tensor.shape(), tensor.strides());
  const std::int64_t offset = round_up(-extent.first, 16) + (is_aligned(tensor, 16) ? 0 : 1);
  const Tensor memory = allocate_scratch(offset + extent.last, tensor.dtype(), tensor.device());
  fill(launcher, memory, 0.7);
  return view_of(memory, tensor.shape(), tensor.strides(), offset);
}

/// As in a compiled function: work on constants is done once, and the rest is recorded.
double replayed_seconds(Launcher launcher, const Call& call, const VariantFamily& family,
                        const Variant& variant, int repeats) {
  Tasks tasks;
  launcher.prepared = &tasks;
  run_variant(launcher, call, family, variant);
  std::set<const Storage*> varying;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    if (!launcher.constants[slot]) varying.insert(&storage_of(call.inputs[slot]));
  }
  std::vector<Task*> once;
  for (const auto& task : tasks) {
    task->run(launcher.queue);
    if (std::none_of(task->reads.begin(), task->reads.end(),
                     [&](const Tensor& read) { return varying.contains(&storage_of(read)); })) {
      continue;
    }
    for (const Tensor& written : task->writes) varying.insert(&storage_of(written));
    once.push_back(task.get());
  }
  std::vector<Task*> round;
  for (int i = 0; i < repeats; ++i) round.insert(round.end(), once.begin(), once.end());
  const std::unique_ptr<Task> recording = launcher.recorder.record(round);
  return seconds_for(launcher.queue, [&] { recording->run(launcher.queue); });
}

/// The kernels with the best estimates, and the best of each method, each with its best few splits.
std::vector<Variant> shortlist(std::span<const Variant> variants) {
  constexpr std::size_t most_kernels = 5;
  constexpr std::size_t most_splits = 3;
  std::multiset<std::string> taken;
  std::set<Variant::Method> methods;
  std::size_t kernels = 0;
  std::vector<Variant> list;
  for (const Variant& variant : variants) {
    Variant unsplit = variant;
    unsplit.parts = 1;
    const std::size_t splits = taken.count(unsplit.name());
    const bool has_known_method = !methods.insert(variant.method).second;
    if (splits == most_splits || (splits == 0 && kernels++ >= most_kernels && has_known_method))
      continue;
    taken.insert(unsplit.name());
    list.push_back(variant);
  }
  return list;
}

/// Compiling takes far longer than timing, and planning alone compiles. An error shows again later.
void compile_together(const Launcher& launcher, const Call& call, const VariantFamily& family,
                      const std::vector<Variant>& variants) {
  std::vector<std::future<void>> compiles;
  for (const Variant& variant : variants) {
    if (!variant.is_tiled()) continue;
    compiles.push_back(std::async(std::launch::async | std::launch::deferred, [&] {
      Tasks never_run;
      Launcher planner = launcher;
      planner.prepared = &never_run;
      family.run(planner, call, variant);
    }));
  }
}

Variant time_variants(Launcher eager, Call call, const VariantFamily& family,
                      const std::vector<Variant>& variants) {
  const TracerScope real_memory(nullptr);
  const bool is_compiled = std::exchange(eager.prepared, nullptr) != nullptr;
  if (is_compiled) {
    for (Tensor& input : call.inputs) input = stand_in(eager, input);
    call.out = stand_in(eager, call.out);
  }
  compile_together(eager, call, family, variants);
  constexpr double round_cycles = 1e6;
  const int repeats = static_cast<int>(std::clamp(round_cycles / variants[0].cycles, 2.0, 30.0));
  const Variant* best = variants.data();
  double least = std::numeric_limits<double>::infinity();
  for (const Variant& variant : variants) {
    try {
      const double seconds = is_compiled ? replayed_seconds(eager, call, family, variant, repeats)
                                         : seconds_for(eager.queue, [&] {
                                             for (int i = 0; i < repeats; ++i)
                                               run_variant(eager, call, family, variant);
                                           });
      if (seconds < least) std::tie(least, best) = std::pair(seconds, &variant);
    } catch (const OutOfMemory&) {
      continue;  // another variant may need less scratch
    }
  }
  return *best;
}

}  // namespace

Variant fastest_variant(Launcher& launcher, const Call& call, const VariantFamily& family,
                        std::span<const Variant> variants, const std::string& key) {
  const std::vector<Variant> list = shortlist(variants);
  if (list.size() == 1) return list[0];
  std::string label = fmt::format("{}\n{}\n{}\n", launcher.driver.info().name,
                                  launcher.driver.compiler_identity(), key);
  for (const Variant& variant : list) label += variant.name() + "\n";
  const CacheEntry entry("tuning", "choice", label);
  const std::optional<std::string> kept = entry.read();
  for (const Variant& variant : list) {
    if (variant.name() == kept) return variant;
  }
  Variant fastest = time_variants(launcher, call, family, list);
  entry.write(fastest.name());
  return fastest;
}

}  // namespace treadle::detail::gpu
