#include "drivers/cuda/interop.hpp"

#include "core/fail.hpp"
#include "drivers/cuda/context.hpp"
#include "drivers/cuda/queue.hpp"

namespace treadle::detail::cuda {

bool CudaInterop::can_wrap(void* stream) {
  Handle own = context_();
  const ContextScope scope(own);
  Handle context = nullptr;
  check(api().stream_context(stream, &context), "reading a stream's context");
  return context == own;
}

std::shared_ptr<Queue> CudaInterop::wrap(void* stream) {
  if (!can_wrap(stream)) {
    fail<ArgumentError>(
        "Stream.wrap: the stream must be in the primary context of CUDA device {}, got one in "
        "another context",
        device_);
  }
  return std::make_shared<CudaQueue>(context_(), stream);
}

void CudaInterop::unwrap(Queue& queue) noexcept { static_cast<CudaQueue&>(queue).unwrap(); }

void* CudaInterop::native_stream(Queue& queue) { return CudaQueue::stream_of(queue); }

Borrowed CudaInterop::borrow(void* pointer, Extent reach) {
  // A kernel that touched the wrong kind of memory would spoil the context for the whole process.
  const Address first = reinterpret_cast<Address>(pointer) + reach.first;
  const std::array questions{pointer_memory_type, pointer_is_managed, pointer_device};
  unsigned memory_type = 0;
  unsigned is_managed = 0;
  int device = 0;
  std::array<void*, 3> answers{&memory_type, &is_managed, &device};
  const ContextScope scope(context_());
  check(api().pointer_attributes(questions.size(), questions.data(), answers.data(), first),
        "looking up a pointer");
  if (memory_type == 0) {
    fail<ArgumentError>("from_blob: CUDA must have allocated or pinned the memory, got {:#x}",
                        first);
  }
  if (memory_type == memory_on_device && is_managed == 0 && device != device_) {
    fail<ArgumentError>("from_blob: the memory must be on CUDA device {}, got some on {}", device_,
                        device);
  }
  return {};
}

std::shared_ptr<Queue> CudaInterop::all_work() {
  return all_work_.get([&] { return all_work_in(context_()); });
}

}  // namespace treadle::detail::cuda
