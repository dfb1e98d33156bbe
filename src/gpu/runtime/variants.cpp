#include "gpu/runtime/variants.hpp"

#include "core/fail.hpp"
#include "core/tensor_impl.hpp"
#include "gpu/launcher.hpp"
#include "gpu/runtime/library.hpp"
#include "gpu/runtime/tuner.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::gpu {
namespace {

/// All that a choice may depend on.
std::string key_of(const Launcher& launcher, const Call& call) {
  std::string key;
  key.reserve(384);
  const auto add = [&](std::span<const std::int64_t> numbers) {
    key.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  };
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    const TensorImpl& impl = call.operand(slot).impl();
    key += {static_cast<char>(impl.dtype), static_cast<char>(impl.shape.size()),
            static_cast<char>(is_aligned(call.operand(slot), 16))};
    add(impl.shape);
    add(impl.strides);
  }
  if (const Conv* conv = convolution_in(call)) {
    add(conv->window.stride);
    add(conv->window.padding);
    add(conv->window.dilation);
  }
  append_bytes(key, launcher.limits.max_group_size);
  for (const Node& node : call.epilogue) key += static_cast<char>(node.op);
  return key += {static_cast<char>(call.primitive.index()), static_cast<char>(precision_of(call)),
                 static_cast<char>(launcher.prepared != nullptr),
                 static_cast<char>(launcher.constants.to_ulong() & 3)};
}

bool is_quicker(const Variant& a, const Variant& b) { return a.cycles < b.cycles; }

}  // namespace

std::string Variant::name() const {
  if (method == Method::winograd) return "winograd";
  if (method == Method::library) return "library";
  std::string_view family = cores != nullptr ? cores->file.name : "plain";
  if (method == Method::tma) family = tiling.cluster > 1 ? "tma_cluster" : "tma";
  return fmt::format("{}-{}x{}x{}-{}{}", family, tiling.tile[0], tiling.tile[1], tiling.tile_k,
                     parts > 1 ? "split" : "whole", parts > 1 ? std::to_string(parts) : "");
}

void run_variant(Launcher& launcher, const Call& call, const VariantFamily& family,
                 const Variant& variant) {
  if (variant.routine) return run_routine(launcher, call, variant.routine);
  family.run(launcher, call, variant);
}

VariantChoices::VariantChoices()
    : forced_(setting("TREADLE_VARIANT").value_or("")),
      tunes_(setting_is_on("TREADLE_TUNE")),
      uses_libraries_(setting("TREADLE_VENDOR_LIBRARIES") != "0") {}

void VariantChoices::run_best(Launcher& launcher, const Call& call, const VariantFamily& family) {
  std::string key = key_of(launcher, call);
  std::unique_lock lock(mutex_);
  auto found = chosen_.find(key);
  if (found == chosen_.end()) {
    lock.unlock();
    Variant fresh = choose(launcher, call, family, key);
    lock.lock();
    constexpr std::size_t most_choices = 2048;
    if (chosen_.size() >= most_choices) chosen_.clear();
    found = chosen_.emplace(std::move(key), std::move(fresh)).first;
  }
  const Variant variant = found->second;
  lock.unlock();
  run_variant(launcher, call, family, variant);
}

Variant VariantChoices::choose(Launcher& launcher, const Call& call, const VariantFamily& family,
                               const std::string& key) const {
  std::vector<Variant> variants = family.list(launcher, call);
  std::stable_sort(variants.begin(), variants.end(), is_quicker);
  const auto is_forced = [&](const Variant& variant) {
    return !forced_.empty() && variant.name().find(forced_) != std::string::npos;
  };
  // Estimates that are further off than this are not worth compiling, or loading a library for.
  const double slowest = variants.front().cycles * (tunes_ ? 1.8 : 1);
  Variant library{Variant::Method::library, library_cycles(call, variants.front())};
  // A library's kernel cannot be cut into pieces for a watchdog.
  const bool may_use_library = uses_libraries_ && launcher.seconds <= longest_submission;
  if (may_use_library && (library.cycles < slowest || is_forced(library))) {
    library.routine = find_routine(launcher, call);
    if (library.routine) {
      variants.insert(std::upper_bound(variants.begin(), variants.end(), library, is_quicker),
                      library);
    }
  }
  const auto forced = std::find_if(variants.begin(), variants.end(), is_forced);
  if (forced != variants.end()) return *forced;
  if (!tunes_) return variants.front();
  std::erase_if(variants, [&](const Variant& variant) { return variant.cycles > slowest; });
  return fastest_variant(launcher, call, family, variants, key);
}

}  // namespace treadle::detail::gpu
