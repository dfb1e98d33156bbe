#include "image.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <fmt/format.h>
#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <vector>

namespace td = treadle;

namespace {

constexpr std::int64_t crop_size = 224;
/// The shorter side before the crop, which keeps 95% of it.
constexpr std::int64_t resized_size = 235;

/// A JPEG's Exif orientation, from 1 to 8. A file with none is upright, which is 1.
std::int64_t exif_orientation(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  bool little_endian = false;
  const auto number = [&](std::int64_t offset, int bytes) {
    file.seekg(offset);
    std::int64_t value = 0;
    for (int i = 0; i < bytes; ++i) {
      value |= std::int64_t{file.get() & 0xff} << 8 * (little_endian ? i : bytes - 1 - i);
    }
    return value;
  };
  constexpr std::int64_t jpeg_start = 0xffd8, exif_segment = 0xffe1, image_data = 0xffda;
  constexpr std::int64_t exif_name = 0x45786966, orientation_tag = 0x0112;

  if (number(0, 2) != jpeg_start) return 1;
  std::int64_t segment = 2;
  while (number(segment, 2) != exif_segment || number(segment + 4, 4) != exif_name) {
    if (!file || number(segment, 2) == image_data) return 1;
    segment += 2 + number(segment + 2, 2);
  }
  const std::int64_t tiff = segment + 10;
  little_endian = number(tiff, 1) == 'I';
  const std::int64_t directory = tiff + number(tiff + 4, 4);
  for (std::int64_t i = 0; i < number(directory, 2) && file; ++i) {
    const std::int64_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) == orientation_tag) return number(entry + 8, 2);
  }
  return 1;
}

/// Transposes and flips are views: no pixel moves.
td::Tensor turn_upright(td::Tensor image, std::int64_t orientation) {
  if (orientation >= 5 && orientation <= 8) image = td::matrix_transpose(image);
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
  const bool flips_columns =
      orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  return image(td::Ellipsis{}, td::Slice{.step = flips_rows ? -1 : 1},
               td::Slice{.step = flips_columns ? -1 : 1});
}

double bicubic(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/// Resizing a line of pixels and keeping its middle is a product with this (crop_size, size)
/// matrix.
td::Tensor resize_and_crop_matrix(std::int64_t size, std::int64_t shorter_side) {
  const std::int64_t resized = size * resized_size / shorter_side;
  const double first_kept = std::nearbyint(static_cast<double>(resized - crop_size) / 2);
  const double step = static_cast<double>(size) / static_cast<double>(resized);

  std::vector<float> weights;
  for (int row = 0; row < crop_size; ++row) {
    const double centre = (first_kept + row + 0.5) * step;
    // Widening the filter when shrinking prevents aliasing.
    for (int pixel = 0; pixel < size; ++pixel) {
      weights.push_back(static_cast<float>(bicubic((pixel + 0.5 - centre) / std::max(step, 1.0))));
    }
  }
  const td::Tensor matrix = td::tensor(weights, {.device = "cpu"}).reshape({crop_size, size});
  return matrix / td::sum(matrix, {.axis = 1, .keepdims = true});
}

/// Pillow, which timm resizes with, goes back to 8 bits after each direction.
td::Tensor round_to_bytes(const td::Tensor& x) {
  return td::clip(x + 0.5, 0, 255).astype(td::uint8).astype(td::float32);
}

}  // namespace

td::Tensor read_image(const std::string& path) {
  int width = 0;
  int height = 0;
  stbi_uc* pixels = stbi_load(path.c_str(), &width, &height, nullptr, STBI_rgb_alpha);
  if (pixels == nullptr) {
    const char* reason = stbi_failure_reason();
    throw std::runtime_error(fmt::format("cannot read {} as a JPEG or PNG: {}", path,
                                         reason != nullptr ? reason : "it is damaged"));
  }
  const td::Tensor rgba = td::transpose(
      td::from_blob(pixels, {height, width, 4}, {.dtype = td::uint8, .deleter = stbi_image_free}),
      {2, 0, 1});
  const td::Tensor opacity = rgba(3) / 255.0;
  const td::Tensor on_white = rgba(td::Slice{.stop = 3}) * opacity + 255 * (1 - opacity);
  return turn_upright(on_white, exif_orientation(path));
}

td::Tensor preprocess(const td::Tensor& image) {
  const std::int64_t height = image.shape()[1];
  const std::int64_t width = image.shape()[2];
  const td::Tensor rows = resize_and_crop_matrix(height, std::min(height, width));
  const td::Tensor columns = resize_and_crop_matrix(width, std::min(height, width));
  td::Tensor x = round_to_bytes(td::matmul(image, td::transpose(columns)));
  x = round_to_bytes(td::matmul(rows, x));

  const td::Tensor mean = td::tensor({0.485f, 0.456f, 0.406f}, {.device = "cpu"});
  const td::Tensor deviation = td::tensor({0.229f, 0.224f, 0.225f}, {.device = "cpu"});
  return (x / 255 - mean.reshape({1, 3, 1, 1})) / deviation.reshape({1, 3, 1, 1});
}
