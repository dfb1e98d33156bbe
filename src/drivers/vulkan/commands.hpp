// Recording commands, with barriers only between those whose memory overlaps.
#pragma once

#include <array>
#include <span>

#include "drivers/vulkan/context.hpp"

namespace treadle::detail::vulkan {

/// The device addresses [first, last) that a command touches.
struct Access {
  std::uintptr_t first = 0;
  std::uintptr_t last = 0;
  bool writes = false;
};

struct Dispatch {
  const std::shared_ptr<Pipeline>& pipeline;
  std::array<std::uint32_t, 3> groups{};
  std::span<const std::byte> push_constants;
  std::span<const Access> accesses;
  /// The parameters that are not push constants, if any.
  Heap::Loan spilled;
  double seconds = 0;
};

struct Sequence;

/// A command buffer that is being recorded, and then all that must last until it has run.
class Commands {
 public:
  /// `unordered` is what has been touched since the last barrier, here or in earlier buffers.
  Commands(const Context& context, VkCommandBuffer handle, std::vector<Access>& unordered)
      : context_(&context), handle_(handle), unordered_(&unordered) {}

  VkCommandBuffer handle() const { return handle_; }
  /// Measures of the work so far.
  int count() const { return count_; }
  std::uint64_t bytes_touched() const { return bytes_touched_; }
  double seconds() const { return seconds_; }
  bool has_barrier() const { return has_barrier_; }

  void dispatch(Dispatch& dispatch);
  void copy(Place from, Place to, std::int64_t bytes);
  void execute(const Sequence& sequence);
  void keep(Heap::Loan loan) { loans_.push_back(std::move(loan)); }
  /// Later commands start only after all earlier ones.
  void barrier();
  /// Lets the host read what earlier commands write, once the buffer has run.
  void show_to_host();

 private:
  void order(std::span<const Access> accesses);
  void add_barrier(VkPipelineStageFlags stages, VkAccessFlags access);

  const Context* context_;
  VkCommandBuffer handle_;
  std::vector<Access>* unordered_;
  std::vector<Heap::Loan> loans_;
  /// The last is the one that is bound.
  std::vector<std::shared_ptr<Pipeline>> pipelines_;
  int count_ = 0;
  std::uint64_t bytes_touched_ = 0;
  double seconds_ = 0;
  bool has_barrier_ = false;
};

/// Launches that are recorded once, in a secondary command buffer that any lane can execute.
struct Sequence {
  explicit Sequence(const Context& context);

  void add(Dispatch& dispatch);
  void end() const;

  const Context& context;
  CommandPool pool;
  /// What it touches before its first barrier, and after its last.
  std::vector<Access> head;
  std::vector<Access> tail;
  Commands commands;
};

}  // namespace treadle::detail::vulkan
