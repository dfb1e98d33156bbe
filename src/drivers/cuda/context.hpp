// What every call into the CUDA driver needs around it.
#pragma once

#include <memory>

#include "drivers/cuda/api.hpp"

namespace treadle::detail::cuda {

using Owned = std::unique_ptr<void, Status (*)(Handle)>;

/// Makes a context current, and afterwards puts back another library's if there was one.
class ContextScope {
 public:
  explicit ContextScope(Handle context) noexcept {
    api().current_context(&previous_);
    if (previous_ == context) {
      previous_ = nullptr;
    } else {
      api().set_context(context);  // a failure shows in the call that follows
    }
  }
  ~ContextScope() {
    if (previous_ != nullptr) api().set_context(previous_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Handle previous_ = nullptr;
};

}  // namespace treadle::detail::cuda
