/* The values that NVML gives by number, and not by a function each. */
#include "driver.h"

/* nvidia-smi asks for these, which are newer than the header. */
#define RESET_REQUIRED 226
#define DRAIN_AND_RESET_RECOMMENDED 227

static nvmlReturn_t value_of(nvmlDevice_t gpu, unsigned field, unsigned scope, unsigned *value) {
    bool is_of_gpu = scope == NVML_POWER_SCOPE_GPU;
    switch (field) {
    case NVML_FI_DEV_POWER_MIN_LIMIT:
        return ANSWER_IF(is_of_gpu, *value = 1000 * hardware("least_watts"));
    case NVML_FI_DEV_POWER_MAX_LIMIT:
    case NVML_FI_DEV_POWER_DEFAULT_LIMIT:
        return ANSWER_IF(is_of_gpu, *value = 1000 * hardware("most_watts"));
    case NVML_FI_DEV_POWER_CURRENT_LIMIT:
    case NVML_FI_DEV_POWER_REQUESTED_LIMIT:
        return ANSWER_IF(is_of_gpu, *value = power_limit(gpu));
    case RESET_REQUIRED:
    case DRAIN_AND_RESET_RECOMMENDED:
        return ANSWER(*value = false);
    case NVML_FI_DEV_IS_RESETLESS_MIG_SUPPORTED:
        return ANSWER(*value = hardware("architecture") >= NVML_DEVICE_ARCH_HOPPER);
    default:
        return link_field(gpu, field, scope, value);
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t gpu, int count, nvmlFieldValue_t *fields) {
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.ullVal = 0;
        field->nvmlReturn = value_of(gpu, field->fieldId, field->scopeId, &field->value.uiVal);
    }
    return NVML_SUCCESS;
}
