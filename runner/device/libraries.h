/* NVIDIA's two libraries, declared here so that building needs no toolkit. Only children load them.
 */
#pragma once

#include "base/strvec.h"

enum nvml_status {
	NVML_NO_PERMISSION = 4,
	NVML_INSUFFICIENT_SIZE = 7,
	NVML_DRIVER_NOT_LOADED = 9,
	NVML_TIMEOUT = 10,
	NVML_GPU_IS_LOST = 15,
	NVML_RESET_REQUIRED = 16,
	NVML_GPU_NOT_FOUND = 28,
	NVML_UNKNOWN = 999,
};

enum {
	NVML_TEXT_SIZE = 96,
	NVML_XID_EVENT = 8,
	NVML_UNCORRECTED = 1,
	NVML_SINCE_DRIVER_LOAD = 0,
	/* What an entry point that the installed library lacks returns. */
	ENTRY_POINT_MISSING = -1,
};

#define NVML_NO_INSTANCE 0xffffffffU

struct nvml_memory {
	uint64_t total, free, used;
};

struct nvml_process {
	unsigned pid;
	uint64_t bytes; /* all ones when unknown */
	unsigned gpu_instance, compute_instance;
};

struct nvml_event {
	void *device;
	uint64_t type, data;
	unsigned gpu_instance, compute_instance;
};

struct nvml {
	int (*init)(void);
	const char *(*error_text)(int status);
	int (*driver_version)(char *text, unsigned size);
	int (*cuda_version)(int *version);
	int (*count)(unsigned *count);
	int (*device)(unsigned index, void **device);
	int (*most_instances)(void *device, unsigned *count);
	int (*instance)(void *device, unsigned index, void **instance);
	int (*instance_id)(void *instance, unsigned *id);
	int (*uuid)(void *device, char *text, unsigned size);
	int (*name)(void *device, char *text, unsigned size);
	int (*memory)(void *device, struct nvml_memory *memory);
	int (*compute_mode)(void *device, int *mode);
	int (*ecc_errors)(void *device, int type, int counter, uint64_t *count);
	int (*utilization)(void *device, unsigned gpu_and_memory[2]);
	int (*processes)(void *device, unsigned *count, struct nvml_process *processes);
	int (*events_create)(void **set);
	int (*events_register)(void *device, uint64_t types, void *set);
	int (*events_wait)(void *set, struct nvml_event *event, unsigned milliseconds);
};

struct cuda {
	int (*init)(unsigned flags);
	int (*device)(int *device, int ordinal);
	int (*uuid)(unsigned char uuid[16], int device);
	int (*retain)(void **context, int device);
	int (*push)(void *context);
	int (*load)(void **module, const void *image);
	int (*function)(void **function, void *module, const char *name);
	int (*allocate)(uint64_t *address, size_t size);
	int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
		      void *stream, void **arguments, void **extra);
	int (*copy_out)(void *to, uint64_t from, size_t size);
};

/* Whether the kernel has NVIDIA's driver, or `env` leads to NVML. Loads nothing. */
bool nvidia_installed(const struct strvec *env);
/* False when the library cannot be loaded. Otherwise every member can be called. */
bool nvml_load(struct nvml *nvml, const struct strvec *env);
bool cuda_load(struct cuda *cuda, const struct strvec *env);
