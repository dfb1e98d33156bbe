// The walk that Reduce and Normalize share. Rows are taken in groups, and a group in chunks. The
// chunks' summaries merge in a balanced tree, whose shape follows from the sizes alone, so that
// neither the error of a sum nor the number of threads matters.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/expr/evaluator.hpp"
#include "cpu/reduce/chunk.hpp"

namespace treadle::detail::cpu {

// Vectors run the other way, at the price of a transposing copy, rather than over fewer elements.
inline constexpr std::int64_t shortest_line_along = 24;
inline constexpr std::int64_t shortest_line_across = 8;
/// A row is read several times, so any longer one is cut into chunks that stay in the caches.
inline constexpr std::int64_t longest_whole_row = 16 << 10;

class RowWalk {
 public:
  RowWalk(const RowWalk&) = delete;
  RowWalk& operator=(const RowWalk&) = delete;

  void run() const;

 protected:
  struct Group {
    PerSlot offsets;
    std::int64_t rows;
  };
  struct Visit {
    Chunk chunk;
    /// Of the chunk's first element.
    PerSlot offsets;
    /// Room for as many elements as the chunk has, if the walk revisits.
    void* spare;
    /// A guess at the next chunk, for prefetching.
    Lines next;
  };

  /// `source` gives the elements. If `revisits`, each chunk is seen again once its rows are
  /// finished.
  RowWalk(const Call& call, const Expr& source, bool revisits);
  virtual ~RowWalk() = default;

  virtual void summarize(const Visit& visit, const Summary& summary) const = 0;
  virtual void merge(const Summary& left, const Summary& right, const MergeSizes& sizes) const = 0;
  /// Gets the summary of whole rows.
  virtual void finish(const Group& group, const Summary& summary) const = 0;
  virtual void revisit(const Visit& /*visit*/, const Summary& /*summary*/) const {}

  /// Each slot's step from one row to the next.
  const PerSlot& kept_steps() const { return kept_steps_; }
  /// Its steps between the lines of a chunk, and along them.
  const PerSlot& line_steps() const { return across_ ? reduced_steps_ : kept_steps_; }
  const PerSlot& element_steps() const { return across_ ? kept_steps_ : reduced_steps_; }
  std::int64_t row_length() const { return start_of(chunks_); }
  /// Whether a chunk has whole rows, and is then revisited straight away, with the same `spare`.
  bool has_whole_rows() const { return chunks_ == 1; }

 private:
  class Worker;

  void choose_direction(const Call& call);
  void choose_sizes();
  void run_in_pieces(std::int64_t pieces) const;
  Group group_at(std::int64_t number) const;
  /// The position in its row at which a chunk starts.
  std::int64_t start_of(std::int64_t chunk) const;
  std::int64_t summary_bytes() const;
  Summary summary_at(std::byte* memory, std::int64_t number) const;

  // Each side's innermost loop is held apart from the others.
  RowLoops outer_;
  PerSlot kept_steps_;
  PerSlot reduced_steps_;
  std::int64_t kept_size_ = 1;
  std::int64_t reduced_size_ = 1;

  bool across_ = false;
  bool revisits_;
  std::int64_t item_bytes_;
  /// Without an evaluator, chunks are read in place from `source_slot_`.
  std::optional<Evaluator> source_;
  std::byte* source_data_ = nullptr;
  std::size_t source_slot_ = 0;

  std::int64_t group_rows_ = 1;
  std::int64_t groups_per_loop_ = 1;
  std::int64_t groups_ = 1;
  std::int64_t chunk_length_ = 1;
  std::int64_t chunks_per_loop_ = 1;
  std::int64_t chunks_ = 1;
};

}  // namespace treadle::detail::cpu
