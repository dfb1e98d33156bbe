// Fourier transforms, as matrix products, and their windows. The last axis of a signal holds its
// real and imaginary parts, or only the real ones.
#include <numbers>

#include "onnx/operators/common.hpp"

namespace treadle::detail::onnx {
namespace {

/// A longer transform is split into two rounds of shorter ones (Cooley-Tukey).
constexpr std::int64_t longest_direct_transform = 512;
/// A prime cannot be split, and its matrix grows with its square.
constexpr std::int64_t largest_prime_factor = 4096;

struct Complex {
  Tensor real;
  /// Undefined if it is all zeros.
  Tensor imaginary;

  template <class Function>
  Complex each(Function function) const {
    return {function(real), imaginary.defined() ? function(imaginary) : Tensor()};
  }

  template <class Product>
  Complex times(const Complex& other, Product product) const {
    Complex result{product(real, other.real), product(real, other.imaginary)};
    if (!imaginary.defined()) return result;
    return {result.real - product(imaginary, other.imaginary),
            result.imaginary + product(imaginary, other.real)};
  }
};

/// exp(sign * 2 pi i * row * column / period), in the type of `like`.
Complex roots_of_unity(std::int64_t rows, std::int64_t columns, std::int64_t period, int sign,
                       const Tensor& like) {
  const CreateOptions options{int64, like.device()};
  const Tensor steps = expand_dims(arange(rows, options), 1) * arange(columns, options);
  // Angles near 0 are the most exact.
  const Tensor nearest = (steps + period / 2) % period - period / 2;
  const Tensor angles = nearest.astype(like.dtype()) * (sign * 2 * std::numbers::pi / period);
  // Half a turn has no sine, or a real signal's highest frequency would get a phase from noise.
  return {cos(angles), where(nearest * 2 == -period, 0, sin(angles))};
}

/// Along the last axis, with no scaling.
Complex fourier_transform(const Complex& x, int sign) {
  const Shape shape = x.real.shape();
  const std::int64_t length = shape.back();
  std::int64_t rows = 1;
  for (std::int64_t factor = 2; factor * factor <= length; ++factor) {
    if (length % factor == 0) rows = factor;
  }
  if (length <= longest_direct_transform || rows == 1) {
    if (length > largest_prime_factor) {
      refuse_form(fmt::format("a length with a prime factor above {}, such as {}",
                              largest_prime_factor, length));
    }
    return x.times(roots_of_unity(length, length, length, sign, x.real),
                   [](const Tensor& a, const Tensor& b) { return matmul(a, b); });
  }
  const std::int64_t columns = length / rows;
  const auto transposed = [](const Tensor& part) { return matrix_transpose(part); };
  const Complex grid = x.each([&](const Tensor& part) {
    return reshape(part, {-1, rows, columns});
  });
  const Complex turned = fourier_transform(grid.each(transposed), sign)
                             .times(roots_of_unity(columns, rows, length, sign, x.real),
                                    [](const Tensor& a, const Tensor& b) { return a * b; });
  return fourier_transform(turned.each(transposed), sign).each([&](const Tensor& part) {
    return reshape(matrix_transpose(part), shape);
  });
}

Complex parts_of(const Tensor& signal) {
  require_rank("the signal", signal, 2, max_rank);
  const std::int64_t parts = signal.shape().back();
  if (parts != 1 && parts != 2) {
    fail<ShapeError>("the signal's last size must be 1 or 2, got shape {}", signal.shape());
  }
  const Tensor x = widened(signal);
  return {x(Ellipsis{}, 0), parts == 2 ? x(Ellipsis{}, 1) : Tensor()};
}

/// Cut, or padded with zeros.
Complex with_length(const Complex& x, std::int64_t length) {
  return x.each([&](const Tensor& part) {
    PadWidths widths(part.ndim());
    widths.back().second = length - part.shape().back();
    return pad_or_cut(part, widths);
  });
}

Tensor spectrum_of(const Complex& x, bool is_one_sided) {
  const Complex whole = fourier_transform(x, -1);
  const std::int64_t length = x.real.shape().back();
  const Complex kept = with_length(whole, is_one_sided ? length / 2 + 1 : length);
  return stack({kept.real, kept.imaginary}, {-1});
}

Tensor signal_of(const Complex& spectrum, std::int64_t length, bool is_one_sided) {
  if (!is_one_sided) {
    const Complex x = fourier_transform(with_length(spectrum, length), 1);
    return stack({x.real, x.imaginary}, {-1}) / length;
  }
  // Each frequency but the first and the middle one also stands for its mirror image.
  const Complex half = with_length(with_length(spectrum, length / 2 + 1), length);
  const Tensor is_own_image = (positions_along(half.real, -1) * 2) % length == 0;
  const Complex x = fourier_transform(
      half.each([&](const Tensor& part) { return where(is_own_image, part, part * 2); }), 1);
  return expand_dims(x.real, -1) / length;
}

Tensor discrete_transform(In in) {
  const std::int64_t axis = in.axis(in.opset() < 20 ? 1 : -2);
  const Complex x =
      parts_of(in[0]).each([&](const Tensor& part) { return moveaxis(part, axis, -1); });
  const bool is_one_sided = in.flag("onesided");
  const bool is_inverse = in.flag("inverse");
  const std::int64_t given = x.real.shape().back();
  const std::int64_t length =
      in.count("dft_length", is_inverse && is_one_sided ? 2 * (given - 1) : given);
  const Tensor y = is_inverse ? signal_of(x, length, is_one_sided)
                              : spectrum_of(with_length(x, length), is_one_sided);
  return converted(moveaxis(y, -2, axis), in.layout(0).dtype());
}

Tensor short_time_transform(In in) {
  // PyTorch's exporter leaves out a real signal's last axis.
  const Tensor signal = in.layout(0).ndim() == 2 ? expand_dims(in[0], 2) : in[0];
  require_rank("signal", signal, 3, 3);
  const std::int64_t length =
      in.count("frame_length", in.has(2) ? in.layout(2).size() : signal.shape()[1]);
  if (in.has(2)) require_length("window", in.layout(2).size(), length);
  if (length > signal.shape()[1]) {
    fail<ShapeError>("a frame of {} does not fit in a signal of shape {}", length, signal.shape());
  }
  const Tensor starts =
      arange(0, signal.shape()[1] - length + 1, in.count("frame_step"), in.made_as(int64));
  const Tensor samples = expand_dims(starts, 1) + arange(length, in.made_as(int64));
  const Complex frames = parts_of(signal).each([&](const Tensor& part) {
    const Tensor cut = take(part, samples, {1});
    return in.has(2) ? cut * in[2] : cut;
  });
  return converted(spectrum_of(frames, in.flag("onesided", true)), signal.dtype());
}

Tensor cosine_window(In in, double constant, double first, double second) {
  const std::int64_t size = in.count("size");
  const DType dtype = in.type("output_datatype", float32);
  const Tensor angles = arange(size, in.made_as(dtype == float64 ? float64 : float32)) *
                        (2 * std::numbers::pi / (in.flag("periodic", true) ? size : size - 1));
  return converted(constant - first * cos(angles) + second * cos(angles * 2), dtype);
}

}  // namespace

Operators signal_operators() {
  return {
      {"DFT(input, #dft_length?, #axis?) axis inverse onesided", discrete_transform, Trait::grows},
      {"STFT(signal, #frame_step, window?, #frame_length?) onesided", short_time_transform},
      {"HannWindow(#size) output_datatype=type periodic",
       [](In in) { return cosine_window(in, 0.5, 0.5, 0); }, Trait::grows},
      {"HammingWindow(#size) output_datatype=type periodic",
       [](In in) { return cosine_window(in, 25.0 / 46, 21.0 / 46, 0); }, Trait::grows},
      {"BlackmanWindow(#size) output_datatype=type periodic",
       [](In in) { return cosine_window(in, 0.42, 0.5, 0.08); }, Trait::grows},
  };
}

}  // namespace treadle::detail::onnx
