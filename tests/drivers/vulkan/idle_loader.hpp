// A stand-in for Vulkan's loader, with cards that all list cooperative matrices and run nothing.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "drivers/vulkan/structures.hpp"

namespace idle {

struct Pipeline {
  std::vector<std::uint32_t> spirv;
  bool has_full_subgroups = false;
  /// 0 if it asks for none.
  std::uint32_t subgroup_size = 0;
};

struct Card {
  const char* name;
  std::uint32_t vendor = 0;
  std::uint32_t least_subgroup = 32;
  std::uint32_t largest_subgroup = 32;
  VkShaderFloatControlsIndependence independence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
  bool is_mesa = false;
  bool has_mixed_dot_product = false;
  bool offers_full_subgroups = true;
  bool takes_subgroup_size = true;

  // What the library has asked of it.
  std::set<std::string> extensions{};
  bool uses_full_subgroups = false;
  std::vector<Pipeline> pipelines{};
};

std::vector<Card>& cards();

}  // namespace idle
