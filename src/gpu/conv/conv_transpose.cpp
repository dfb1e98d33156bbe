// Plans ConvTranspose. Where its phases (see core/conv_phases.hpp) are all alike, they are the
// batch of one matrix product, so that their interleaved writes meet in the cache.
#include "core/conv_phases.hpp"
#include "core/tensor_impl.hpp"
#include "gpu/conv/conv.hpp"
#include "gpu/scratch.hpp"

namespace treadle::detail::gpu {
namespace {

/// Whether there are several phases, which have as many taps and outputs as each other, and whose
/// taps and windows start at even distances.
bool has_even_phases(const Call& call, const Conv& conv) {
  for (std::size_t axis = 0; axis < conv.window.stride.size(); ++axis) {
    const std::int64_t stride = conv.window.stride[axis];
    if (call.inputs[1].shape()[axis + 2] % stride != 0 ||
        call.out.shape()[axis + 2] % stride != 0 ||
        (stride > 1 && conv.window.dilation[axis] != 1) ||
        (stride > 2 && conv.window.padding[axis] % stride != 0)) {
      return false;
    }
  }
  return conv.groups == 1 && element_count(conv.window.stride) > 1;
}

class EvenPhases {
 public:
  explicit EvenPhases(const Call& call) : conv_(*convolution_in(call)), first_(call) {
    Call corners = call;
    Window window;
    for (std::size_t axis = 0; axis < conv_.window.stride.size(); ++axis) {
      const std::int64_t stride = conv_.window.stride[axis];
      const std::int64_t padding = conv_.window.padding[axis];
      const std::int64_t dilation = conv_.window.dilation[axis];
      const std::int64_t taps = call.inputs[1].shape()[axis + 2] / stride;
      first_.inputs[1] = view_along(first_.inputs[1], axis + 2,
                                    {padding % stride + (taps - 1) * stride, taps, -stride});
      restrict_output(first_, axis + 2, {0, call.out.shape()[axis + 2] / stride, stride});
      restrict_output(corners, axis + 2, {0, stride});
      window.stride.push_back(1);
      // It is negative where the first inputs reach no output, which the image side allows.
      window.padding.push_back((taps - 1) * dilation - padding / stride);
      window.dilation.push_back(dilation);
      // With odd padding, the second phase has the earlier taps, and reads one input further on.
      shifts_.push_back(padding % stride);
      tap_steps_.push_back(call.inputs[1].strides()[axis + 2] * (padding % stride == 0 ? 1 : -1));
    }
    first_.primitive = Conv{window, 1, conv_.precision};
    batch_ = plan_output_axes(corners, 2, call.out.shape().size());
  }

  Gemm outline(std::int64_t unit) const {
    Gemm gemm = conv_outline(first_, unit);
    gemm.batch = batch_;
    gemm.batch_is_phases = true;
    return gemm;
  }

  void run(Launcher& launcher, const Call& call, const Variant& variant) {
    Gemm gemm = outline(unit_of(call, variant));
    const Tensor weights = packed_weights(launcher, gemm.unit);
    gemm.batch.strides[0] = row_major_strides(gemm.batch.sizes);
    for (std::int64_t& step : gemm.batch.strides[0]) step *= first_.out.shape()[1] * gemm.depth;
    set_matrix_side(gemm, 0, weights, gemm.depth, 1, gemm.unit == 8);

    const std::int64_t channels = pack_image_for_units(launcher, first_, gemm.unit);
    const Geometry geometry(first_, kernel_size_of(first_),
                            std::get<Conv>(first_.primitive).window);
    gemm.is_wide = geometry.is_wide || is_wide(call) || is_wide(weights.size()) ||
                   is_wide(*std::ranges::max_element(conv_.window.padding));
    set_image_side(gemm, first_.inputs[0], geometry, channels);
    gemm.sides[1].describe = [this, image = gemm.sides[1].describe](KernelBuilder& kernel,
                                                                    int tag) {
      image(kernel, tag);
      const Triple counts = last_three(conv_.window.stride, 0, 1);
      const Triple shifts = last_three(shifts_, 0, 0);
      for (std::size_t axis = 0; axis < counts.size(); ++axis) {
        kernel.index({"phases", axis}, counts[axis]);
        kernel.index({"phase_shift", axis}, shifts[axis]);
      }
    };
    run_gemm(launcher, call, gemm, variant);
  }

 private:
  /// (phases, filters) rows that run over taps, then over channels padded to whole units.
  Tensor packed_weights(Launcher& launcher, std::int64_t unit) const {
    const Tensor& own = first_.inputs[1];
    Shape shape = conv_.window.stride;
    Strides strides = tap_steps_;
    shape.append(own.shape());
    strides.append(own.strides());
    const Tensor packed =
        packed_along(launcher, view_of(own, shape, strides), tap_steps_.size() + 1, unit);
    return view_of(packed, packed.size() / own.shape()[1] * round_up(own.shape()[1], unit), 1);
  }

  const Conv& conv_;
  /// The Conv of the phase that has the first output.
  Call first_;
  Loops batch_;
  /// From one phase to the next along each axis: in the input's positions, and in the weights.
  Dims shifts_;
  Strides tap_steps_;
};

std::vector<Variant> list_phase_products(const Launcher& launcher, const Call& call) {
  return gemm_variants(launcher, shape_of(call, EvenPhases(call).outline(4)));
}

void run_phase_product(Launcher& launcher, const Call& call, const Variant& variant) {
  EvenPhases(call).run(launcher, call, variant);
}

}  // namespace

void run(Launcher& launcher, const Call& call, const ConvTranspose& transposed) {
  if (has_even_phases(call, transposed.conv) && suits_gemm(call)) {
    return launcher.choices.run_best(launcher, call, {list_phase_products, run_phase_product});
  }
  for_each_phase(call, [&](const Call& phase) {
    phase.is<Map>() ? run(launcher, phase, Map{})
                    : run(launcher, phase, std::get<Conv>(phase.primitive));
  });
}

}  // namespace treadle::detail::gpu
