/* What folders held at one moment, upper ones first, so that it shows later what has gone. */
#pragma once

#include "base/strmap.h"
#include "base/strvec.h"
#include "base/watch/record.h"

#include <pthread.h>
#include <stdatomic.h>

/* The mode is 0 for links, for what changed while it was listed, and after the first many. */
struct inventory_entry {
	int64_t born, size;
	uint32_t mode;
};

struct inventory_folder {
	char *path;
	int depth;                           /* how many levels below it are wanted */
	dev_t device;                        /* of its parent; or 0 */
	int64_t changed;                     /* its date once it had been read; 0 if it was not */
	struct buf names;                    /* each with its NUL */
	VEC(struct inventory_entry) entries; /* for the first of the names */
};

/* Zeroed is empty. */
struct inventory {
	bool names_only;
	size_t widest; /* a folder of more names is passed over; or 0 */
	int64_t taken; /* when it was begun, by file_clock_now */
	VEC(struct inventory_folder) folders;
	struct strmap positions;
	size_t next, count, most; /* the folder to read, and the names read and allowed */
	pthread_t thread;
	bool threaded;
	atomic_bool stopped;
};

/* `path` has its links resolved. */
void inventory_add(struct inventory *inventory, const char *path, int depth);
/* Reads whole folders, as long as that leaves it with at most `most` names. */
void inventory_fill(struct inventory *inventory, size_t most);
/* The same in a thread. Nothing else may be done with it until it is stopped. */
void inventory_fill_meanwhile(struct inventory *inventory, size_t most);
void inventory_stop(struct inventory *inventory);
void inventory_release(struct inventory *inventory);

/* NULL for a folder that was not read. */
const struct inventory_folder *inventory_folder(const struct inventory *inventory,
						const char *path);
/* NULL for a name that it did not hold. */
const struct inventory_entry *inventory_entry(const struct inventory_folder *folder,
					      const char *name);
