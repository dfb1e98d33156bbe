#include "cpu/scratch.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/fail.hpp"
#include "cpu/threads/threads.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::size_t smallest_block = 4096;
constexpr std::size_t largest_kept_block = std::size_t{32} << 20;

struct KeptBlock {
  void* memory = nullptr;
  std::size_t bytes = 0;

  void release() {
    if (memory != nullptr) release_host(memory, bytes);
    *this = {};
  }
};

/// One block for each depth of nesting. It has no destructor, so calls made during exit still work.
struct KeptBlocks {
  std::array<KeptBlock, 8> blocks{};
  std::size_t depth = 0;
};
thread_local KeptBlocks kept;

struct ReleaseAtThreadExit {
  ~ReleaseAtThreadExit() {
    for (KeptBlock& block : kept.blocks) block.release();
  }
};

}  // namespace

void release_large_scratch() {
  constexpr std::size_t large_block = std::size_t{4} << 20;
  for (KeptBlock& block : kept.blocks) {
    if (block.bytes >= large_block) block.release();
  }
}

Scratch::Scratch(std::int64_t bytes) {
  const std::size_t needed = std::max(static_cast<std::size_t>(bytes), smallest_block);
  KeptBlock block;
  if (kept.depth < kept.blocks.size()) std::swap(block, kept.blocks[kept.depth]);
  if (block.bytes < needed) {
    // Registering a destructor takes the loader's lock, which a worker's caller may be holding.
    if (!is_worker()) {
      thread_local const ReleaseAtThreadExit releaser;
    }
    block.release();
    block.bytes = needed > largest_kept_block ? needed : std::bit_ceil(needed);
    block.memory = allocate_host(block.bytes);
    if (block.memory == nullptr) {
      fail<OutOfMemory>("cpu: could not allocate {} bytes of working memory", block.bytes);
    }
  }
  memory_ = block.memory;
  bytes_ = block.bytes;
  ++kept.depth;
}

Scratch::~Scratch() {
  KeptBlock block{memory_, bytes_};
  if (--kept.depth < kept.blocks.size() && bytes_ <= largest_kept_block) {
    std::swap(block, kept.blocks[kept.depth]);
  }
  block.release();
}

}  // namespace treadle::detail::cpu
