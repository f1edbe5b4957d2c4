/* What a GPU says of its memory, bus link, clocks and sensors. Volta, which has no GSP, retires pages. */
#include "driver.h"

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t gpu, nvmlEnableState_t *current, nvmlEnableState_t *pending) {
    return FAILURE(gpu) ?: ANSWER(*current = *pending = NVML_FEATURE_ENABLED);
}

/* Every GPU has had one error long ago, which a remapped row or a retired page has cured. */
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t gpu, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count) {
    unsigned errors = 2 * has_fault("ecc", gpu) + (counter == NVML_AGGREGATE_ECC);
    return FAILURE(gpu) ?: ANSWER(*count = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED ? errors : 0);
}

nvmlReturn_t nvmlDeviceGetMemoryErrorCounter(nvmlDevice_t gpu, nvmlMemoryErrorType_t type,
                                             nvmlEccCounterType_t counter, nvmlMemoryLocation_t location,
                                             unsigned long long *count) {
    if (location != NVML_MEMORY_LOCATION_DRAM) return ANSWER(*count = 0);
    return nvmlDeviceGetTotalEccErrors(gpu, type, counter, count);
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t gpu, nvmlEccSramErrorStatus_t *status) {
    return ANSWER_IF(hardware("has_gsp"), *status = (nvmlEccSramErrorStatus_t){status->version});
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t gpu, unsigned *corrected, unsigned *uncorrected,
                                       unsigned *is_pending, unsigned *has_failed) {
    if (FAILURE(gpu)) return FAILURE(gpu);
    return ANSWER_IF(hardware("has_gsp") && !has_instances(gpu), *corrected = 0, *uncorrected = 1,
                     *is_pending = has_fault("remap-pending", gpu),
                     *has_failed = has_fault("remap-failure", gpu));
}

nvmlReturn_t nvmlDeviceGetRetiredPages_v2(nvmlDevice_t gpu, nvmlPageRetirementCause_t cause, unsigned *count,
                                          unsigned long long *addresses, unsigned long long *times) {
    if (hardware("has_gsp")) return NVML_ERROR_NOT_SUPPORTED;
    unsigned room = *count;
    *count = cause == NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR;
    if (room < *count) return NVML_ERROR_INSUFFICIENT_SIZE;
    if (*count) *addresses = 0x1000;
    if (*count && times) *times = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPages(nvmlDevice_t gpu, nvmlPageRetirementCause_t cause, unsigned *count,
                                       unsigned long long *addresses) {
    return nvmlDeviceGetRetiredPages_v2(gpu, cause, count, addresses, NULL);
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t gpu, nvmlEnableState_t *is_pending) {
    return ANSWER_IF(!hardware("has_gsp"), *is_pending = NVML_FEATURE_DISABLED);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t gpu, nvmlUtilization_t *use) {
    return ANSWER_IF(!mig_is_on(gpu), *use = (nvmlUtilization_t){.gpu = fault_number("busy", gpu)});
}

/* The fault `working` holds the id of a process that keeps the GPU busy. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t gpu, nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long since) {
    unsigned process = fault_number("working", gpu);
    if (!(*count = process > 0)) return NVML_ERROR_NOT_FOUND;
    if (!samples) return NVML_ERROR_INSUFFICIENT_SIZE;
    return ANSWER(*samples = (nvmlProcessUtilizationSample_t){process, since + 1, .smUtil = 80});
}

/* The link has slowed down, as on any idle GPU. */
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t gpu, unsigned *now) { return ANSWER(*now = 1); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t gpu, unsigned *most) {
    return ANSWER(*most = 4);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t gpu, unsigned *lanes) { return ANSWER(*lanes = 16); }

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t gpu, unsigned *lanes) {
    return ANSWER(*lanes = has_fault("pcie-narrow", gpu) ? 4 : hardware("pcie_lanes"));
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t gpu, nvmlPstates_t *state) {
    return ANSWER(*state = NVML_PSTATE_0);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t gpu, nvmlTemperatureSensors_t sensor, unsigned *celsius) {
    return FAILURE(gpu) ?: ANSWER(*celsius = has_fault("thermal", gpu) ? 92 : 34);
}

nvmlReturn_t nvmlDeviceGetSupportedClocksThrottleReasons(nvmlDevice_t gpu, unsigned long long *reasons) {
    return ANSWER(*reasons = nvmlClocksThrottleReasonAll);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t gpu, unsigned long long *reasons) {
    *reasons = gpu->minor == 0 ? nvmlClocksThrottleReasonSwPowerCap : 0; /* as on any busy GPU */
    if (has_fault("thermal", gpu))
        *reasons |= nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown |
                    nvmlClocksThrottleReasonSwThermalSlowdown;
    return NVML_SUCCESS;
}

/* One of each, as slurmd logs an error for a GPU that tells none. */
static nvmlReturn_t one_clock(unsigned mhz, unsigned *count, unsigned *clocks) {
    unsigned room = *count;
    *count = 1;
    return room ? ANSWER(*clocks = mhz) : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlDeviceGetSupportedMemoryClocks(nvmlDevice_t gpu, unsigned *count, unsigned *clocks) {
    return one_clock(2619, count, clocks);
}

nvmlReturn_t nvmlDeviceGetSupportedGraphicsClocks(nvmlDevice_t gpu, unsigned memory_mhz, unsigned *count,
                                                  unsigned *clocks) {
    return one_clock(1980, count, clocks);
}
