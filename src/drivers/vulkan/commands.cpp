#include "drivers/vulkan/commands.hpp"

#include <array>

namespace treadle::detail::vulkan {
namespace {

constexpr VkPipelineStageFlags work_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags work_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags work_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

/// Past this many, looking through the accesses costs more than a barrier.
constexpr std::size_t most_unordered_accesses = 192;

bool conflict(const Access& a, const Access& b) {
  return a.first < b.last && b.first < a.last && (a.writes || b.writes);
}

}  // namespace

void Commands::dispatch(Dispatch& dispatch) {
  const DeviceFunctions& api = context_->api;
  if (dispatch.spilled) keep(std::move(dispatch.spilled));
  order(dispatch.accesses);
  seconds_ += dispatch.seconds;
  if (pipelines_.empty() || pipelines_.back() != dispatch.pipeline) {
    pipelines_.push_back(dispatch.pipeline);
    api.vkCmdBindPipeline(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline->handle());
  }
  if (!dispatch.push_constants.empty()) {
    api.vkCmdPushConstants(handle_, context_->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           static_cast<std::uint32_t>(dispatch.push_constants.size()),
                           dispatch.push_constants.data());
  }
  api.vkCmdDispatch(handle_, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
}

void Commands::copy(Place from, Place to, std::int64_t bytes) {
  order(std::array{Access{from.address, from.address + bytes, false},
                   Access{to.address, to.address + bytes, true}});
  const VkBufferCopy region{from.offset(), to.offset(), static_cast<VkDeviceSize>(bytes)};
  context_->api.vkCmdCopyBuffer(handle_, from.slab->buffer, to.slab->buffer, 1, &region);
}

void Commands::execute(const Sequence& sequence) {
  const Commands& inner = sequence.commands;
  const std::uint64_t bytes_before = bytes_touched_;
  pipelines_.emplace_back();  // it leaves none bound
  order(sequence.head);
  if (inner.has_barrier_) *unordered_ = sequence.tail;
  context_->api.vkCmdExecuteCommands(handle_, 1, &inner.handle_);
  count_ += inner.count_;
  seconds_ += inner.seconds_;
  bytes_touched_ = bytes_before + inner.bytes_touched_;
}

void Commands::barrier() {
  add_barrier(work_stages, work_reads | work_writes);
  unordered_->clear();
  has_barrier_ = true;
}

void Commands::show_to_host() { add_barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT); }

void Commands::order(std::span<const Access> accesses) {
  if (unordered_->size() > most_unordered_accesses ||
      std::find_first_of(unordered_->begin(), unordered_->end(), accesses.begin(), accesses.end(),
                         conflict) != unordered_->end()) {
    barrier();
  }
  for (const Access& access : accesses) {
    unordered_->push_back(access);
    bytes_touched_ += access.last - access.first;
  }
  ++count_;
}

void Commands::add_barrier(VkPipelineStageFlags stages, VkAccessFlags access) {
  auto memory = blank<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  memory.srcAccessMask = work_writes;
  memory.dstAccessMask = access;
  context_->api.vkCmdPipelineBarrier(handle_, work_stages, stages, 0, 1, &memory, 0, nullptr, 0,
                                     nullptr);
}

Sequence::Sequence(const Context& context)
    : context(context),
      pool(context),
      commands(context, pool.allocate(VK_COMMAND_BUFFER_LEVEL_SECONDARY), tail) {
  const auto nothing =
      blank<VkCommandBufferInheritanceInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO);
  auto begin = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  begin.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  begin.pInheritanceInfo = &nothing;
  check(context.api.vkBeginCommandBuffer(commands.handle(), &begin), "record launches");
}

void Sequence::add(Dispatch& dispatch) {
  commands.dispatch(dispatch);
  if (!commands.has_barrier()) {
    head.insert(head.end(), dispatch.accesses.begin(), dispatch.accesses.end());
  }
}

void Sequence::end() const {
  check(context.api.vkEndCommandBuffer(commands.handle()), "record launches");
}

}  // namespace treadle::detail::vulkan
