// The one list of back ends.
#include "cpu/backend.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail {

Discovery discover(DeviceKind kind) {
  Discovery found;
  if (kind == DeviceKind::cpu) {
    found.backends.push_back(cpu::make_backend());
  } else {
    found.unusable.push_back({kind, "", "this build has no driver for it"});
  }
  return found;
}

}  // namespace treadle::detail
