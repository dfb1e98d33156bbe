// What a `Quantized` holds.
#pragma once

#include <string>

#include "core/block_format.hpp"
#include "core/shapes.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail {

/// All axes but the last are the rows of the matrix that block_format.hpp describes.
struct QuantizedParts {
  std::int64_t rows() const { return element_count(slice_dims(shape, 0, shape.size() - 1)); }
  std::int64_t depth() const { return shape.back(); }
  std::int64_t tiles() const { return ceil_div(rows(), BlockFormat::tile_rows); }
  std::int64_t blocks() const { return ceil_div(depth(), BlockFormat::block_depth); }

  Shape codes_shape() const { return {tiles(), blocks(), format.bits, BlockFormat::tile_rows, 4}; }
  Shape scales_shape() const { return terms_shape(format.scale_shift()); }
  Shape factors_shape() const { return terms_shape(format.group_shift); }
  Shape terms_shape(int shift) const {
    return {tiles(), ceil_div(blocks() * BlockFormat::block_depth, std::int64_t{1} << shift),
            format.terms(), BlockFormat::tile_rows};
  }

  std::string name;
  Shape shape;
  BlockFormat format;
  Tensor codes{};
  Tensor scales{};
  Tensor factors{};
};

}  // namespace treadle::detail
