// Plans Conv, as an implicit matrix product wherever the groups are wide enough.
#include "core/formula.hpp"
#include "gpu/gemm.hpp"
#include "gpu/window.hpp"
#include "kernel_files.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile image_side_file{"image_side", image_side_kernel};

/// The weights as a matrix whose rows run over taps, then over channels padded to fours.
Tensor weight_matrix(Launcher& launcher, const Call& call) {
  const Tensor& weight = call.inputs[1];
  const std::int64_t channels = weight.shape()[1];
  Shape shape = weight.shape();
  Strides strides = weight.strides();
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  Shape padded = shape;
  padded.back() = round_up(channels, 4);
  const Shape matrix{shape[0], element_count(padded) / shape[0]};
  if (padded == shape) {
    if (const auto as_is = reshaped_strides(shape, strides, matrix))
      return view_of(weight, matrix, *as_is);
  }

  Tensor packed = allocate_scratch(matrix, weight.dtype(), weight.device());
  if (padded != shape) {
    Call clear(call.name);
    Formula(clear).param(0, weight.dtype());
    clear.out = packed;
    run(launcher, clear, Map{});
  }
  run(launcher,
      copy_call(call.name, view_of(weight, shape, strides),
                view_of(packed, shape, row_major_strides(padded))),
      Map{});
  return packed;
}

/// With these two, n / divisor is (mul_hi(n, magic) + n) >> shift for any n below 2^31.
void bind_divisor(KernelBuilder& kernel, const char* magic, const char* shift,
                  std::int64_t divisor) {
  const auto value = static_cast<std::uint64_t>(divisor);
  const auto bits = static_cast<int>(std::bit_width(value - 1));
  kernel.scalar(magic, (((std::uint64_t{1} << bits) - value) << 32) / value + 1, int32);
  kernel.scalar(shift, bits, int32);
}

void set_image_side(GemmSide& side, const Tensor& image, const Geometry& geometry,
                    std::int64_t channels) {
  std::int64_t must_divide = channels | geometry.image_step;
  for (const std::int64_t step : geometry.in_step) must_divide |= step;
  side.tensor = image;
  side.order = geometry.is_channels_last() ? FetchOrder::k_first : FetchOrder::rows_first;
  side.has_vectors = geometry.channel_step == 1 && must_divide % 4 == 0 && is_vector_aligned(image);
  side.describe = [&geometry, channels](KernelBuilder& kernel, int tag) {
    kernel.include(image_side_file, tag);
    kernel.define("WHOLE_QUADS", channels % 4 == 0 ? 1 : 0);
    geometry.bind(kernel);
    kernel.index("channels", channels);
    kernel.scalar("quads", ceil_div(channels, 4), int32);
    bind_divisor(kernel, "quads_magic", "quads_shift", ceil_div(channels, 4));
    bind_divisor(kernel, "width_magic", "width_shift", geometry.kernel[2]);
    if (geometry.has_depth)
      bind_divisor(kernel, "height_magic", "height_shift", geometry.kernel[1]);
  };
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Conv& conv) {
  const Shape& weight_shape = call.inputs[1].shape();
  const Dims kernel_size = slice_dims(weight_shape, 2, weight_shape.size());
  const Geometry geometry(call, kernel_size, conv.window);
  const std::int64_t filters = weight_shape[0] / conv.groups;
  const std::int64_t channels = weight_shape[1];
  // The image side counts along k in 32 bits.
  const bool is_too_deep = is_wide(element_count(kernel_size) * round_up(channels, 4));
  if (filters <= 8 || (channels == 1 && conv.groups > 1) || is_too_deep) {
    return convolve_directly(launcher, call, conv, geometry);
  }

  const Tensor weights = weight_matrix(launcher, call);
  Gemm gemm{.batch = {}, .sides = {}, .depth = weights.shape()[1], .is_wide = geometry.is_wide};
  Loops& per_filter = gemm.sides[0].positions = plan_output_axes(call, 1, 2);
  per_filter.sizes = filters;
  gemm.batch = per_filter;
  gemm.batch.sizes = conv.groups;
  for (Strides& step : gemm.batch.strides) step[0] *= conv.groups > 1 ? filters : 0;
  gemm.batch.strides[0] = filters * weights.strides()[0];
  gemm.batch.strides[1] = channels * geometry.channel_step;
  const Loops images = plan_output_axes(call, 0, 1);
  const Loops pixels = plan_output_axes(call, 2, weight_shape.size());
  gemm.sides[1].positions = nest_loops({&images, &pixels});
  set_matrix_side(gemm, 0, weights, weights.strides()[0], weights.strides()[1]);
  set_image_side(gemm.sides[1], call.inputs[0], geometry, channels);
  run_gemm(launcher, call, gemm);
}

}  // namespace treadle::detail::gpu
