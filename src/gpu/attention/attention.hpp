// What the planners of Attention share.
#pragma once

#include <string>
#include <vector>

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

struct AttentionVariant {
  /// Null for plain arithmetic.
  const MatrixCores* cores = nullptr;
  /// A group's rows, and how many keys it takes at a time.
  std::int64_t rows = 0;
  std::int64_t keys = 0;
  /// Of keys and values in shared memory.
  std::int64_t stages = 1;
  bool uses_tma = false;
  /// The keys are split into so many parts, each with groups of its own.
  std::int64_t parts = 1;

  /// As TREADLE_VARIANT and a plan spell it: "attention:warp_cores-64x64x2-split4".
  std::string name() const;
};

/// A call as batches of rows. Where queries are few, the heads that share their keys are further
/// rows, so that the keys are read once.
struct AttentionShape {
  explicit AttentionShape(const Call& call);

  const Call& call;
  const Attention& attention;
  AttentionLoops loops;
  Loops batch;
  Loops rows;

  bool is_folded() const { return rows.count() != loops.queries.count(); }
  bool needs_wide_indices() const;
};

/// The parts that give each compute unit about `fill` groups, if `tiles` would leave some idle.
std::int64_t key_parts(const Launcher& launcher, const AttentionShape& shape,
                       const AttentionVariant& variant, std::int64_t tiles, int fill);

/// One variant's launch, and where it has split the keys, the one that joins the parts.
class AttentionLaunch {
 public:
  /// The kernel keeps its scores short of the factor `late_scale`.
  AttentionLaunch(Launcher& launcher, const AttentionShape& shape, const AttentionVariant& variant,
                  double late_scale);

  /// Binds the loops, the mask, visibility.kernel, and the epilogue or the parts' memory. Then
  /// `describe(KernelBuilder&)` adds the rest.
  template <class Describe>
  void run(const KernelFile& file, const Grid& grid, Describe describe) {
    launcher_.launch(file, grid, [&](KernelBuilder& kernel) {
      describe_common(kernel);
      describe(kernel);
    });
    finish();
  }

 private:
  void describe_common(KernelBuilder& kernel) const;
  void describe_results(KernelBuilder& kernel, Parameter::Kind of_parts) const;
  void finish();

  Launcher& launcher_;
  const AttentionShape& shape_;
  const AttentionVariant& variant_;
  double late_scale_;
  /// For each part of each row: the largest score and the total weight, and the weighted values.
  Tensor part_weights_;
  Tensor part_sums_;
};

/// Each gives all that can run, and first the one that its rule prefers.
std::vector<AttentionVariant> plain_attention_variants(const Launcher& launcher,
                                                       const AttentionShape& shape);
std::vector<AttentionVariant> flash_variants(const Launcher& launcher, const AttentionShape& shape,
                                             const MatrixCores& cores);

void run_plain_attention(Launcher& launcher, const AttentionShape& shape,
                         const AttentionVariant& variant);
void run_flash_attention(Launcher& launcher, const AttentionShape& shape,
                         const AttentionVariant& variant);

}  // namespace treadle::detail::gpu
