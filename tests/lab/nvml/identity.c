/* What a GPU is, and where. */
#include "driver.h"

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t gpu, char *name, unsigned size) {
    int length = snprintf(name, size, "%s", text_of(STATE "hardware/name"));
    if (gpu->instance >= 0) {
        const char *profile = instance_name(gpu);
        snprintf(name + length, size - length, " %.*s", (int)strcspn(profile, "+"), profile);
    }
    return NVML_SUCCESS;
}

/* Another machine's id in /etc/lab-boards gives this one the GPUs that that had. */
static const char *boards(void) {
    return text_of("%s", exists("/etc/lab-boards") ? "/etc/lab-boards" : "/etc/machine-id");
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t gpu, char *uuid, unsigned size) {
    const char *id = boards(), *kind = gpu->instance < 0 ? "GPU" : "MIG";
    return ANSWER(snprintf(uuid, size, "%s-%.8s-%.4s-%.4s-%.4s-%.8s%02x%02x", kind, id, id + 8, id + 12,
                           id + 16, id + 20, gpu->minor, gpu->instance + 1));
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t gpu, char *serial, unsigned size) {
    return ANSWER(snprintf(serial, size, "165%.8s%02d", boards(), gpu->minor));
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t gpu, unsigned *minor) {
    return ANSWER(*minor = gpu->minor);
}

nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t gpu, nvmlBrandType_t *brand) {
    return ANSWER(*brand = hardware("has_gsp") ? NVML_BRAND_NVIDIA : NVML_BRAND_TESLA);
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t gpu, nvmlDeviceArchitecture_t *architecture) {
    return ANSWER(*architecture = hardware("architecture"));
}

nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t gpu, nvmlGpuVirtualizationMode_t *mode) {
    return ANSWER(*mode = NVML_GPU_VIRTUALIZATION_MODE_NONE);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t gpu, char *version, unsigned size) {
    const char *other = fault_file("vbios", gpu);
    return ANSWER(snprintf(version, size, "%s", other ? text_of("%s", other) : "96.00.99.00.01"));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t gpu, nvmlMemory_v2_t *memory) {
    unsigned long long bytes = (gpu->instance < 0 ? hardware("memory_mib") : instance_mib(gpu)) << 20;
    return ANSWER(*memory = (nvmlMemory_v2_t){memory->version, .total = bytes, .free = bytes});
}

/* nvidia-smi leaves out a MIG device that does not tell this. */
nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t gpu, nvmlBAR1Memory_t *memory) {
    return ANSWER(*memory = (nvmlBAR1Memory_t){.bar1Total = 1ULL << 34, .bar1Free = 1ULL << 34});
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t gpu, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.bus = bus_of(gpu->minor)};
    pci->pciDeviceId = strtol(text_of(STATE "hardware/device_id"), NULL, 16) << 16 | 0x10de;
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, pci->bus, 0);
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT, 0, pci->bus, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfoExt(nvmlDevice_t gpu, nvmlPciInfoExt_t *pci) {
    nvmlPciInfo_t plain;
    nvmlDeviceGetPciInfo_v3(gpu, &plain);
    *pci = (nvmlPciInfoExt_t){pci->version, .bus = plain.bus, .pciDeviceId = plain.pciDeviceId,
                              .baseClass = 3, .subClass = 2};
    return ANSWER(strcpy(pci->busId, plain.busId));
}

/* Every GPU is near every processor. */
nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t gpu, unsigned words, unsigned long *set) {
    memset(set, 0, words * sizeof *set);
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN) && cpu / 64 < words; cpu++)
        set[cpu / 64] |= 1UL << cpu % 64;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t gpu, unsigned words, unsigned long *set,
                                         nvmlAffinityScope_t scope) {
    return ANSWER(memset(set, 0, words * sizeof *set), set[0] = 1);
}
