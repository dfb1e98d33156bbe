#include "core/conv_phases.hpp"
#include "cpu/primitives.hpp"

namespace treadle::detail::cpu {

void run(const Call& call, const ConvTranspose& /*transposed*/) {
  for_each_phase(call, [](const Call& phase) {
    phase.is<Map>() ? run(phase, Map{}) : run(phase, std::get<Conv>(phase.primitive));
  });
}

}  // namespace treadle::detail::cpu
