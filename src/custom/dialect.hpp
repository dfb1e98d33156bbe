// From a user's text to what the drivers translate, and from their compilers' logs back.
#pragma once

#include <array>

#include "custom/rewriter.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::custom {

/// What a kernel is compiled for, besides a device.
struct Variant {
  std::array<int, 3> group{};
  bool buffers_overlap = false;
  /// The grid has one axis, which is too long for the device and so is laid out in rows. Its length
  /// is then one more argument.
  bool is_folded = false;

  bool operator==(const Variant&) const = default;
};

class PortableSource {
 public:
  PortableSource() = default;
  PortableSource(std::string_view kernel, const Signature& signature, Texts texts);

  bool has_body() const { return has_body_; }
  bool uses_double() const { return uses_double_; }
  /// The bytes in an element of the shared array that a launch sizes; 0 if there is none.
  int launch_shared_item() const { return launch_shared_item_; }

  /// Fills in the texts, and gives the parameters the names that those use.
  void complete(gpu::KernelSource& source, const Variant& variant) const;
  /// A compiler's log in the user's own names, with the first line that it blames.
  std::string explain(std::string_view log) const;

 private:
  Texts written_;
  Texts rewritten_;
  /// The parameters, as the rewritten texts name them.
  std::vector<std::string> names_;
  bool has_body_ = false;
  bool uses_double_ = false;
  int launch_shared_item_ = 0;
};

}  // namespace treadle::detail::custom
