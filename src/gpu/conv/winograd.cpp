// The image's tiles and the weights become 36 points each. One batched Matmul multiplies the
// matrices of each point, and a last kernel turns its products into outputs. That kernel also
// marks the outputs that may miss their bound, for the caller to compute directly.
#include "gpu/conv/winograd.hpp"

#include "core/winograd_bound.hpp"
#include "gpu/matmul/gemm.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile winograd_file{"winograd", winograd_kernel};
constexpr std::int64_t points = 36;
constexpr std::int64_t taps = 9;

enum class Transform : std::uint8_t { weights, image, products };

const char* transform_word(Transform choice) {
  switch (choice) {
    case Transform::weights: return "WEIGHTS";
    case Transform::image: return "IMAGE";
    case Transform::products: return "PRODUCTS";
  }
  return nullptr;
}

/// Counts that are padded to fours let the Matmul move vectors.
struct WinogradSizes {
  explicit WinogradSizes(const Call& call)
      : channels(round_up(call.inputs[0].shape()[1], 4)),
        filters(round_up(call.out.shape()[1], 4)) {
    const Dims& dilation = std::get<Conv>(call.primitive).window.dilation;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      tiles_along[axis] = ceil_div(call.out.shape()[axis + 2], 4 * dilation[axis]) * dilation[axis];
    }
    tiles = round_up(call.out.shape()[0] * tiles_along[0] * tiles_along[1], 4);
  }

  std::int64_t channels;
  std::int64_t filters;
  std::array<std::int64_t, 2> tiles_along{};
  std::int64_t tiles = 0;
};

bool has_channels_last(const Tensor& image) {
  return std::abs(image.strides()[1]) < std::abs(image.strides()[3]);
}

/// (points, rows, columns), packed along the columns, or else along the rows.
Tensor point_matrices(std::int64_t rows, std::int64_t columns, bool packs_columns, Device device) {
  const Tensor memory = allocate_scratch({points, rows, columns}, float32, device);
  return packs_columns ? memory : view_of(memory, memory.shape(), {rows * columns, 1, rows});
}

void bind_windows(KernelBuilder& kernel, const Call& call, const WinogradSizes& sizes) {
  const Window& window = std::get<Conv>(call.primitive).window;
  kernel.index("tile_count", sizes.tiles);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    kernel.index({"tiles", axis + 2}, sizes.tiles_along[axis]);
    kernel.index({"padding", axis + 2}, window.padding[axis]);
    kernel.index({"dilation", axis + 2}, window.dilation[axis]);
  }
}

void bind_results(KernelBuilder& kernel, const Call& call) {
  std::array<Loops, 4> axes;
  constexpr std::array names{"IMAGE", "CHANNEL", "ROW", "COLUMN"};
  bind_places(kernel, call);
  for (std::size_t axis = 0; axis < 4; ++axis) {
    axes[axis] = plan_output_axes(call, axis, axis + 1);
    bind_loops(kernel, names[axis], axes[axis], 2);
  }
  kernel.index("images", call.out.shape()[0]);
  kernel.index("filters", call.out.shape()[1]);
  kernel.index("height", call.out.shape()[2]);
  kernel.index("width", call.out.shape()[3]);
  const VectorAxis axis =
      std::get<Conv>(call.primitive).window.dilation[1] == 1
          ? vectors_if_packed(axes[3], {&axes[0], &axes[1], &axes[2]}, call.out_slot(), call.out)
          : VectorAxis();
  kernel.define("WIDTH", axis.width);
  bind_epilogue(kernel, call, axis);
}

void bind_transform(KernelBuilder& kernel, Transform kind, const Tensor& matrices) {
  const bool packs_columns = matrices.strides()[2] == 1;
  kernel.define_choice("TRANSFORM", kind, transform_word);
  kernel.define("PACKS_COLUMNS", packs_columns ? 1 : 0);
  kernel.index("elements", matrices.strides()[0]);
  kernel.index("line", matrices.shape()[packs_columns ? 2 : 1]);
  kernel.buffer("matrices", matrices,
                kind == Transform::products ? Parameter::Kind::input : Parameter::Kind::output);
}

/// A thread for each element of one matrix.
Grid element_grid(const Launcher& launcher, const Call& call, const Tensor& matrices) {
  const int threads = launcher.group_size(128);
  return {ceil_div(matrices.strides()[0], threads), threads, is_wide(call)};
}

/// The 36 points, and after them in one block of memory the 9 taps, for the direct pass.
struct PackedWeights {
  Tensor matrices;
  Tensor taps;
};

PackedWeights transform_weights(Launcher& launcher, const Call& call, const WinogradSizes& sizes) {
  const Tensor& weight = call.inputs[1];
  const std::int64_t filters = weight.shape()[0];
  const std::int64_t line = sizes.channels;
  const std::int64_t elements = line * sizes.filters;
  const Tensor memory = allocate_scratch({points + taps, elements}, float32, weight.device());
  PackedWeights packed{
      view_of(memory, {points, line, sizes.filters}, {elements, 1, line}),
      view_of(memory, {filters, line, 3, 3}, {taps * line, 1, 3 * line, line}, points * elements)};
  const Grid grid = element_grid(launcher, call, packed.matrices);
  launcher.launch(winograd_file, grid, [&](KernelBuilder& kernel) {
    bind_transform(kernel, Transform::weights, packed.matrices);
    kernel.buffer("taps", packed.taps, Parameter::Kind::output);
    bind_elements(kernel, 1, weight);
    kernel.index("filters", filters);
    kernel.index("channels", weight.shape()[1]);
    for (std::size_t axis = 0; axis < 4; ++axis)
      kernel.index({"weight_step", axis}, weight.strides()[axis]);
  });
  return packed;
}

struct TileChecks {
  /// (rows of a tile, tiles, columns of a tile): the largest magnitude in each output's window.
  Tensor peaks;
  Tensor guard;
};

void transform_image(Launcher& launcher, const Call& call, const WinogradSizes& sizes,
                     const Tensor& matrices, const TileChecks& checks) {
  // Where pixels lie side by side, a warp takes 4 tiles by 8 channels, so that it both reads and
  // writes whole sectors.
  const bool is_channels_last = has_channels_last(call.inputs[0]);
  const std::int64_t side_by_side = is_channels_last ? 1 : 4;
  const std::int64_t most_lanes = power_of_two_above(std::max<std::int64_t>(sizes.channels, 8));
  const std::int64_t wanted =
      is_channels_last ? 128 : std::min<std::int64_t>(side_by_side * most_lanes, 256);
  // Each thread has 16 peaks and some padding in shared memory.
  const int threads = launcher.group_size(std::min(wanted, launcher.limits.shared_bytes / 68));
  const std::int64_t least_lanes = std::min(threads, 8);
  const std::int64_t lanes = std::clamp(threads / side_by_side, least_lanes, most_lanes);
  const auto bits_of = [](std::int64_t count) {
    return std::countr_zero(static_cast<std::uint64_t>(count));
  };
  const Grid grid{ceil_div(sizes.tiles, threads / lanes), threads, is_wide(call)};
  launcher.launch(winograd_file, grid, [&](KernelBuilder& kernel) {
    bind_transform(kernel, Transform::image, matrices);
    bind_windows(kernel, call, sizes);
    bind_elements(kernel, 0, call.inputs[0]);
    for (std::size_t axis = 0; axis < 4; ++axis) {
      kernel.index({"image_size", axis}, call.inputs[0].shape()[axis]);
      kernel.index({"image_step", axis}, call.inputs[0].strides()[axis]);
    }
    kernel.define("CHANNELS_LAST", is_channels_last ? 1 : 0);
    kernel.define("LEAST_LANES", least_lanes);
    kernel.scalar("lane_bits", bits_of(lanes), int32);
    kernel.scalar("tile_bits", bits_of(threads / lanes), int32);
    kernel.index("guard_size", checks.guard.size());
    kernel.buffer("window_peaks", checks.peaks, Parameter::Kind::output);
    kernel.buffer("guard", checks.guard, Parameter::Kind::output);
  });
}

void transform_products(Launcher& launcher, const Call& call, const WinogradSizes& sizes,
                        const Tensor& matrices, const TileChecks& checks) {
  const Grid grid = element_grid(launcher, call, matrices);
  launcher.launch(winograd_file, grid, [&](KernelBuilder& kernel) {
    bind_transform(kernel, Transform::products, matrices);
    bind_windows(kernel, call, sizes);
    kernel.define("PEAK_RATIO", winograd_peak_ratio);
    kernel.define("GUARD_ROWS", guard_rows);
    kernel.buffer("window_peaks", checks.peaks, Parameter::Kind::input, true);
    kernel.buffer("guard", checks.guard, Parameter::Kind::output);
    bind_results(kernel, call);
  });
}

}  // namespace

std::optional<Variant> winograd_variant(const Launcher& launcher, const Call& call) {
  const Conv& conv = std::get<Conv>(call.primitive);
  const Shape& weight = call.inputs[1].shape();
  // The transforms magnify the rounding of a longer sum past the bound.
  constexpr std::int64_t most_channels = 1024;
  if (weight.size() != 4 || weight[2] != 3 || weight[3] != 3 || weight[1] > most_channels ||
      conv.groups != 1 || conv.window.stride != Dims{1, 1} || call.inputs[0].dtype() != float32 ||
      is_wide(std::max(conv.window.dilation[0], conv.window.dilation[1]) * 1024)) {
    return std::nullopt;
  }
  const WinogradSizes sizes(call);
  const double tile_bytes = 4.0 * points * static_cast<double>(sizes.tiles) *
                            static_cast<double>(sizes.channels + sizes.filters);
  const double weight_bytes =
      4.0 * (points + taps) * static_cast<double>(sizes.channels * sizes.filters);
  const std::int64_t most_bytes =
      std::min({std::int64_t{1} << 30, launcher.driver.info().memory / 16,
                launcher.limits.max_allocation_bytes});
  if (tile_bytes + weight_bytes > static_cast<double>(most_bytes)) return std::nullopt;

  GemmShape shape{{sizes.tiles, sizes.filters}, sizes.channels, points, float32, 3};
  if (!has_channels_last(call.out)) std::swap(shape.extents[0], shape.extents[1]);
  double multiplying = std::numeric_limits<double>::infinity();
  for (const Variant& variant : gemm_variants(launcher, as_matmul(shape)))
    multiplying = std::min(multiplying, variant.cycles);
  multiplying = std::max(multiplying, transfer_cycles(launcher, tile_bytes + weight_bytes));
  // The transforms move the points, and the 16 values that they stand for.
  const double transforming = 2 * transfer_cycles(launcher, tile_bytes * 52 / points / 2) +
                              (launcher.constants[1] ? 0 : transfer_cycles(launcher, weight_bytes));
  // The direct pass seldom has any work, so it costs only its launch.
  const double launch = launcher.driver.launch_cycles();
  // Where the host is slow to launch, it does so while the device works, and the slower one counts.
  const double launches = launcher.constants[1] ? 4 : 5;
  const double hidden = (launches - 1) * std::max(launch - Driver::usual_launch_cycles, 0.0);
  return Variant{Variant::Method::winograd,
                 std::max(multiplying + transforming + launch - hidden, launches * launch)};
}

WinogradRemainder convolve_by_winograd(Launcher& launcher, const Call& call) {
  const WinogradSizes sizes(call);
  const Device device = call.out.device();
  const PackedWeights weights = transform_weights(launcher, call, sizes);
  Call product(call.name, Matmul{});
  product.epilogue.push_back({Op::result, float32});
  product.inputs = {point_matrices(sizes.tiles, sizes.channels, true, device), weights.matrices};
  product.out = point_matrices(sizes.tiles, sizes.filters, has_channels_last(call.out), device);
  const std::int64_t positions = call.out.size() / call.out.shape()[1];
  const TileChecks checks{allocate_scratch({4, sizes.tiles, 4}, float32, device),
                          allocate_scratch({ceil_div(positions, guard_rows)}, int32, device)};
  transform_image(launcher, call, sizes, product.inputs[0], checks);
  run(launcher, product, Matmul{});
  transform_products(launcher, call, sizes, product.out, checks);
  return {checks.guard, weights.taps};
}

}  // namespace treadle::detail::gpu
