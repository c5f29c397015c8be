"""Compiles a kernel with AMD's compiler, on Mesa's null device. It prints the statistics itself.

Usage: occupancy.py FILE.spv CHIP, where CHIP is a name such as navi21 or vega10.
"""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

STORAGE_BUFFERS = 4


def main(spirv: bytes, chip: str) -> None:
    # The driver reads these when it loads.
    driver = next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*"))
    os.environ.update(VK_ICD_FILENAMES=str(driver), RADV_FORCE_FAMILY=chip)
    os.environ["RADV_DEBUG"] = "shaderstats,nocache"
    vk: Any = importlib.import_module("vulkan")

    about = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=about), None)
    [card] = vk.vkEnumeratePhysicalDevices(instance)
    queues = [vk.VkDeviceQueueCreateInfo(queueCount=1, pQueuePriorities=[1.0])]
    device = vk.vkCreateDevice(card, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)

    def binding(number: int) -> Any:
        storage = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
        return vk.VkDescriptorSetLayoutBinding(
            binding=number,
            descriptorType=storage if number else vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
            descriptorCount=1,
            stageFlags=vk.VK_SHADER_STAGE_COMPUTE_BIT,
        )

    bindings = [binding(number) for number in range(1 + STORAGE_BUFFERS)]
    wanted = vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings)
    sets = [vk.vkCreateDescriptorSetLayout(device, wanted, None)]
    layout = vk.vkCreatePipelineLayout(
        device, vk.VkPipelineLayoutCreateInfo(pSetLayouts=sets), None
    )
    code = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
        module=vk.vkCreateShaderModule(device, code, None),
        pName="main",
    )
    pipeline = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [pipeline], None)


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_bytes(), sys.argv[2])
