// The image's tiles and the weights become 36 points each. One batched Matmul multiplies the
// matrices of each point, and a last kernel turns its products into outputs.
#include "gpu/winograd.hpp"

#include "gpu/gemm_tilings.hpp"
#include "kernel_files.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile winograd_file{"winograd", winograd_kernel};
constexpr std::int64_t points = 36;

enum class Transform : std::uint8_t { weights, image, products };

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
  const Tensor& image = call.inputs[0];
  bind_elements(kernel, 0, image);
  for (std::size_t axis = 0; axis < 4; ++axis) {
    kernel.index({"image_size", axis}, image.shape()[axis]);
    kernel.index({"image_step", axis}, image.strides()[axis]);
  }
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
  kernel.index("height", call.out.shape()[2]);
  kernel.index("width", call.out.shape()[3]);
  const VectorAxis axis =
      std::get<Conv>(call.primitive).window.dilation[1] == 1
          ? vectors_if_packed(axes[3], {&axes[0], &axes[1], &axes[2]}, call.out_slot(), call.out)
          : VectorAxis();
  kernel.define("WIDTH", axis.width);
  bind_epilogue(kernel, call, axis);
}

/// A thread takes one element of all the matrices, in the order that they lie in memory.
void transform(Launcher& launcher, const Call& call, const WinogradSizes& sizes, Transform kind,
               const Tensor& matrices) {
  const std::int64_t elements = matrices.strides()[0];
  const int threads = launcher.group_size(128);
  const Grid grid{ceil_div(elements, threads), threads, is_wide(call)};
  launcher.launch(winograd_file, grid, [&](KernelBuilder& kernel) {
    const bool packs_columns = matrices.strides()[2] == 1;
    kernel.define_choice("TRANSFORM", kind, {"WEIGHTS", "IMAGE", "PRODUCTS"});
    kernel.define("PACKS_COLUMNS", packs_columns ? 1 : 0);
    kernel.index("elements", elements);
    kernel.index("line", matrices.shape()[packs_columns ? 2 : 1]);
    kernel.buffer("matrices", matrices,
                  kind == Transform::products ? Parameter::Kind::input : Parameter::Kind::output);
    if (kind != Transform::weights) bind_windows(kernel, call, sizes);
    if (kind != Transform::image) {
      const Tensor& weight = call.inputs[1];
      bind_elements(kernel, 1, weight);
      kernel.index("filters", weight.shape()[0]);
      kernel.index("channels", weight.shape()[1]);
      for (std::size_t axis = 0; axis < 4; ++axis)
        kernel.index({"weight_step", axis}, weight.strides()[axis]);
    }
    if (kind == Transform::products) bind_results(kernel, call);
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
  const double weight_bytes = 4.0 * points * static_cast<double>(sizes.channels * sizes.filters);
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
  return Variant{Variant::Method::winograd, multiplying + transforming};
}

void convolve_by_winograd(Launcher& launcher, const Call& call) {
  const WinogradSizes sizes(call);
  const Device device = call.out.device();
  Call product(call.name, Matmul{});
  product.epilogue.push_back({Op::result, float32});
  product.inputs = {
      point_matrices(sizes.tiles, sizes.channels, has_channels_last(call.inputs[0]), device),
      point_matrices(sizes.channels, sizes.filters, false, device)};
  product.out = point_matrices(sizes.tiles, sizes.filters, has_channels_last(call.out), device);
  transform(launcher, call, sizes, Transform::weights, product.inputs[1]);
  transform(launcher, call, sizes, Transform::image, product.inputs[0]);
  run(launcher, product, Matmul{});
  transform(launcher, call, sizes, Transform::products, product.out);
}

}  // namespace treadle::detail::gpu
