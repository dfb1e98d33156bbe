// Values are read once for their sums. The shift is the mean of their first eighth, which lies
// within three standard deviations of the whole mean, so the variance hardly cancels.
#include "cpu/isa.hpp"
#include "cpu/normalize/channel_groups.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/normalize/channel_group_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
constexpr std::int64_t sampled_share = 8;
/// So many sums run side by side, since each addition waits for the one before.
constexpr std::int64_t chains = 4;

HWY_FLATTEN void sum_run(const float* in, std::int64_t length, const ShiftedSums& sums) {
  const Floats d;
  const auto total = [&](auto vector) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(d, vector)); };
  const std::int64_t sampled = ceil_div(length, sampled_share);
  auto sample = hn::Zero(d);
  for_each_vector(d, 0, sampled, [&](std::int64_t i, auto lanes) HWY_ATTR {
    sample = hn::Add(sample, load(d, in + i, lanes));
  });
  *sums.shift = total(sample) / static_cast<float>(sampled);

  const auto shift = hn::Set(d, *sums.shift);
  hn::Vec<Floats> sum[chains];
  hn::Vec<Floats> squares[chains];
  for (std::int64_t k = 0; k < chains; ++k) sum[k] = squares[k] = hn::Zero(d);
  const auto add = [&](std::int64_t k, std::int64_t i, auto lanes) HWY_ATTR {
    const auto distance = padded(hn::Sub(load(d, in + i, lanes), shift), hn::Zero(d), lanes);
    sum[k] = hn::Add(sum[k], distance);
    squares[k] = hn::MulAdd(distance, distance, squares[k]);
  };
  std::int64_t done = 0;
  for (; done + chains * lanes_of<Floats> <= length; done += chains * lanes_of<Floats>) {
    HWY_UNROLL(4)
    for (std::int64_t k = 0; k < chains; ++k) add(k, done + k * lanes_of<Floats>, Whole{});
  }
  for_each_vector(d, done, length, [&](std::int64_t i, auto lanes) HWY_ATTR { add(0, i, lanes); });
  *sums.sum = total(hn::Add(hn::Add(sum[0], sum[1]), hn::Add(sum[2], sum[3])));
  *sums.squares = total(hn::Add(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3])));
}

template <int Rows>
HWY_INLINE void add_rows(const float* in, std::int64_t columns, const ShiftedSums sums) {
  const Floats d;
  for_each_vector(d, 0, columns, [&](std::int64_t i, auto lanes) HWY_ATTR {
    const auto shift = load(d, sums.shift + i, lanes);
    auto sum = hn::Zero(d);
    auto squares = hn::Zero(d);
    HWY_UNROLL(4)
    for (int row = 0; row < Rows; ++row) {
      __builtin_prefetch(in + (row + Rows) * columns + i);
      const auto distance = hn::Sub(load(d, in + row * columns + i, lanes), shift);
      sum = hn::Add(sum, distance);
      squares = hn::MulAdd(distance, distance, squares);
    }
    store(hn::Add(sum, load(d, sums.sum + i, lanes)), d, sums.sum + i, lanes);
    store(hn::Add(squares, load(d, sums.squares + i, lanes)), d, sums.squares + i, lanes);
  });
}

HWY_FLATTEN void sum_columns(const float* in, std::int64_t length, std::int64_t columns,
                             const ShiftedSums& sums) {
  const Floats d;
  const std::int64_t sampled = ceil_div(length, sampled_share);
  for_each_vector(d, 0, columns, [&](std::int64_t i, auto lanes) HWY_ATTR {
    auto sample = hn::Zero(d);
    for (std::int64_t row = 0; row < sampled; ++row) {
      sample = hn::Add(sample, load(d, in + row * columns + i, lanes));
    }
    store(hn::Div(sample, hn::Set(d, static_cast<float>(sampled))), d, sums.shift + i, lanes);
    store(hn::Zero(d), d, sums.sum + i, lanes);
    store(hn::Zero(d), d, sums.squares + i, lanes);
  });
  std::int64_t row = 0;
  for (; row + chains <= length; row += chains) add_rows<chains>(in + row * columns, columns, sums);
  for (; row < length; ++row) add_rows<1>(in + row * columns, columns, sums);
}

HWY_FLATTEN void rescale_run(const float* in, std::int64_t length, const Rescaling& by, float* out,
                             const float* upcoming) {
  const Floats d;
  const auto centre = hn::Set(d, *by.centre);
  const auto scale = hn::Set(d, *by.scale);
  const auto offset = hn::Set(d, *by.offset);
  for_each_vector(d, 0, length, [&](std::int64_t i, auto lanes) HWY_ATTR {
    __builtin_prefetch(upcoming + i, 0, 2);
    store(hn::MulAdd(hn::Sub(load(d, in + i, lanes), centre), scale, offset), d, out + i, lanes);
  });
}

HWY_FLATTEN void rescale_columns(const float* in, std::int64_t length, std::int64_t columns,
                                 const Rescaling& given, float* out) {
  const Floats d;
  const Rescaling by = given;
  const std::int64_t block = length * columns;
  for (; length > 0; --length, in += columns, out += columns) {
    for_each_vector(d, 0, columns, [&](std::int64_t i, auto lanes) HWY_ATTR {
      __builtin_prefetch(in + block + i, 0, 2);
      const auto distance = hn::Sub(load(d, in + i, lanes), load(d, by.centre + i, lanes));
      store(hn::MulAdd(distance, load(d, by.scale + i, lanes), load(d, by.offset + i, lanes)), d,
            out + i, lanes);
    });
  }
}

ChannelGroupKernels find_channel_group_kernels() {
  return {sum_run, sum_columns, rescale_run, rescale_columns};
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

ChannelGroupKernels channel_group_kernels() {
  return TREADLE_FOR_ISA(find_channel_group_kernels)();
}

}  // namespace treadle::detail::cpu
#endif
