// Plans Conv, as an implicit matrix product wherever the groups are wide enough.
#include "gpu/conv/conv.hpp"

#include <numeric>

#include "gpu/conv/patches.hpp"
#include "gpu/conv/winograd.hpp"
#include "gpu/matmul/gemm_tma.hpp"
#include "gpu/scratch.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile image_side_file{"image_side", image_side_kernel};
constexpr KernelFile filter_side_file{"filter_side", filter_side_kernel};

/// The weights as a matrix whose rows run over taps, then over channels padded to whole units.
Tensor weight_matrix(Launcher& launcher, const Tensor& weight, std::int64_t unit) {
  Shape shape = weight.shape();
  Strides strides = weight.strides();
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  const std::int64_t channels = shape.back();
  shape.back() = round_up(channels, unit);
  const Shape matrix{shape[0], element_count(shape) / shape[0]};
  const auto as_is = reshaped_strides(shape, strides, matrix);
  const auto has_whole_units = [&] {
    return (*as_is)[1] == 1 && (*as_is)[0] % unit == 0 && is_aligned(weight, 16);
  };
  if (shape.back() == channels && as_is && (unit == 4 || has_whole_units()))
    return view_of(weight, matrix, *as_is);
  return view_of(packed_along(launcher, weight, 1, unit), matrix, row_major_strides(matrix));
}

/// With these two, n / divisor is (mul_hi(n, magic) + n) >> shift for any n below 2^31.
void bind_divisor(KernelBuilder& kernel, const char* magic, const char* shift,
                  std::int64_t divisor) {
  const auto value = static_cast<std::uint64_t>(divisor);
  const auto bits = static_cast<int>(std::bit_width(value - 1));
  kernel.scalar(magic, (((std::uint64_t{1} << bits) - value) << 32) / value + 1, int32);
  kernel.scalar(shift, bits, int32);
}

/// Whether each unit of a pixel's channels is an aligned vector, if there are enough channels.
bool has_channel_vectors(const Tensor& image, std::int64_t unit) {
  std::int64_t must_divide = 0;
  for (std::size_t axis = 0; axis < image.shape().size(); ++axis) {
    if (axis != 1 && image.shape()[axis] > 1) must_divide |= image.strides()[axis];
  }
  return image.strides()[1] == 1 && must_divide % unit == 0 &&
         is_aligned(image, unit * item_bytes(image.dtype()));
}

/// For a short call with few weights, packing them would take longer than it saves.
bool reads_weights_in_place(const Launcher& launcher, const Call& call, const Variant& variant) {
  constexpr std::int64_t few_weights = 32 << 10;
  return !launcher.constants[1] && unit_of(call, variant) == 4 &&
         call.inputs[1].size() <= few_weights && element_count(kernel_size_of(call)) > 1 &&
         variant.cycles < 6 * launcher.driver.launch_cycles();
}

void set_weight_side(Launcher& launcher, Gemm& gemm, const Call& call, const Variant& variant) {
  const Tensor& weight = call.inputs[1];
  const Shape& shape = weight.shape();
  const std::int64_t filters = gemm.sides[0].positions.count();
  const auto steps = reshaped_strides(shape, weight.strides(),
                                      {shape[0], shape[1], element_count(kernel_size_of(call))});
  if (steps && reads_weights_in_place(launcher, call, variant)) {
    gemm.batch.strides[0] = filters * (*steps)[0];
    gemm.sides[0].tensor = weight;
    gemm.sides[0].describe = [steps = *steps](KernelBuilder& kernel, int tag) {
      kernel.include(filter_side_file, tag);
      for (std::size_t axis = 0; axis < 3; ++axis) kernel.index({"filter_step", axis}, steps[axis]);
    };
    return;
  }
  const Tensor matrix = weight_matrix(launcher, weight, gemm.unit);
  gemm.batch.strides[0] = filters * matrix.strides()[0];
  set_matrix_side(gemm, 0, matrix, matrix.strides()[0], matrix.strides()[1], gemm.unit > 4);
}

void convolve_as_gemm(Launcher& launcher, const Call& call, const Variant& variant,
                      std::int64_t channels, const Tensor& guard = {}) {
  const Geometry geometry(call, kernel_size_of(call), std::get<Conv>(call.primitive).window);
  const bool has_tma = variant.method == Variant::Method::tma;
  Gemm gemm = conv_outline(call, has_tma ? TensorMap::row_length : unit_of(call, variant));
  gemm.is_wide = geometry.is_wide;
  gemm.batch.strides[1] = channels * geometry.channel_step;
  gemm.sides[1].guard = guard;
  set_weight_side(launcher, gemm, call, variant);
  set_image_side(gemm, call.inputs[0], geometry, channels);
  run_gemm(launcher, call, gemm, variant);
}

/// A TMA needs the weights' channels padded further than the other kernels do. So that all sizes of
/// image share one copy of constant weights, the channels alone then choose between the two.
void keep_one_packing(std::vector<Variant>& variants, const Launcher& launcher, const Call& call) {
  const auto has_tma = [](const Variant& variant) {
    return variant.method == Variant::Method::tma;
  };
  const std::int64_t channels = round_up(call.inputs[1].shape()[1], 8);
  if (!launcher.constants[1] || launcher.choices.is_forcing() ||
      channels % TensorMap::row_length == 0 || std::ranges::none_of(variants, has_tma)) {
    return;
  }
  const bool suits_tma = channels >= TensorMap::row_length / 2;
  std::erase_if(variants, [&](const Variant& variant) { return has_tma(variant) != suits_tma; });
}

std::vector<Variant> list_convolutions(const Launcher& launcher, const Call& call) {
  GemmShape shape = shape_of(call, conv_outline(call, 4));
  // Only the last group's channels could be padded to whole units.
  if (shape.planes == 1 && shape.batches > 1 && call.inputs[1].shape()[1] % 8 != 0)
    shape.planes = 0;
  shape.has_aligned_lines = call.inputs[1].shape()[1] % TensorMap::row_length == 0;
  shape.has_plain_words = shape.planes == 1;
  shape.writes_with_gaps = std::ranges::min(call.out.strides()) > 1;
  std::vector<Variant> variants = gemm_variants(launcher, shape);
  const Conv& conv = std::get<Conv>(call.primitive);
  if (conv.groups == 1 && can_map_windows(Geometry(call, kernel_size_of(call), conv.window))) {
    shape.depth = conv_outline(call, TensorMap::row_length).depth;
    if (!is_wide(shape.depth)) add_tma_variants(variants, launcher, call, shape);
  }
  keep_one_packing(variants, launcher, call);
  if (auto winograd = winograd_variant(launcher, call)) {
    const Variant& direct = *std::ranges::min_element(variants, {}, [](const Variant& variant) {
      return std::pair(variant.parts, variant.cycles);
    });
    winograd->tiling = direct.tiling;
    winograd->cores = direct.cores;
    variants.push_back(*winograd);
  }
  return variants;
}

/// The direct pass is always launched, since only the device knows whether it has work to do.
void run_winograd(Launcher& launcher, const Call& call, Variant variant) {
  const WinogradRemainder remainder = convolve_by_winograd(launcher, call);
  Call direct = call;
  direct.inputs[1] = remainder.weight;
  variant.method = variant.cores != nullptr ? Variant::Method::cores : Variant::Method::plain;
  convolve_as_gemm(launcher, direct, variant, call.inputs[1].shape()[1], remainder.guard);
}

void run_convolution(Launcher& launcher, const Call& call, const Variant& variant) {
  if (variant.method == Variant::Method::winograd) return run_winograd(launcher, call, variant);
  Call packed = call;
  const std::int64_t channels = pack_image_for_units(launcher, packed, unit_of(call, variant));
  convolve_as_gemm(launcher, packed, variant, channels);
}

}  // namespace

void set_image_side(Gemm& gemm, const Tensor& image, const Geometry& geometry,
                    std::int64_t channels) {
  GemmSide& side = gemm.sides[1];
  const std::int64_t units = ceil_div(channels, gemm.unit);
  // The longest run of k, from those that matter, that never straddles two taps.
  const std::int64_t divisor = std::gcd(channels, 64);
  const std::int64_t run = divisor >= 16 ? divisor : divisor >= gemm.unit ? gemm.unit : 0;
  side.tensor = image;
  side.geometry = &geometry;
  side.has_vectors = run > 0 && has_channel_vectors(image, gemm.unit);
  side.order = side.has_vectors || geometry.is_channels_last() ? FetchOrder::k_first
                                                               : FetchOrder::rows_first;
  side.describe = [&geometry, channels, units, run](KernelBuilder& kernel, int tag) {
    kernel.include(image_side_file, tag);
    kernel.define("CHANNEL_RUN", run);
    kernel.define("FEW_CHANNELS", run == 0 && units == 1 ? channels : 0);
    geometry.bind(kernel);
    kernel.index("channels", channels);
    kernel.scalar("pixel_units", units, int32);
    bind_divisor(kernel, "pixel_magic", "pixel_shift", units);
    bind_divisor(kernel, "width_magic", "width_shift", geometry.kernel[2]);
    if (geometry.has_depth)
      bind_divisor(kernel, "height_magic", "height_shift", geometry.kernel[1]);
  };
}

Dims kernel_size_of(const Call& call) {
  const Shape& weight = call.inputs[1].shape();
  return slice_dims(weight, 2, weight.size());
}

Gemm conv_outline(const Call& call, std::int64_t unit) {
  const Shape& weight = call.inputs[1].shape();
  const std::int64_t groups = std::get<Conv>(call.primitive).groups;
  const std::int64_t filters = weight[0] / groups;
  Gemm gemm{.batch = {},
            .sides = {},
            .depth = element_count(kernel_size_of(call)) * round_up(weight[1], unit),
            .unit = unit};
  Loops& per_filter = gemm.sides[0].positions = plan_output_axes(call, 1, 2);
  per_filter.sizes = filters;
  gemm.batch = per_filter;
  gemm.batch.sizes = groups;
  for (Strides& step : gemm.batch.strides) step[0] *= groups > 1 ? filters : 0;
  const Loops images = plan_output_axes(call, 0, 1);
  const Loops pixels = plan_output_axes(call, 2, weight.size());
  gemm.sides[1].positions = nest_loops({&images, &pixels});
  return gemm;
}

std::int64_t pack_image_for_units(Launcher& launcher, Call& call, std::int64_t unit) {
  const std::int64_t channels = call.inputs[1].shape()[1];
  if (unit == 4 || (channels % unit == 0 && has_channel_vectors(call.inputs[0], unit)))
    return channels;
  call.inputs[0] = packed_along(launcher, call.inputs[0], 1, unit);
  return round_up(channels, unit);
}

bool suits_gemm(const Call& call) {
  const std::int64_t groups = convolution_in(call)->groups;
  const std::int64_t filters = call.inputs[1].shape()[0] / groups;
  const std::int64_t channels = call.inputs[1].shape()[1];
  // The image side counts along k in 32 bits.
  const bool is_too_deep = is_wide(element_count(kernel_size_of(call)) * round_up(channels, 8));
  return filters > 8 && (channels > 1 || groups == 1) && !is_too_deep;
}

void run(Launcher& launcher, const Call& call, const Conv& conv) {
  if (!suits_gemm(call)) {
    return convolve_directly(launcher, call, conv,
                             Geometry(call, kernel_size_of(call), conv.window));
  }
  const std::optional<Call> pointwise = with_patches_as_pixels(launcher, call);
  launcher.choices.run_best(launcher, pointwise ? *pointwise : call,
                            {list_convolutions, run_convolution});
}

}  // namespace treadle::detail::gpu
