/* Persistence, the power limit, the MIG mode, and a reset.
 *
 * From NVIDIA's MIG guide and open kernel modules. The limit ends with a reboot. Hopper changes its mode at
 * once and forgets it; Ampere keeps it, and changes it only by a reset.
 */
#include "driver.h"

#define LIMIT STATE "power-limit.%u"
#define MODE STATE "mig-mode.%u"
#define INFOROM "/var/lib/lab-mig-mode.%u"

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t gpu, nvmlEnableState_t *mode) {
    return ANSWER(*mode = exists(STATE "persistence"));
}

unsigned power_limit(nvmlDevice_t gpu) {
    return atol(text_of(LIMIT, gpu->minor)) ?: 1000 * hardware("most_watts");
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit_v2(nvmlDevice_t gpu, nvmlPowerValue_v2_t *limit) {
    if (geteuid()) return NVML_ERROR_NO_PERMISSION;
    return ANSWER(store(limit->powerValueMw, LIMIT, gpu->minor));
}

static bool is_ampere(void) { return hardware("architecture") == NVML_DEVICE_ARCH_AMPERE; }
static bool pending_mode(nvmlDevice_t gpu) { return atoi(text_of(is_ampere() ? INFOROM : MODE, gpu->minor)); }

bool mig_is_on(nvmlDevice_t gpu) {
    return exists(MODE, gpu->minor) ? atoi(text_of(MODE, gpu->minor)) : pending_mode(gpu);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t gpu, unsigned *current, unsigned *pending) {
    return ANSWER_IF(hardware("has_mig"), *current = mig_is_on(gpu), *pending = pending_mode(gpu));
}

static void reset(nvmlDevice_t gpu) {
    store(pending_mode(gpu), MODE, gpu->minor);
    discard(LIMIT, gpu->minor);
    destroy_instances(gpu);
}

nvmlReturn_t nvmlDeviceSetMigMode(nvmlDevice_t gpu, unsigned mode, nvmlReturn_t *activation) {
    if (!hardware("has_mig")) return NVML_ERROR_NOT_SUPPORTED;
    if (geteuid()) return NVML_ERROR_NO_PERMISSION;
    if (!mode && has_instances(gpu)) return NVML_ERROR_IN_USE;
    *activation = NVML_SUCCESS;
    store(is_ampere() ? mig_is_on(gpu) : mode, MODE, gpu->minor);
    if (is_ampere()) store(mode, INFOROM, gpu->minor);
    if (mode == mig_is_on(gpu)) return NVML_SUCCESS;
    if (is_in_use(false, "/dev/nvidia%u", gpu->minor)) return ANSWER(*activation = NVML_ERROR_IN_USE);
    return ANSWER(reset(gpu));
}

/* For guest/reset.py, as NVML documents no way to reset a GPU. */
int labDeviceIsInUse(nvmlDevice_t gpu) { return is_in_use(true, "/dev/nvidia%u", gpu->minor); }
void labDeviceReset(nvmlDevice_t gpu) { reset(gpu); }
