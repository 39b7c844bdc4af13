/* Whether a file or a process came into being after the change did. */
#pragma once

#include "base/strvec.h"
#include "base/watch/record.h"

/* Times are nanoseconds of Unix time. */
struct change_times {
	int64_t committed; /* its first commit; no later than the next */
	int64_t arrived;   /* in the checkout */
	int64_t tested;    /* its first tests began */
};

struct age {
	struct change_times times;
	int64_t image_made_before; /* what the root file system had by then came with it */
	struct strvec mounts;      /* all the others */
};

void age_init(struct age *age, struct change_times times);
void age_release(struct age *age);
bool age_is_recent(const struct age *age, const char *path, const struct file_state *file);
/* Whether it was put there before the tests, with content older than `before`, as by CI's cache. */
bool age_is_restored(const struct age *age, const struct file_state *file, int64_t before);
/* When a process began; 0 if that cannot be told. */
int64_t process_start_time(int pid);
