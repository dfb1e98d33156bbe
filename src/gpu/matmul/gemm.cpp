#include "gpu/matmul/gemm.hpp"

#include <limits>

#include "core/fail.hpp"
#include "gpu/matmul/gemm_tma.hpp"
#include "gpu/reduce/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

const char* fetch_order_word(FetchOrder choice) {
  switch (choice) {
    case FetchOrder::row_vectors: return "ROW_VECTORS";
    case FetchOrder::k_first: return "K_FIRST";
    case FetchOrder::rows_first: return "ROWS_FIRST";
  }
  return nullptr;
}

constexpr KernelFile gemm_file{"gemm", gemm_kernel};
constexpr KernelFile gemm_cores_file{"gemm_cores", gemm_cores_kernel};
constexpr KernelFile gemm_planes_file{"gemm_planes", gemm_planes_kernel};
constexpr KernelFile gemm_tiles_file{"gemm_tiles", gemm_tiles_kernel};
constexpr KernelFile matrix_side_file{"matrix_side", matrix_side_kernel};

/// Adds up `part_sums`, which is (parts, batches, rows, padded columns), and runs the epilogue.
void finish_parts(Launcher& launcher, const Call& call, const Gemm& gemm, const Tensor& part_sums) {
  std::array<Loops, 3> nests{gemm.batch, gemm.sides[0].positions, gemm.sides[1].positions};
  for (std::size_t nest = 0; nest < nests.size(); ++nest) {
    nests[nest].strides[0] = row_major_strides(nests[nest].sizes);
    for (std::int64_t& stride : nests[nest].strides[0]) stride *= part_sums.strides()[nest + 1];
    nests[nest].strides[1] = filled_dims(nests[nest].rank(), 0);
  }
  RowLoops loops{nest_loops({&nests[0], &nests[1], &nests[2]}),
                 single_loop(call, part_sums.shape()[0], Strides(part_sums.strides()[0]))};
  Call total = call;
  total.inputs[0] = part_sums;
  run_reduce(launcher, total, {.source = {{Op::input, part_sums.dtype(), {0}}}, .source_inputs = 1},
             loops);
}

/// What is broadcast counts once.
double stored_bytes(const Tensor& tensor) {
  double bytes = static_cast<double>(item_bytes(tensor.dtype()));
  for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    if (tensor.strides()[axis] != 0) bytes *= static_cast<double>(tensor.shape()[axis]);
  }
  return bytes;
}

/// Threads write vectors along side 1, so that should be where the output is packed.
bool must_swap_sides(const Call& call, const Gemm& gemm) {
  const auto step = [&](std::size_t side) {
    const std::int64_t stride = gemm.sides[side].positions.strides[call.out_slot()].back();
    return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
  };
  return step(1) > step(0);
}

void bind_words(KernelBuilder& kernel, int tag, const Tensor& tensor) {
  kernel.buffer_of_words({"source", tag}, tensor);
  kernel.text([&] {
    return fmt::format(
        "#define READ_{0}(words, offset) {{ int4 raw = source_{0}[(offset) >> 3]; "
        "words[0] = raw.x; words[1] = raw.y; words[2] = raw.z; words[3] = raw.w; }}\n",
        tag);
  });
}

void bind_fetches(KernelBuilder& kernel, const Gemm& gemm, int tag) {
  const GemmSide& side = gemm.sides[tag];
  kernel.define({"VECTORS", tag}, side.has_vectors ? 1 : 0);
  kernel.define_choice({"ORDER", tag}, side.order, fetch_order_word);
  if (gemm.unit == 8 && side.has_vectors) {
    bind_words(kernel, tag, side.tensor);
  } else {
    (side.has_vectors ? bind_vectors : bind_elements)(kernel, tag, side.tensor);
  }
  side.describe(kernel, tag);
  kernel.define({"GUARD_ROWS", tag}, side.guard.defined() ? guard_rows : 0);
  if (side.guard.defined()) kernel.buffer({"guard", tag}, side.guard, Parameter::Kind::input);
}

void bind_cores(KernelBuilder& kernel, const Call& call, const Variant& variant, const Grid& grid) {
  const MatrixCores& cores = *variant.cores;
  kernel.include(gemm_planes_file);
  define_fragments(kernel, cores, call.inputs[0].dtype() != float16);
  kernel.include(cores.file);
  kernel.define("PLANES", planes_of(call));
  kernel.define("IS_CROWDED", is_crowded(variant, planes_of(call)) ? 1 : 0);
  kernel.define("STAGES", variant.tiling.stages);
  kernel.define("HELD_STEPS", variant.tiling.held_steps);
  kernel.define("STAGGERS", variant.tiling.stages == 2 && variant.tiling.resident == 1 ? 1 : 0);
  kernel.define("SHARED_BYTES", shared_bytes_of(variant, planes_of(call)));
  kernel.define("SIZED_AT_LAUNCH", grid.shared_bytes > 0 ? 1 : 0);
}

/// Launches a kernel whose threads fetch the slices, with one group for each tile and part.
template <class BindResults>
void launch_tiles(Launcher& launcher, const Call& call, const Gemm& gemm, const Variant& variant,
                  BindResults bind_results) {
  const GemmTiling& tiling = variant.tiling;
  const std::int64_t tiles = ceil_div(gemm.sides[0].positions.count(), tiling.tile[0]) *
                             ceil_div(gemm.sides[1].positions.count(), tiling.tile[1]);
  Grid grid{tiles * gemm.batch.count() * part_count(gemm, variant), threads_of(variant),
            gemm.is_wide || is_wide(call), tiling.resident};
  if (variant.cores != nullptr)
    grid.shared_bytes =
        launcher.sized_at_launch(*variant.cores, shared_bytes_of(variant, planes_of(call)));
  const KernelFile& file = variant.cores != nullptr ? gemm_cores_file : gemm_file;
  launcher.launch(file, grid, [&](KernelBuilder& kernel) {
    bind_tiling(kernel, gemm, variant);
    if (variant.cores != nullptr) bind_cores(kernel, call, variant, grid);
    kernel.define("UNIT", gemm.unit);
    kernel.define("PHASES", gemm.batch_is_phases ? 1 : 0);
    bind_fetches(kernel, gemm, 0);
    bind_fetches(kernel, gemm, 1);
    bind_results(kernel);
  });
}

/// The depth of each part of split-K.
std::int64_t span_of(const Gemm& gemm, const Variant& variant) {
  return round_up(ceil_div(gemm.depth, variant.parts), variant.tiling.tile_k);
}

}  // namespace

std::int64_t part_count(const Gemm& gemm, const Variant& variant) {
  return ceil_div(gemm.depth, span_of(gemm, variant));
}

void bind_tiling(KernelBuilder& kernel, const Gemm& gemm, const Variant& variant) {
  const GemmTiling& tiling = variant.tiling;
  kernel.include(gemm_tiles_file);
  kernel.define_value_type(compute_type(gemm.sides[0].tensor.dtype()));
  kernel.define("TILE_K", tiling.tile_k);
  kernel.index("batches", gemm.batch.count());
  kernel.index("depth", gemm.depth);
  kernel.index("span", span_of(gemm, variant));
  for (const std::size_t tag : {0, 1}) {
    const GemmSide& side = gemm.sides[tag];
    kernel.define({"TILE", tag}, tiling.tile[tag]);
    kernel.define({"OWN", tag}, tiling.own[tag]);
    kernel.define({"TRANSPOSED", tag}, side.order == FetchOrder::row_vectors ? 1 : 0);
    kernel.index({"extent", tag}, side.positions.count());
    kernel.index({"tiles", tag}, ceil_div(side.positions.count(), tiling.tile[tag]));
  }
}

std::int64_t unit_of(const Call& call, const Variant& variant) {
  return variant.cores != nullptr && planes_of(call) == 1 ? 8 : 4;
}

void set_matrix_side(Gemm& gemm, std::size_t side, const Tensor& tensor, std::int64_t row_stride,
                     std::int64_t k_stride, bool is_padded) {
  GemmSide& matrix = gemm.sides[side];
  const bool runs_along_k =
      is_padded ? row_stride != 1 : row_stride == 0 || std::abs(k_stride) <= std::abs(row_stride);
  std::int64_t must_divide =
      runs_along_k ? gemm.depth | row_stride : matrix.positions.count() | k_stride;
  for (const std::int64_t stride : gemm.batch.strides[side]) must_divide |= stride;
  matrix.tensor = tensor;
  matrix.has_vectors =
      is_padded || ((runs_along_k ? k_stride : row_stride) == 1 && must_divide % gemm.unit == 0 &&
                    is_aligned(tensor, gemm.unit * item_bytes(tensor.dtype())));
  const FetchOrder along_rows =
      matrix.has_vectors ? FetchOrder::row_vectors : FetchOrder::rows_first;
  matrix.order = runs_along_k ? FetchOrder::k_first : along_rows;
  matrix.line_stride = runs_along_k ? row_stride : k_stride;
  matrix.describe = [row_stride, k_stride](KernelBuilder& kernel, int tag) {
    kernel.include(matrix_side_file, tag);
    kernel.index({"row_stride", tag}, row_stride);
    kernel.index({"k_stride", tag}, k_stride);
  };
}

GemmShape shape_of(const Call& call, const Gemm& gemm) {
  const std::size_t first = must_swap_sides(call, gemm) ? 1 : 0;
  return {.extents = {gemm.sides[first].positions.count(), gemm.sides[1 - first].positions.count()},
          .depth = gemm.depth,
          .batches = gemm.batch.count(),
          .dtype = call.inputs[0].dtype(),
          .planes = planes_of(call),
          .operand_bytes = stored_bytes(call.inputs[0]) + stored_bytes(call.inputs[1]),
          .reads_image = convolution_in(call) != nullptr};
}

void run_gemm(Launcher& launcher, const Call& call, Gemm& gemm, const Variant& variant) {
  if (must_swap_sides(call, gemm)) {
    std::swap(gemm.sides[0], gemm.sides[1]);
    std::swap(gemm.batch.strides[0], gemm.batch.strides[1]);
  }
  const DType type = compute_type(gemm.sides[0].tensor.dtype());
  const std::int64_t parts = part_count(gemm, variant);
  const Loops& rows = gemm.sides[0].positions;
  const Loops& columns = gemm.sides[1].positions;
  const VectorAxis axis =
      vectors_if_packed(columns, {&rows, &gemm.batch}, call.out_slot(), call.out);
  const bool saves = parts > 1;
  Tensor part_sums;
  if (saves) {
    part_sums =
        allocate_scratch({parts, gemm.batch.count(), rows.count(), round_up(columns.count(), 4)},
                         type, call.out.device());
  }
  const auto bind_results = [&](KernelBuilder& kernel) {
    kernel.define("SAVES", saves ? 1 : 0);
    kernel.define("WIDTH", saves ? 4 : axis.width);
    bind_places(kernel, call);
    bind_loops(kernel, "BATCH", gemm.batch, 0, saves ? 2 : max_slots);
    if (saves) return kernel.buffer("part_sums", part_sums, Parameter::Kind::output, true);
    bind_loops(kernel, "ROW", rows, 2);
    bind_loops(kernel, "COLUMN", columns, 2);
    bind_epilogue(kernel, call, axis);
  };
  if (variant.method == Variant::Method::tma) {
    launch_tma_gemm(launcher, call, gemm, variant, bind_results);
  } else {
    launch_tiles(launcher, call, gemm, variant, bind_results);
  }
  if (launcher.prepared != nullptr) {
    const bool is_guarded = gemm.sides[0].guard.defined() || gemm.sides[1].guard.defined();
    launcher.prepared->back()->kernel = (is_guarded ? "guarded_gemm:" : "gemm:") + variant.name();
  }
  if (saves) finish_parts(launcher, call, gemm, part_sums);
}

}  // namespace treadle::detail::gpu
