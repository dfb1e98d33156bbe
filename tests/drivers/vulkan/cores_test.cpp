// Which cards get matrix cores, and what their drivers are handed, against idle_loader.cpp.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <span>

#include "drivers/vulkan/idle_loader.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace {

using Words = std::span<const std::uint32_t>;

idle::Card& card_named(const std::string& name) {
  return *std::ranges::find(idle::cards(), name, &idle::Card::name);
}

/// Builds a large product's kernel, which is then the card's last pipeline, and gives the plan.
std::string plan_product(const idle::Card& card, DType dtype, bool is_transposed = false) {
  const Device on = device("vulkan:" + std::to_string(&card - idle::cards().data()));
  EXPECT_EQ(on.name(), card.name);
  const Tensor x = empty({1024, 1024}, {dtype, on});
  return compile([&](const Tensor& y) { return matmul(y, is_transposed ? transpose(y) : y); })
      .plan(x);
}

/// The uses of matrices in a module, in words. The numbers are from SPV_KHR_cooperative_matrix and
/// SPV_KHR_bfloat16. An id that is used before it is defined throws.
std::set<std::string> matrix_uses(Words spirv) {
  std::set<std::string> uses;
  std::map<std::uint32_t, std::string> types;  // of types and of values
  std::map<std::uint32_t, std::uint32_t> numbers;
  const auto layout = [&](std::uint32_t id) {
    return std::array{"rows", "columns"}.at(numbers.at(id));
  };
  for (std::size_t at = 5; at < spirv.size(); at += spirv[at] >> 16) {
    const Words word = spirv.subspan(at, spirv[at] >> 16);
    const std::uint32_t opcode = word[0] & 0xffff;
    const std::string name = opcode == 10 ? reinterpret_cast<const char*>(&word[1]) : "";
    if (name.find("cooperative") != std::string::npos || name.ends_with("bfloat16"))
      uses.insert(name);
    if (opcode == 17 && (word[1] == 5116 || word[1] == 5118 || word[1] == 5357 || word[1] == 6022))
      uses.insert("capability " + std::to_string(word[1]));
    if (opcode >= 5358 && opcode <= 5362) uses.insert("an instruction of NVIDIA's");
    if (opcode == 22) types[word[1]] = (word.size() > 3 ? "bf" : "f") + std::to_string(word[2]);
    if (opcode == 43) numbers[word[2]] = word[3];
    if (opcode == 61 && types.contains(word[1])) types[word[2]] = types[word[1]];
    if (opcode == 4456) {
      EXPECT_EQ(numbers.at(word[3]), 3) << "the scope must be a subgroup";
      EXPECT_LT(std::ranges::max(word.subspan(1)), spirv[3]) << "an id is past the bound";
      types[word[1]] = std::array{"A ", "B ", "C "}.at(numbers.at(word[6])) + types.at(word[2]) +
                       " " + std::to_string(numbers.at(word[4])) + "x" +
                       std::to_string(numbers.at(word[5]));
    }
    if (opcode == 4457) uses.insert("load " + types.at(word[1]) + " by " + layout(word[4]));
    if (opcode == 4458) uses.insert("store " + types.at(word[2]) + " by " + layout(word[3]));
    if (opcode == 4459)
      uses.insert(types.at(word[3]) + " * " + types.at(word[4]) + " + " + types.at(word[5]));
  }
  return uses;
}

TEST(VulkanCores, AreUsedOnlyWhereTheyAreQuick) {
  std::set<std::string> users;
  for (const idle::Card& card : idle::cards()) {
    const bool uses = plan_product(card, float16).find("cooperative_cores") != std::string::npos;
    EXPECT_EQ(card.extensions.contains("VK_KHR_cooperative_matrix"), uses) << card.name;
    if (uses) users.insert(card.name);
  }
  EXPECT_EQ(users, (std::set<std::string>{"NVIDIA", "RDNA 3", "RADV", "Xe2", "One size"}));
}

TEST(VulkanCores, RunInFullSubgroupsOfAFixedSize) {
  for (const auto& [name, size] : {std::pair{"RDNA 3", 32}, {"Xe2", 32}, {"One size", 0}}) {
    const idle::Card& card = card_named(name);
    plan_product(card, float16);
    EXPECT_TRUE(card.extensions.contains("VK_EXT_subgroup_size_control")) << name;
    EXPECT_TRUE(card.uses_full_subgroups) << name;
    EXPECT_TRUE(card.pipelines.back().has_full_subgroups) << name;
    EXPECT_EQ(card.pipelines.back().subgroup_size, size) << name;
    // Other kernels' groups need not be whole subgroups.
    plan_product(card, int32);
    EXPECT_FALSE(card.pipelines.back().has_full_subgroups) << name;
  }
}

TEST(VulkanFloats, KeepSubnormalsAtEachWidthThatMayHaveItsOwnMode) {
  const auto kept_widths = [](const char* name) {
    const idle::Card& card = card_named(name);
    const Device on = device("vulkan:" + std::to_string(&card - idle::cards().data()));
    compile([](const Tensor& x) { return x * x; }).plan(empty(8, {float16, on}));
    const Words spirv = card.pipelines.back().spirv;
    std::set<std::uint32_t> widths;
    for (std::size_t at = 5; at < spirv.size(); at += spirv[at] >> 16) {
      // OpExecutionMode with DenormPreserve.
      if ((spirv[at] & 0xffff) == 16 && spirv[at + 2] == 4459) widths.insert(spirv[at + 3]);
    }
    return widths;
  };
  EXPECT_EQ(kept_widths("Arc A770"), (std::set<std::uint32_t>{16, 32}));
  EXPECT_EQ(kept_widths("RDNA 2"), (std::set<std::uint32_t>{32}));
  EXPECT_TRUE(kept_widths("Another vendor's").empty());
}

TEST(VulkanCores, GetStandardSpirv) {
  const idle::Card& card = card_named("NVIDIA");
  plan_product(card, float16, true);
  EXPECT_EQ(
      matrix_uses(card.pipelines.back().spirv),
      (std::set<std::string>{"SPV_KHR_cooperative_matrix", "capability 6022",
                             "load A f16 16x16 by rows", "load B f16 16x8 by columns",
                             "A f16 16x16 * B f16 16x8 + C f32 16x8", "store C f32 16x8 by rows"}));
  plan_product(card, bfloat16);
  EXPECT_EQ(
      matrix_uses(card.pipelines.back().spirv),
      (std::set<std::string>{
          "SPV_KHR_cooperative_matrix", "SPV_KHR_bfloat16", "capability 6022", "capability 5116",
          "capability 5118", "load A bf16 16x16 by rows", "load B bf16 16x16 by rows",
          "A bf16 16x16 * B bf16 16x16 + C f32 16x16", "store C f32 16x16 by rows"}));
}

}  // namespace
}  // namespace treadle
