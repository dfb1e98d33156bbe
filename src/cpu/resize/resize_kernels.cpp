#include "cpu/resize/resize_kernels.hpp"

#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/resize_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

/// out = the sum of the vectors at `source(tap)`, each times `weights[tap]`. It takes two taps at
/// a time, so that a linear filter is one pass with its weights in registers.
template <class T, class Source>
HWY_INLINE void blend(Source source, const double* weights, std::int64_t taps, T* out,
                      std::int64_t length) {
  const hn::ScalableTag<T> d;
  const auto write = [&](auto value) HWY_ATTR {
    for_each_vector(d, 0, length, [&](std::int64_t i, auto lanes) HWY_ATTR {
      store(value(i, lanes), d, out + i, lanes);
    });
  };
  if (taps == 0) return write([&](std::int64_t, auto) HWY_ATTR { return hn::Zero(d); });
  if (taps % 2 == 1) {
    const T* const row = source(0);
    const auto weight = hn::Set(d, static_cast<T>(weights[0]));
    write([&](std::int64_t i, auto lanes)
              HWY_ATTR { return hn::Mul(load(d, row + i, lanes), weight); });
  }
  for (std::int64_t tap = taps % 2; tap < taps; tap += 2) {
    const T* const first = source(tap);
    const T* const second = source(tap + 1);
    const auto first_weight = hn::Set(d, static_cast<T>(weights[tap]));
    const auto second_weight = hn::Set(d, static_cast<T>(weights[tap + 1]));
    const auto pair = [&](std::int64_t i, auto lanes) HWY_ATTR {
      return hn::MulAdd(load(d, second + i, lanes), second_weight,
                        hn::Mul(load(d, first + i, lanes), first_weight));
    };
    if (tap == 0) {
      write(pair);
    } else {
      write([&](std::int64_t i, auto lanes)
                HWY_ATTR { return hn::Add(load(d, out + i, lanes), pair(i, lanes)); });
    }
  }
}

template <class T>
HWY_FLATTEN void blend_rows(const RowBlend& job) {
  const auto* source = static_cast<const T*>(job.source);
  blend([&](std::int64_t tap) { return source + job.offsets[tap]; }, job.weights, job.taps,
        static_cast<T*>(job.out), job.length);
}

template <class T>
HWY_FLATTEN void resize_pixels(const RowResize job) {
  const AxisTaps::Run* const runs = job.taps->runs.data() + job.first_output;
  const std::int64_t width = job.taps->width;
  const double* const weights = job.taps->weights.data() + job.first_output * width;
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const T* const source = static_cast<const T*>(job.source) + row * job.source_step;
    T* const out = static_cast<T*>(job.out) + row * job.out_step;
    for (std::int64_t x = 0; x < job.outputs; ++x) {
      const T* const first = source + (runs[x].first - job.first_input) * job.channels;
      blend([&](std::int64_t tap) { return first + tap * job.channels; }, weights + x * width,
            runs[x].count, out + x * job.channels, job.channels);
    }
  }
}

/// A vector's taps are shuffled out of the `Loads` vectors that they lie in, or with 0, gathered.
/// `Taps` is their number, or 0 for any.
template <class T, int Loads, int Taps>
HWY_FLATTEN void resize_lanes(const RowResize job) {
  using D = hn::ScalableTag<T>;
  using Offset = hwy::MakeSigned<T>;
  const D d;
  const hn::RebindToSigned<D> integers;
  constexpr std::int64_t lanes = lanes_of<D>;
  const LaneTaps table = *job.lanes;
  const std::int64_t taps = Taps > 0 ? Taps : job.taps->width;
  const auto last_lane = hn::Set(integers, lanes - 1);
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const T* const source = static_cast<const T*>(job.source) + row * job.source_step;
    T* const out = static_cast<T*>(job.out) + row * job.out_step;
    for_each_vector(d, 0, job.outputs * job.channels, [&](std::int64_t i, auto part) HWY_ATTR {
      const auto offsets = hn::LoadU(integers, static_cast<const Offset*>(table.offsets) + i);
      const T* const weights = static_cast<const T*>(table.weights) + i * taps;
      const T* const first = source + table.starts[static_cast<std::size_t>(i) / lanes];
      const auto values = [&](std::int64_t tap) HWY_ATTR {
        const T* const from = first + tap * job.channels;
        if constexpr (Loads == 0) {
          return hn::GatherIndex(d, from, offsets);
        } else {
          const auto order = hn::IndicesFromVec(d, hn::And(offsets, last_lane));
          const auto low = hn::TableLookupLanes(hn::LoadU(d, from), order);
          if constexpr (Loads == 1) return low;
          return hn::IfThenElse(hn::RebindMask(d, hn::Gt(offsets, last_lane)),
                                hn::TableLookupLanes(hn::LoadU(d, from + lanes), order), low);
        }
      };
      // What lies past the end of a run may be anything, even NaN.
      const auto masked = [&](std::int64_t tap, auto weight) HWY_ATTR {
        return hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(d)), values(tap));
      };
      auto weight = hn::LoadU(d, weights);
      auto sum = hn::Mul(masked(0, weight), weight);
      for (std::int64_t tap = 1; tap < taps; ++tap) {
        weight = hn::LoadU(d, weights + tap * lanes);
        sum = hn::MulAdd(masked(tap, weight), weight, sum);
      }
      store(sum, d, out + i, part);
    });
  }
}

template <class T>
void resize_rows(const RowResize& job) {
  if (job.lanes == nullptr) return resize_pixels<T>(job);
  if constexpr (std::is_same_v<T, float>) {
    constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;
    const bool is_linear = job.taps->width == 2;
    if (job.lanes->spread <= lanes) {
      return is_linear ? resize_lanes<T, 1, 2>(job) : resize_lanes<T, 1, 0>(job);
    }
    if (job.lanes->spread <= 2 * lanes) {
      return is_linear ? resize_lanes<T, 2, 2>(job) : resize_lanes<T, 2, 0>(job);
    }
  }
  resize_lanes<T, 0, 0>(job);
}

template <class T>
constexpr ResizeKernels resize_kernels_of{lanes_of<hn::ScalableTag<T>>, blend_rows<T>,
                                          resize_rows<T>};

ResizeKernels find_resize_kernels(DType type) {
  return type == float32 ? resize_kernels_of<float> : resize_kernels_of<double>;
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

ResizeKernels resize_kernels(DType compute) {
  return TREADLE_FOR_ISA(find_resize_kernels)(compute);
}

}  // namespace treadle::detail::cpu
#endif
