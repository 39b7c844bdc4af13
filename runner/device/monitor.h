/*
 * The GPUs of this machine. Driver calls can hang, so they all happen in a child; the runner never
 * loads a driver library. Nothing here blocks unless it says so, or changes a GPU's settings.
 */
#pragma once

#include "base/error.h"
#include "model/run.h"

#include <sys/types.h>

enum gpu_health {
	GPU_CHECKING,
	GPU_HEALTHY,
	GPU_BAD
};

struct gpu {
	char *id; /* what selects it in a visibility variable: its UUID, or its index on AMD */
	char *model;
	int total_mib;
	int free_mib; /* as last sampled */
	enum gpu_health health;
	char *problem; /* for GPU_BAD */
};

struct devices {
	bool known;           /* false until discovery has answered or timed out */
	VEC(struct gpu) gpus; /* those that `env` leaves visible, in its order */
	struct platform platform;
	const struct vendor *vendor; /* NULL without a driver */
	char *problem;               /* why a GPU stack that is installed could not be asked */
};

struct monitor;

/*
 * Starts discovery, which also finds a GPU that is lost or has ECC errors. The first health kernel
 * follows after a second, or when health is asked for: making its context would slow a short suite.
 * Until then a GPU is GPU_CHECKING, and tests may use it.
 */
int monitor_start(struct monitor **out, const struct strvec *env, struct error *err);
/* Kills the children without waiting for the driver to let them go. */
void monitor_free(struct monitor *monitor);
/* Readable when monitor_update has news; -1 once there will be none. */
int monitor_fd(const struct monitor *monitor);
/*
 * Takes in the news and enforces deadlines; call it at least once a second. A GPU can turn bad
 * here at any time, without a check.
 */
void monitor_update(struct monitor *monitor);
/* Blocks until the devices are known and, with `health`, until no check is under way. */
void monitor_wait(struct monitor *monitor, bool health);
const struct devices *monitor_devices(const struct monitor *monitor);
/* Checks a GPU again: a tiny kernel under a deadline, ECC and Xids. A bad one stays bad. */
void monitor_check(struct monitor *monitor, size_t gpu);
/*
 * The most GPU memory that a process and its descendants were seen to hold since the last call for
 * it; 0 if unknown.
 */
int monitor_take_peak_mib(struct monitor *monitor, pid_t pid);
/* Makes `env` show exactly these GPUs, as positions in the device list. */
void devices_select(const struct devices *devices, const struct intvec *gpus, struct strvec *env);
