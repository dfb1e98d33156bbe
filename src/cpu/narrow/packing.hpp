// Brings a matrix of any layout into words.
#pragma once

#include "cpu/narrow/kernels.hpp"

namespace treadle::detail::cpu::narrow {

/// An operand as it is stored. Its *lines* are the rows of a left one, or the columns of a right
/// one. Steps are in elements.
struct Source {
  const std::byte* data = nullptr;
  std::int64_t item = 1;
  std::int64_t lines = 0;
  std::int64_t depth = 0;
  std::int64_t line_step = 0;
  std::int64_t depth_step = 0;

  /// It ends where this does, if that is sooner.
  Source block(std::int64_t line, std::int64_t most_lines, std::int64_t k,
               std::int64_t most_depth) const {
    return {data + (line * line_step + k * depth_step) * item,
            item,
            std::min(most_lines, lines - line),
            std::min(most_depth, depth - k),
            line_step,
            depth_step};
  }

  /// Its memory, if that comes in runs.
  Region region() const;
};

enum class Side : std::uint8_t { left, right };

/// Where the words of a packed operand lie. Its depth is padded with zeros.
class PackedLayout {
 public:
  PackedLayout(const Kernels& kernels, Side side, std::int64_t lines, std::int64_t depth);

  /// A multiple of 64.
  std::int64_t bytes() const { return part_step_ * kernels_.parts; }
  /// From a line and a depth on, which are both in whole units.
  Words words(const std::byte* memory, std::int64_t line = 0, std::int64_t k = 0) const {
    return {memory + offset_of(line, k), step_, part_step_};
  }
  /// The memory of a block that starts there, or of its first part.
  Region region(const std::byte* memory, std::int64_t line, std::int64_t k,
                const Source& block) const;

  /// Writes a block that starts there. False if a conversion failed.
  bool pack(const Source& block, std::byte* memory, std::int64_t line = 0,
            std::int64_t k = 0) const;

 private:
  std::int64_t offset_of(std::int64_t line, std::int64_t k) const;

  const Kernels& kernels_;
  Side side_;
  std::int64_t step_;
  std::int64_t part_step_;
};

/// Whether the kernels can read a left operand where it lies.
bool is_in_words(const Kernels& kernels, const Source& left);

}  // namespace treadle::detail::cpu::narrow
