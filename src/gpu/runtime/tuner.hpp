// Chooses among variants by timing them.
#pragma once

#include "gpu/runtime/variants.hpp"

namespace treadle::detail::gpu {

/// `variants` come with the best estimates first. The choice is kept on disk under `key`.
Variant fastest_variant(Launcher& launcher, const Call& call, const VariantFamily& family,
                        std::span<const Variant> variants, const std::string& key);

}  // namespace treadle::detail::gpu
