// The ways to run a Matmul or a Conv, and the choice among them.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "gpu/accelerators.hpp"

namespace treadle::detail::gpu {

struct Launcher;

/// gemm.kernel and gemm_cores.kernel explain these.
struct GemmTiling {
  std::array<std::int64_t, 2> tile{};
  /// The thread tile, or on matrix cores the warp tile: the results of one thread, or of one team.
  std::array<std::int64_t, 2> own{};
  std::int64_t tile_k = 0;
  std::int64_t stages = 2;
  /// Groups that should fit on a compute unit at once.
  int resident = 1;
  /// The share of the device's arithmetic that it reaches when the device is full.
  double efficiency = 0;
  /// Sliced-K: how many teams share each warp tile, with a part of the slice's depth each.
  std::int64_t teams_k = 1;
  /// The steps of each slice that wait in registers while its one stage is refilled.
  std::int64_t held_steps = 0;
  /// With a TMA: how many groups have side 1's slices in common, and copy a share of them.
  std::int64_t cluster = 1;
};

struct Variant {
  enum class Method : std::uint8_t { plain, cores, tma, winograd, library };

  Method method = Method::plain;
  /// An estimate of its time.
  double cycles = 0;
  /// For Winograd's method, these two are of the direct pass that follows it.
  GemmTiling tiling{};
  const MatrixCores* cores = nullptr;
  /// Split-K: the inner axis is summed in at most this many parts.
  std::int64_t parts = 1;
  std::shared_ptr<LibraryRoutine> routine{};

  bool is_tiled() const { return method != Method::winograd && method != Method::library; }
  /// As TREADLE_VARIANT and the tuner's files spell it: "plain-128x64x16-split4".
  std::string name() const;
  /// Whether its slices reach shared memory without passing through registers.
  bool copies_words() const { return method == Method::tma || tiling.stages > 2; }
};

/// A primitive's own variants. At least one can always run.
struct VariantFamily {
  std::vector<Variant> (*list)(const Launcher& launcher, const Call& call);
  void (*run)(Launcher& launcher, const Call& call, const Variant& variant);
};

/// Runs a variant of `family`, or a library's routine.
void run_variant(Launcher& launcher, const Call& call, const VariantFamily& family,
                 const Variant& variant);

/// One device's choices: by estimate, by TREADLE_VARIANT, or with TREADLE_TUNE=1 by timing.
class VariantChoices {
 public:
  VariantChoices();
  void run_best(Launcher& launcher, const Call& call, const VariantFamily& family);
  bool is_forcing() const { return !forced_.empty(); }
  /// Whether TREADLE_VARIANT asks for a variant of this name.
  bool forces(std::string_view name) const {
    return is_forcing() && name.find(forced_) != name.npos;
  }

 private:
  Variant choose(Launcher& launcher, const Call& call, const VariantFamily& family,
                 const std::string& key) const;

  std::string forced_;
  bool tunes_;
  bool uses_libraries_;
  std::mutex mutex_;
  std::unordered_map<std::string, Variant> chosen_;
};

}  // namespace treadle::detail::gpu
