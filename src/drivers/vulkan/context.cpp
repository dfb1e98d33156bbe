#include "drivers/vulkan/context.hpp"

#include "core/fail.hpp"
#include "drivers/vulkan/shaders/fragments.hpp"

namespace treadle::detail::vulkan {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

VkDevice open_device(const Adapter& adapter) {
  const std::vector<float> priorities(adapter.queue_count, 1.0F);
  auto queues = blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queues.queueFamilyIndex = adapter.queue_family;
  queues.queueCount = adapter.queue_count;
  queues.pQueuePriorities = priorities.data();
  Features features = adapter.features;
  auto request = blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  request.pNext = &adapter.link(features, adapter.further_features.get());
  request.queueCreateInfoCount = 1;
  request.pQueueCreateInfos = &queues;
  request.enabledExtensionCount = static_cast<std::uint32_t>(adapter.extensions.size());
  request.ppEnabledExtensionNames = adapter.extensions.data();
  VkDevice device = VK_NULL_HANDLE;
  check(adapter.instance.vkCreateDevice(adapter.handle, &request, nullptr, &device),
        "open the device");
  return device;
}

std::string contents_of(const Context& context, VkPipelineCache cache) {
  std::size_t bytes = 0;
  if (context.api.vkGetPipelineCacheData(context.device, cache, &bytes, nullptr) != VK_SUCCESS) {
    return {};
  }
  std::string data(bytes, '\0');
  const VkResult result =
      context.api.vkGetPipelineCacheData(context.device, cache, &bytes, data.data());
  data.resize(result == VK_SUCCESS ? bytes : 0);
  return data;
}

}  // namespace

Context::Context(const Adapter& adapter)
    : adapter(adapter),
      device(open_device(adapter)),
      tensors(api, device, adapter.memory.tensors, {.slab_bytes = 64 * mebibyte}),
      staging(api, device, adapter.memory.staging,
              {.slab_bytes = 32 * mebibyte, .kept_bytes = 96 * mebibyte}),
      parameters(api, device, adapter.memory.parameters,
                 {.slab_bytes = mebibyte, .kept_bytes = 4 * mebibyte}) {
  api.load(adapter.instance, device, adapter.target.has_vulkan_1_2);
  for (std::uint32_t i = 0; i < adapter.queue_count; ++i) {
    api.vkGetDeviceQueue(device, adapter.queue_family, i, &queues.emplace_back().handle);
  }
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, adapter.push_bytes};
  auto request = blank<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  request.pushConstantRangeCount = 1;
  request.pPushConstantRanges = &range;
  check(api.vkCreatePipelineLayout(device, &request, nullptr, &layout), "open the device");
}

CommandPool::CommandPool(const Context& context) : context_(context) {
  auto request = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  request.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  request.queueFamilyIndex = context.adapter.queue_family;
  check(context.api.vkCreateCommandPool(context.device, &request, nullptr, &handle_), "queue work");
}

CommandPool::~CommandPool() {
  context_.api.vkDestroyCommandPool(context_.device, handle_, nullptr);
}

VkCommandBuffer CommandPool::allocate(VkCommandBufferLevel level) {
  auto request = blank<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  request.commandPool = handle_;
  request.level = level;
  request.commandBufferCount = 1;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check(context_.api.vkAllocateCommandBuffers(context_.device, &request, &commands), "queue work");
  return commands;
}

Pipeline::Pipeline(const Context& context, std::span<const std::uint32_t> spirv, std::string& cache,
                   std::uint32_t shared_bytes)
    : context_(context) {
  const DeviceFunctions& api = context.api;
  auto code = blank<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  code.codeSize = spirv.size_bytes();
  code.pCode = spirv.data();
  VkShaderModule shader = VK_NULL_HANDLE;
  check(api.vkCreateShaderModule(context.device, &code, nullptr, &shader), "load a kernel");

  auto earlier = blank<VkPipelineCacheCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO);
  earlier.initialDataSize = cache.size();
  earlier.pInitialData = cache.data();
  VkPipelineCache store = VK_NULL_HANDLE;
  VkResult result = api.vkCreatePipelineCache(context.device, &earlier, nullptr, &store);
  if (result == VK_SUCCESS) {
    const VkSpecializationMapEntry constant{0, 0, sizeof shared_bytes};
    const VkSpecializationInfo constants{1, &constant, sizeof shared_bytes, &shared_bytes};
    auto request =
        blank<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    request.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
    request.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    request.stage.module = shader;
    request.stage.pName = "main";
    request.stage.pSpecializationInfo = &constants;
    auto team = blank<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    team.requiredSubgroupSize = context.adapter.required_team_size;
    if (has_fragments(spirv)) {
      request.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
      if (team.requiredSubgroupSize > 0) request.stage.pNext = &team;
    }
    request.layout = context.layout;
    result = api.vkCreateComputePipelines(context.device, store, 1, &request, nullptr, &handle_);
    if (result == VK_SUCCESS && cache.empty()) cache = contents_of(context, store);
    api.vkDestroyPipelineCache(context.device, store, nullptr);
  }
  api.vkDestroyShaderModule(context.device, shader, nullptr);
  if (result == VK_ERROR_DEVICE_LOST || is_out_of_memory(result)) {
    fail_with(result, "build a kernel");
  }
  if (result != VK_SUCCESS) {
    fail<CompileError>("the device's compiler refused it (VkResult {})", static_cast<int>(result));
  }
}

Pipeline::~Pipeline() { context_.api.vkDestroyPipeline(context_.device, handle_, nullptr); }

}  // namespace treadle::detail::vulkan
