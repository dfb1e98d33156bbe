#include "cpu/narrow/packing.hpp"

#include <cstring>

#include "core/shapes.hpp"
#include "cpu/expr/convert.hpp"

namespace treadle::detail::cpu::narrow {
namespace {

/// Words that are being written.
struct Target {
  std::byte* data;
  std::int64_t step;
  std::int64_t part_step;
};

/// Room in the level 1 cache for a few lines on their way.
struct Stage {
  static constexpr std::int64_t lines = panel_columns;
  static constexpr std::int64_t run_bytes = 512;
  static constexpr std::int64_t most_parts = 2;

  Target target() { return {memory.data(), run_bytes, lines * run_bytes}; }

  alignas(64) std::array<std::byte, most_parts * lines * run_bytes> memory;
};

class Packer {
 public:
  Packer(const Kernels& kernels, Convert convert) : kernels_(kernels), convert_(convert) {}

  bool is_exact() const { return is_exact_; }

  /// Gapless lines, which zeros pad to `length` elements.
  void write_lines(const Source& from, std::int64_t length, const Target& to) {
    const std::int64_t element = kernels_.element_bytes();
    if (convert_ == nullptr) {
      copy_tile(element, from.data, {from.line_step, from.depth_step}, to.data,
                {to.step / element, 1}, from.lines, from.depth);
    } else if (from.depth_step == 1) {
      convert_lines(from, to);
    } else {
      gather_and_convert(from, to);
    }
    for (std::int64_t part = 0; part < kernels_.parts && length > from.depth; ++part) {
      for (std::int64_t line = 0; line < from.lines; ++line) {
        std::memset(to.data + part * to.part_step + line * to.step + from.depth * element, 0,
                    (length - from.depth) * element);
      }
    }
  }

  void write_panels(const Source& from, const Target& to) {
    const bool has_gapless_rows = from.line_step == 1 && from.depth_step != 1;
    has_gapless_rows ? interleave_rows(from, to) : transpose_words(from, to);
  }

 private:
  void convert_lines(const Source& from, const Target& to) {
    for (std::int64_t line = 0; line < from.lines; ++line) {
      is_exact_ &= convert_(from.data + line * from.line_step * from.item, from.depth,
                            to.data + line * to.step, to.part_step);
    }
  }

  void gather_and_convert(const Source& from, const Target& to) {
    Stage stage;
    const std::int64_t run = Stage::run_bytes / from.item;
    for (std::int64_t k = 0; k < from.depth; k += run) {
      for (std::int64_t line = 0; line < from.lines; line += Stage::lines) {
        const Source piece = from.block(line, Stage::lines, k, run);
        copy_tile(from.item, piece.data, {from.line_step, from.depth_step}, stage.memory.data(),
                  {run, 1}, piece.lines, piece.depth);
        convert_lines(
            {stage.memory.data(), from.item, piece.lines, piece.depth, run, 1},
            {to.data + line * to.step + k * kernels_.element_bytes(), to.step, to.part_step});
      }
    }
  }

  /// Lines of `length` elements that start on words: where they lie if that will do.
  Words staged(const Source& piece, std::int64_t length, bool may_stay, Stage& stage) {
    if (may_stay && convert_ == nullptr && piece.depth_step == 1 && piece.depth == length) {
      return {piece.data, piece.line_step * piece.item, 0};
    }
    const Target to = stage.target();
    write_lines(piece, length, to);
    return {to.data, to.step, to.part_step};
  }

  void interleave_rows(const Source& from, const Target& to) {
    Stage stage;
    const Source rows{from.data, from.item, from.depth, from.lines, from.depth_step, 1};
    const std::int64_t word_depth = kernels_.word_depth;
    const std::int64_t run = Stage::run_bytes / kernels_.element_bytes();
    for (std::int64_t k = 0; k < from.depth; k += Stage::lines) {
      for (std::int64_t column = 0; column < from.lines; column += run) {
        const Source piece = rows.block(k, Stage::lines, column, run);
        const std::int64_t panels = ceil_div(piece.depth, panel_columns);
        const std::int64_t missing = round_up(piece.lines, word_depth) - piece.lines;
        const Words words = staged(piece, panels * panel_columns, missing == 0, stage);
        for (std::int64_t part = 0; part < kernels_.parts; ++part) {
          if (missing > 0) {
            std::memset(&stage.memory[part * words.part_step + piece.lines * words.step], 0,
                        missing * words.step);
          }
          kernels_.interleave({words.data + part * words.part_step, words.step,
                               ceil_div(piece.lines, word_depth), panels,
                               place_of(to, part, column, k), to.step});
        }
      }
    }
    const std::int64_t written = ceil_div(from.depth, word_depth);
    const std::int64_t padding = kernels_.words_for(from.depth) - written;
    for (std::int64_t part = 0; part < kernels_.parts && padding > 0; ++part) {
      for (std::int64_t column = 0; column < from.lines; column += panel_columns) {
        std::memset(place_of(to, part, column, written * word_depth), 0, padding * line_bytes);
      }
    }
  }

  void transpose_words(const Source& from, const Target& to) {
    Stage stage;
    const std::int64_t run = Stage::run_bytes / kernels_.element_bytes();
    const bool starts_on_words = reinterpret_cast<std::uintptr_t>(from.data) % word_bytes == 0 &&
                                 from.line_step * from.item % word_bytes == 0;
    for (std::int64_t column = 0; column < from.lines; column += panel_columns) {
      for (std::int64_t k = 0; k < from.depth; k += run) {
        const Source piece = from.block(column, panel_columns, k, run);
        const std::int64_t depth = kernels_.words_for(piece.depth);
        const Words words = staged(piece, depth * kernels_.word_depth, starts_on_words, stage);
        for (std::int64_t part = 0; part < kernels_.parts; ++part) {
          std::byte* const place = place_of(to, part, column, k);
          if (piece.lines < panel_columns) std::memset(place, 0, depth * line_bytes);
          copy_tile(word_bytes, words.data + part * words.part_step, {1, words.step / word_bytes},
                    place, {panel_columns, 1}, depth, piece.lines);
        }
      }
    }
  }

  std::byte* place_of(const Target& panels, std::int64_t part, std::int64_t column,
                      std::int64_t k) const {
    return panels.data + part * panels.part_step + column / panel_columns * panels.step +
           k / kernels_.word_depth * line_bytes;
  }

  const Kernels& kernels_;
  Convert convert_;
  bool is_exact_ = true;
};

/// An odd number of cache lines, so that neighbours fall in different sets.
std::int64_t odd_lines(std::int64_t bytes) {
  return (ceil_div(bytes, line_bytes) | 1) * line_bytes;
}

}  // namespace

Region Source::region() const {
  if (lines <= 0 || depth <= 0) return {};
  if (depth_step == 1) return {data, lines, depth * item, line_step * item};
  return line_step == 1 ? Region{data, depth, lines * item, depth_step * item} : Region{};
}

PackedLayout::PackedLayout(const Kernels& kernels, Side side, std::int64_t lines,
                           std::int64_t depth)
    : kernels_(kernels),
      side_(side),
      step_(odd_lines(kernels.words_for(depth) * (side == Side::left ? word_bytes : line_bytes))),
      part_step_(step_ * (side == Side::left ? round_up(lines, kernels.row_unit)
                                             : ceil_div(lines, panel_columns))) {}

std::int64_t PackedLayout::offset_of(std::int64_t line, std::int64_t k) const {
  const std::int64_t word = k / kernels_.word_depth;
  return side_ == Side::left ? line * step_ + word * word_bytes
                             : line / panel_columns * step_ + word * line_bytes;
}

Region PackedLayout::region(const std::byte* memory, std::int64_t line, std::int64_t k,
                            const Source& block) const {
  if (block.lines <= 0 || block.depth <= 0) return {};
  const std::byte* const first = memory + offset_of(line, k);
  const std::int64_t depth = kernels_.words_for(block.depth);
  if (side_ == Side::left) return {first, block.lines, depth * word_bytes, step_};
  return {first, ceil_div(block.lines, panel_columns), depth * line_bytes, step_};
}

bool PackedLayout::pack(const Source& block, std::byte* memory, std::int64_t line,
                        std::int64_t k) const {
  Packer packer(kernels_, side_ == Side::left ? kernels_.convert_left : kernels_.convert_right);
  const Target to{memory + offset_of(line, k), step_, part_step_};
  if (side_ == Side::left) {
    packer.write_lines(block, kernels_.words_for(block.depth) * kernels_.word_depth, to);
  } else {
    packer.write_panels(block, to);
  }
  return packer.is_exact();
}

bool is_in_words(const Kernels& kernels, const Source& left) {
  return kernels.convert_left == nullptr && left.depth_step == 1 &&
         left.lines % kernels.row_unit == 0 &&
         left.depth % (kernels.word_depth * kernels.depth_unit) == 0;
}

}  // namespace treadle::detail::cpu::narrow
