// `compile FILE.spv BINDINGS` has the first Vulkan device build a compute pipeline, and runs nothing. BINDINGS has a
// letter for each binding: u for a uniform buffer and s for storage.
//
// wgpu cannot do this on RADV's null device, which refuses the semaphores that wgpu makes when it opens a device.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define MOST_BINDINGS 32
#define MOST_WORDS (1 << 22)

#define REQUIRE(condition) require(condition, #condition)
#define CALL(call) require((call) >= VK_SUCCESS, #call)

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static VkDevice open_device(void) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
    };
    VkInstance instance;
    CALL(vkCreateInstance(&instance_info, NULL, &instance));
    uint32_t adapters = 1;
    VkPhysicalDevice adapter;
    CALL(vkEnumeratePhysicalDevices(instance, &adapters, &adapter));
    REQUIRE(adapters == 1);

    // The features that wgpu turns on and that change a compute shader's code.
    const char *extension = VK_EXT_ROBUSTNESS_2_EXTENSION_NAME;
    VkPhysicalDeviceFeatures features = {.robustBufferAccess = VK_TRUE};
    VkPhysicalDeviceRobustness2FeaturesEXT robustness = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT,
        .robustBufferAccess2 = VK_TRUE,
    };
    VkPhysicalDeviceVulkan13Features newer_features = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .pNext = &robustness,
        .shaderZeroInitializeWorkgroupMemory = VK_TRUE,
        .shaderIntegerDotProduct = VK_TRUE,
    };
    float priority = 1;
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueCount = 1,
        .pQueuePriorities = &priority,
    };
    VkDeviceCreateInfo device_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &newer_features,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = 1,
        .ppEnabledExtensionNames = &extension,
        .pEnabledFeatures = &features,
    };
    VkDevice device;
    CALL(vkCreateDevice(adapter, &device_info, NULL, &device));
    return device;
}

static VkShaderModule load_module(VkDevice device, const char *path) {
    static uint32_t words[MOST_WORDS];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(1);
    }
    size_t count = fread(words, sizeof *words, MOST_WORDS, file);
    REQUIRE(feof(file));
    fclose(file);

    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = count * sizeof *words,
        .pCode = words,
    };
    VkShaderModule module;
    CALL(vkCreateShaderModule(device, &info, NULL, &module));
    return module;
}

static VkPipelineLayout make_layout(VkDevice device, const char *letters) {
    uint32_t count = (uint32_t)strlen(letters);
    REQUIRE(count <= MOST_BINDINGS);
    VkDescriptorSetLayoutBinding bindings[MOST_BINDINGS] = {{0}};
    for (uint32_t number = 0; number < count; number++) {
        bindings[number].binding = number;
        bindings[number].descriptorType =
            letters[number] == 'u' ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
        bindings[number].descriptorCount = 1;
        bindings[number].stageFlags = VK_SHADER_STAGE_COMPUTE_BIT;
    }
    VkDescriptorSetLayoutCreateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = count,
        .pBindings = bindings,
    };
    VkDescriptorSetLayout set;
    CALL(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set));

    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &set,
    };
    VkPipelineLayout layout;
    CALL(vkCreatePipelineLayout(device, &info, NULL, &layout));
    return layout;
}

int main(int count, char **arguments) {
    REQUIRE(count == 3);
    VkDevice device = open_device();
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage.stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .stage.module = load_module(device, arguments[1]),
        .stage.pName = "main",
        .layout = make_layout(device, arguments[2]),
    };
    VkPipeline pipeline;
    CALL(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return 0;
}
