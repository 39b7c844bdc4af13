/*
 * One maker's GPUs. Except for `installed` and `select`, these run in a child that has the suite's
 * environment and exits afterwards.
 */
#pragma once

#include "device/monitor.h"

/* GPU memory that one process holds. */
struct holding {
	int pid, mib;
};

struct sample {
	VEC(struct holding) holdings;
};

struct vendor {
	const char *stack;       /* the toolkit's name in a platform key */
	bool copies_environment; /* its runtime reads variables without getenv */
	/* Only looks at files. */
	bool (*installed)(const struct strvec *env);
	/* Fills in the GPUs, the driver and toolkit versions, and any problem. */
	void (*discover)(struct devices *devices, const struct strvec *env);
	/* Waits up to `seconds` for an event, then updates the discovered GPUs. */
	void (*sample)(struct devices *devices, double seconds, struct sample *sample);
	/* How much of the time a discovered GPU has lately been busy; -1 if unknown. */
	int (*busy_percent)(size_t gpu);
	/* What is wrong with a discovered GPU, or NULL. */
	char *(*check)(const char *id, const struct strvec *env);
	void (*select)(struct strvec *env, const char *ids);
};

extern const struct vendor nvidia_vendor, amd_vendor;

/* NULL when no driver is installed. */
const struct vendor *vendor_find(const struct strvec *env);
/* Takes over `problem`, which may be NULL for none. The first problem stays. */
void gpu_retire(struct gpu *gpu, char *problem);
/* Sets the model, count and key of the platform from the rest. */
void devices_name_platform(struct devices *devices);
void devices_release(struct devices *devices);
extern const struct shape devices_shape;

/*
 * Reads a visibility variable as the drivers do: positions or unambiguous prefixes of `ids`, up to
 * the first entry that names nothing new. A NULL `list` shows all. Only the first `numbered` have
 * positions.
 */
void visible_devices(const char *list, const struct strvec *ids, size_t numbered,
		     struct intvec *visible);

/* For tests: the folder that stands for / when AMD's files are read. */
extern const char *amd_system_root;
