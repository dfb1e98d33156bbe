#include "drivers/cuda/recording.hpp"

#include "drivers/cuda/program.hpp"
#include "drivers/cuda/queue.hpp"

namespace treadle::detail::cuda {

CudaRecording::CudaRecording(Handle context, std::span<const gpu::Launch> launches)
    : context_(context) {
  const ContextScope scope(context_);
  Handle graph = nullptr;
  check(api().create_graph(&graph, 0), "creating a graph");
  const Owned owner(graph, api().destroy_graph);
  Handle last = nullptr;
  for (const gpu::Launch& launch : launches) {
    const auto& kernel = static_cast<CudaProgram&>(*launch.program);
    seconds_ += launch.size.seconds;
    Parameters parameters(launch.arguments);
    const KernelNode node = kernel.node(launch.size, parameters);
    Handle previous = last;
    const bool waits = previous != nullptr && !kernel.starts_early;
    check(api().add_kernel_node(&last, graph, &previous, waits ? 1 : 0, &node),
          "adding a kernel to a graph");
    if (previous == nullptr || waits) continue;
    constexpr EarlyEdge edge;
    check(api().add_early_edges(graph, &previous, &last, &edge, 1), "ordering a graph's kernels");
  }
  Handle instance = nullptr;
  check(api().instantiate_graph(&instance, graph, 0), "finishing a graph");
  instance_.reset(instance);
}

void CudaRecording::replay(Queue& queue) {
  const ContextScope scope(context_);
  check(api().launch_instance(instance_.get(), CudaQueue::stream_of(queue)), "launching a graph");
  static_cast<CudaQueue&>(queue).pace(seconds_);
}

}  // namespace treadle::detail::cuda
