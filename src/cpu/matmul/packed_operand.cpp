#include "cpu/matmul/packed_operand.hpp"

namespace treadle::detail::cpu::linear {

std::optional<PackedOperand> PackedOperand::choose(const Kernels& kernels, const Orientation& view,
                                                   const Loops& batch) {
  if (view.method(kernels) != Method::tiles) return std::nullopt;
  const auto has_plain_rows = [&](const Grid& matrix) {
    return matrix.dtype == kernels.type && matrix.steps[channel_axis] == 1;
  };
  const bool is_read_in_place =
      has_plain_rows(view.right) && fits_level1(kernels, view.depth, view.right.steps[width_axis]);
  if (view.has_constant_right && !is_read_in_place) {
    const PackedOperand right(kernels, view, batch, view.right_slot);
    if (right.is_compact()) return right;
  }
  if (view.has_constant_left && !has_plain_rows(view.left)) {
    const PackedOperand left(kernels, view, batch, view.left_slot);
    if (left.is_compact()) return left;
  }
  return std::nullopt;
}

Packing PackedOperand::packing() const {
  const PerAxis& steps = (is_right() ? view_.right : view_.left).steps;
  std::vector<std::int64_t> form{is_right() ? 1 : 0, view_.depth,
                                 is_right() ? view_.columns : view_.rows, steps[width_axis],
                                 steps[channel_axis]};
  for (std::size_t loop = 0; loop < batch_.rank(); ++loop) {
    const std::int64_t step = batch_.strides[slot_][loop];
    if (step != 0) form.insert(form.end(), {batch_.sizes[loop], step});
  }
  return {slot_, matrix_count() * matrix_bytes(), form};
}

// Very thin matrices would be mostly padding.
bool PackedOperand::is_compact() const {
  const std::int64_t elements = view_.depth * (is_right() ? view_.columns : view_.rows);
  return matrix_bytes() <= 4 * elements * kernels_.item;
}

std::int64_t PackedOperand::matrix_bytes() const {
  return is_right() ? packed_bytes(kernels_, view_.depth, view_.columns)
                    : view_.rows * left_steps()[width_axis] * kernels_.item;
}

std::int64_t PackedOperand::matrix_count() const { return matrix_of(batch_.count() - 1) + 1; }

std::int64_t PackedOperand::matrix_of(std::int64_t batch) const {
  std::int64_t matrix = 0;
  std::int64_t count = 1;
  for (std::size_t loop = batch_.rank(); loop-- > 0; batch /= batch_.sizes[loop]) {
    if (batch_.strides[slot_][loop] == 0) continue;
    matrix += batch % batch_.sizes[loop] * count;
    count *= batch_.sizes[loop];
  }
  return matrix;
}

void PackedOperand::pack(std::byte* memory) const {
  // Each matrix is first met after all those with lower numbers.
  for (std::int64_t batch = 0, done = 0; done < matrix_count(); ++batch) {
    if (matrix_of(batch) != done) continue;
    Grid matrix = is_right() ? view_.right : view_.left;
    matrix.data += offsets_at(batch_, batch)[slot_] * item_bytes(matrix.dtype);
    std::byte* const to = memory + done++ * matrix_bytes();
    if (is_right()) {
      pack_shared(kernels_, matrix, view_.depth, view_.columns, to);
    } else {
      copy_grid(kernels_, matrix, matrix_sizes(view_.rows, view_.depth), to, left_steps());
    }
  }
}

Grid PackedOperand::left(const std::byte* memory, std::int64_t batch) const {
  return {memory + matrix_of(batch) * matrix_bytes(), kernels_.type, left_steps()};
}

Panels PackedOperand::right(const std::byte* memory, std::int64_t batch) const {
  return packed_layout(kernels_, view_.depth, view_.columns,
                       memory + matrix_of(batch) * matrix_bytes());
}

}  // namespace treadle::detail::cpu::linear
