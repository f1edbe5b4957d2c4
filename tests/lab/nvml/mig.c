/* MIG instances, which end with a reboot. Each has at most one compute instance, which fills it.
 *
 * Their ids number a binary tree over the eight memory slices, so they follow from the place.
 */
#include "driver.h"

#define INSTANCE STATE "instance.%u.%d" /* holds its profile's id */
#define COMPUTE STATE "compute-instance.%u.%d"
#define SLICE_MIB 9984

typedef const struct {
    unsigned kind, id;
    const char *name;
    unsigned most, compute_slices, size, starts;
} profile;

/* The 80 GB models of both generations have the same. */
static profile PROFILES[] = {
    {NVML_GPU_INSTANCE_PROFILE_1_SLICE, 19, "MIG 1g.10gb", 7, 1, 1, 7},
    {NVML_GPU_INSTANCE_PROFILE_1_SLICE_REV1, 20, "MIG 1g.10gb+me", 1, 1, 1, 7},
    {NVML_GPU_INSTANCE_PROFILE_1_SLICE_REV2, 15, "MIG 1g.20gb", 4, 1, 2, 4},
    {NVML_GPU_INSTANCE_PROFILE_2_SLICE, 14, "MIG 2g.20gb", 3, 2, 2, 3},
    {NVML_GPU_INSTANCE_PROFILE_3_SLICE, 9, "MIG 3g.40gb", 2, 3, 4, 2},
    {NVML_GPU_INSTANCE_PROFILE_4_SLICE, 5, "MIG 4g.40gb", 1, 4, 4, 1},
    {NVML_GPU_INSTANCE_PROFILE_7_SLICE, 0, "MIG 7g.80gb", 1, 7, 8, 1},
};

#define EACH_PLACE(place, gpu) \
    for (nvmlDevice_t place = handle(gpu->minor, 0); place; \
         place = place->instance + 1 < INSTANCE_IDS ? handle(gpu->minor, place->instance + 1) : NULL)

static profile *by_id(unsigned id) {
    for (profile *each = PROFILES; each < PROFILES + LENGTH(PROFILES); each++)
        if (each->id == id) return each;
    return NULL;
}

/* NULL where the place holds no instance. */
static profile *profile_at(nvmlDevice_t place) {
    const char *id = text_of(INSTANCE, place->minor, place->instance);
    return *id ? by_id(atoi(id)) : NULL;
}

static unsigned start_of(nvmlDevice_t place) { return (place->instance + 1) * profile_at(place)->size - 8; }
static bool has_compute(nvmlDevice_t place) { return exists(COMPUTE, place->minor, place->instance); }

/* The minor number of the instance's file in /dev/nvidia-caps. The next is its compute instance's. */
static unsigned capability(nvmlDevice_t place) { return 3 + 135 * place->minor + 9 * place->instance; }
#define CAPABILITY "/dev/nvidia-caps/nvidia-cap%u"

const char *instance_name(nvmlDevice_t place) { return profile_at(place)->name; }
unsigned long long instance_mib(nvmlDevice_t place) { return profile_at(place)->size * SLICE_MIB; }

bool has_instances(nvmlDevice_t gpu) {
    EACH_PLACE (place, gpu)
        if (profile_at(place)) return true;
    return false;
}

void destroy_instances(nvmlDevice_t gpu) {
    EACH_PLACE (place, gpu) {
        discard(COMPUTE, place->minor, place->instance);
        discard(INSTANCE, place->minor, place->instance);
    }
}

/* Profiles */

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfoV(nvmlDevice_t gpu, unsigned kind,
                                                  nvmlGpuInstanceProfileInfo_v2_t *info) {
    /* Newer drivers list them while MIG is off. The A100 stands for the older ones. */
    if (!mig_is_on(gpu) && hardware("architecture") != NVML_DEVICE_ARCH_HOPPER)
        return NVML_ERROR_NOT_SUPPORTED;
    for (profile *each = PROFILES; each < PROFILES + LENGTH(PROFILES); each++) {
        if (each->kind != kind) continue;
        *info = (nvmlGpuInstanceProfileInfo_v2_t){info->version, each->id, .sliceCount = each->compute_slices,
                                                  .instanceCount = each->most,
                                                  .memorySizeMB = each->size * SLICE_MIB};
        return ANSWER(strcpy(info->name, each->name));
    }
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetGpuInstancePossiblePlacements_v2(nvmlDevice_t gpu, unsigned id,
                                                           nvmlGpuInstancePlacement_t *places,
                                                           unsigned *count) {
    profile *wanted = by_id(id);
    if (!wanted) return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned each = 0; places && each < wanted->starts; each++)
        places[each] = (nvmlGpuInstancePlacement_t){each * wanted->size, wanted->size};
    return ANSWER(*count = wanted->starts);
}

static bool has_room(nvmlDevice_t gpu, profile *wanted, unsigned start) {
    unsigned alike = 0;
    EACH_PLACE (place, gpu) {
        profile *other = profile_at(place);
        if (other && start < start_of(place) + other->size && start_of(place) < start + wanted->size)
            return false;
        alike += other == wanted;
    }
    return alike < wanted->most;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceRemainingCapacity(nvmlDevice_t gpu, unsigned id, unsigned *count) {
    profile *wanted = by_id(id);
    if (!wanted) return NVML_ERROR_INVALID_ARGUMENT;
    *count = 0;
    for (unsigned each = 0; each < wanted->starts && *count < wanted->most; each++)
        *count += has_room(gpu, wanted, each * wanted->size);
    return NVML_SUCCESS;
}

/* GPU instances */

nvmlReturn_t nvmlDeviceCreateGpuInstanceWithPlacement(nvmlDevice_t gpu, unsigned id,
                                                      const nvmlGpuInstancePlacement_t *place,
                                                      nvmlGpuInstance_t *created) {
    profile *wanted = by_id(id);
    if (geteuid()) return NVML_ERROR_NO_PERMISSION;
    if (!mig_is_on(gpu)) return NVML_ERROR_NOT_SUPPORTED;
    if (!wanted || place->start % wanted->size || place->start / wanted->size >= wanted->starts)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (!has_room(gpu, wanted, place->start)) return NVML_ERROR_INSUFFICIENT_RESOURCES;
    int instance = (8 + place->start) / wanted->size - 1;
    store(id, INSTANCE, gpu->minor, instance);
    return ANSWER(*created = (nvmlGpuInstance_t)handle(gpu->minor, instance));
}

nvmlReturn_t nvmlDeviceCreateGpuInstance(nvmlDevice_t gpu, unsigned id, nvmlGpuInstance_t *created) {
    profile *wanted = by_id(id);
    if (!wanted) return NVML_ERROR_INVALID_ARGUMENT;
    nvmlGpuInstancePlacement_t place = {(wanted->starts - 1) * wanted->size, wanted->size};
    while (place.start && !has_room(gpu, wanted, place.start)) place.start -= wanted->size;
    return nvmlDeviceCreateGpuInstanceWithPlacement(gpu, id, &place, created);
}

nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t gpu, unsigned id, nvmlGpuInstance_t *found,
                                       unsigned *count) {
    if (geteuid()) return NVML_ERROR_NO_PERMISSION;
    *count = 0;
    EACH_PLACE (place, gpu)
        if (profile_at(place) == by_id(id)) found[(*count)++] = (nvmlGpuInstance_t)place;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t instance, nvmlGpuInstanceInfo_t *info) {
    nvmlDevice_t place = (nvmlDevice_t)instance;
    profile *own = profile_at(place);
    return ANSWER(*info = (nvmlGpuInstanceInfo_t){
                      handle(place->minor, -1), place->instance, own->id, {start_of(place), own->size}});
}

nvmlReturn_t nvmlGpuInstanceDestroy(nvmlGpuInstance_t instance) {
    nvmlDevice_t place = (nvmlDevice_t)instance;
    return has_compute(place) ? NVML_ERROR_IN_USE : ANSWER(discard(INSTANCE, place->minor, place->instance));
}

/* Compute instances */

/* Its id is that of its kind, and the kinds of one to four slices and of seven are 0 to 4. */
static unsigned compute_profile(nvmlDevice_t place) {
    unsigned slices = profile_at(place)->compute_slices;
    return slices == 7 ? NVML_COMPUTE_INSTANCE_PROFILE_7_SLICE : slices - 1;
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfoV(nvmlGpuInstance_t instance, unsigned kind,
                                                           unsigned engines,
                                                           nvmlComputeInstanceProfileInfo_v2_t *info) {
    nvmlDevice_t place = (nvmlDevice_t)instance;
    if (kind != compute_profile(place)) return NVML_ERROR_NOT_SUPPORTED;
    *info = (nvmlComputeInstanceProfileInfo_v2_t){info->version, kind, profile_at(place)->compute_slices, 1};
    return ANSWER(strcpy(info->name, instance_name(place)));
}

nvmlReturn_t nvmlGpuInstanceCreateComputeInstance(nvmlGpuInstance_t instance, unsigned id,
                                                  nvmlComputeInstance_t *created) {
    nvmlDevice_t place = (nvmlDevice_t)instance;
    if (has_compute(place)) return NVML_ERROR_INSUFFICIENT_RESOURCES;
    return ANSWER(store(id, COMPUTE, place->minor, place->instance), *created = (nvmlComputeInstance_t)place);
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstances(nvmlGpuInstance_t instance, unsigned id,
                                                nvmlComputeInstance_t *found, unsigned *count) {
    return ANSWER(*count = has_compute((nvmlDevice_t)instance), *found = (nvmlComputeInstance_t)instance);
}

nvmlReturn_t nvmlComputeInstanceGetInfo_v2(nvmlComputeInstance_t compute, nvmlComputeInstanceInfo_t *info) {
    nvmlDevice_t place = (nvmlDevice_t)compute;
    return ANSWER(*info = (nvmlComputeInstanceInfo_t){handle(place->minor, -1),
                                                      (nvmlGpuInstance_t)place,
                                                      0,
                                                      compute_profile(place),
                                                      {0, profile_at(place)->compute_slices}});
}

nvmlReturn_t nvmlComputeInstanceDestroy(nvmlComputeInstance_t compute) {
    nvmlDevice_t place = (nvmlDevice_t)compute;
    if (is_in_use(false, CAPABILITY, capability(place)) ||
        is_in_use(false, CAPABILITY, capability(place) + 1))
        return NVML_ERROR_IN_USE;
    return ANSWER(discard(COMPUTE, place->minor, place->instance));
}

/* MIG devices: the compute instances that this process may use */

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t gpu, unsigned *most) {
    return ANSWER(*most = hardware("has_mig") ? 7 : 0);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t gpu, unsigned index, nvmlDevice_t *device) {
    if (!mig_is_on(gpu)) return NVML_ERROR_NOT_FOUND;
    EACH_PLACE (place, gpu) {
        if (!has_compute(place)) continue;
        if (is_forbidden(CAPABILITY, capability(place)) || is_forbidden(CAPABILITY, capability(place) + 1))
            continue;
        if (!index--) return ANSWER(*device = place);
    }
    return NVML_ERROR_NOT_FOUND;
}

unsigned mig_index(nvmlDevice_t device) {
    nvmlDevice_t other;
    unsigned index = 0;
    while (!nvmlDeviceGetMigDeviceHandleByIndex(device, index, &other) && other != device) index++;
    return index;
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_one) {
    return ANSWER(*is_one = device->instance >= 0);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t device, nvmlDevice_t *gpu) {
    return ANSWER(*gpu = handle(device->minor, -1));
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id) {
    return ANSWER_IF(device->instance >= 0, *id = device->instance);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned *id) {
    return ANSWER_IF(device->instance >= 0, *id = 0);
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t device, nvmlDeviceAttributes_t *attributes) {
    if (device->instance < 0) return NVML_ERROR_NOT_SUPPORTED;
    unsigned slices = profile_at(device)->compute_slices;
    return ANSWER(*attributes = (nvmlDeviceAttributes_t){.gpuInstanceSliceCount = slices,
                                                         .computeInstanceSliceCount = slices,
                                                         .memorySizeMB = instance_mib(device)});
}
