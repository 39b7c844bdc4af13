/* Whether a file or a process came into being after the change did. */
#pragma once

#include "base/strvec.h"
#include "base/watch/record.h"

/* Times are nanoseconds of Unix time. */
struct age {
	int64_t since;             /* the change's arrival */
	int64_t image_made_before; /* what the root file system had by then came with it */
	struct strvec mounts;      /* all the others */
};

void age_init(struct age *age, int64_t since);
void age_release(struct age *age);
bool age_is_recent(const struct age *age, const char *path, const struct file_state *file);
/* When a process began; 0 if that cannot be told. */
int64_t process_start_time(int pid);
