#include "gpu/attention/element_order.hpp"

#include <map>
#include <mutex>

#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/tracing.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile element_order_file{"element_order", element_order_kernel};
constexpr int mma_lanes = 32;
constexpr int mma_elements = 8;
constexpr std::uint32_t mma_order = 0x76543210;

/// For each value of two row-major matrices, 8 times its lane plus its element.
using Holders = std::array<std::array<float, 256>, 2>;

Holders ask_for_holders(Launcher eager, Device device, const MatrixCores& cores, bool is_bfloat) {
  const TracerScope real_memory(nullptr);
  eager.prepared = nullptr;
  const Tensor answer = allocate_scratch({2, 256}, float32, device);
  eager.launch(element_order_file, {1, mma_lanes}, [&](KernelBuilder& kernel) {
    define_fragments(kernel, cores, is_bfloat);
    kernel.buffer("holders", answer, Parameter::Kind::output);
  });
  Holders holders{};
  eager.driver.download(eager.queue, storage_of(answer).memory(), 0, holders.data(),
                        sizeof holders);
  return holders;
}

std::optional<ElementOrder> order_of(const Holders& holders) {
  ElementOrder order{};
  for (std::size_t matrix = 0; matrix < order.size(); ++matrix) {
    for (int i = 0; i < mma_elements; ++i) {
      const auto element_in = [&](int lane) {
        const int row = lane / 4 + i / 2 % 2 * 8;
        const int column = lane % 4 * 2 + i / 4 * 8 + i % 2;
        return holders[matrix][16 * row + column] - static_cast<float>(mma_elements * lane);
      };
      const float element = element_in(0);
      if (!(element >= 0 && element < mma_elements)) return std::nullopt;
      for (int lane = 1; lane < mma_lanes; ++lane) {
        if (element_in(lane) != element) return std::nullopt;
      }
      order[matrix] |= static_cast<std::uint32_t>(element) << (4 * i);
    }
  }
  return order;
}

}  // namespace

std::optional<ElementOrder> element_order(const Launcher& launcher, Device device,
                                          const MatrixCores& cores, bool is_bfloat) {
  if (cores.is_mma) return ElementOrder{mma_order, mma_order};
  if (cores.lanes != mma_lanes || cores.step != std::array{16, 16, 16}) return std::nullopt;
  struct Answers {
    std::mutex mutex;
    std::map<std::pair<const MatrixCores*, bool>, std::optional<ElementOrder>> known;
  };
  static Answers& answers = *new Answers;  // as devices are, it is never destroyed
  const std::pair question(&cores, is_bfloat);
  if (const std::scoped_lock lock(answers.mutex); answers.known.contains(question))
    return answers.known[question];
  const auto order = order_of(ask_for_holders(launcher, device, cores, is_bfloat));
  const std::scoped_lock lock(answers.mutex);
  return answers.known[question] = order;
}

}  // namespace treadle::detail::gpu
