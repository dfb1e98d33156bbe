#pragma once

#include "drivers/metal/objects.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::metal {

class Pipeline final : public gpu::Program {
 public:
  /// Compiles `text`, or throws a CompileError with Metal's log.
  Pipeline(Id device, const gpu::KernelSource& source, const std::string& text);

  /// `placeholder` stands in for an empty tensor's buffer, since every slot must be filled.
  void encode(Id encoder, const gpu::LaunchSize& size, std::span<const gpu::Argument> arguments,
              Id placeholder) const;

 private:
  Owned state_;
  Size group_;
  std::vector<bool> is_buffer_;
  bool is_native_;
  bool takes_shared_bytes_;
};

}  // namespace treadle::detail::metal
