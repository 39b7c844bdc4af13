#include "tree/age.h"

#include "base/path_set.h"
#include "base/proctree.h"

#include <mntent.h>
#include <time.h>

int64_t process_start_time(int pid)
{
	struct process_status status;
	struct timespec up;

	if (!process_status_read(pid, &status) || (status.started <= 0 && pid != 1))
		return 0;
	clock_gettime(CLOCK_BOOTTIME, &up);
	return file_clock_now() - up.tv_sec * 1000000000 - up.tv_nsec +
	       (int64_t)(status.started * 1e9);
}

static void list_mounts(struct strvec *mounts)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;

	while (table && (mount = getmntent(table)))
		if (!string_equals(mount->mnt_dir, "/"))
			strvec_push(mounts, mount->mnt_dir);
	if (table)
		endmntent(table);
}

void age_init(struct age *age, struct change_times times)
{
	*age = (struct age){times, process_start_time(1)};
	list_mounts(&age->mounts);
}

void age_release(struct age *age)
{
	strvec_release(&age->mounts);
}

/* A copy keeps the time of its content, but not that of its inode. Nor does a pulled image. */
bool age_is_recent(const struct age *age, const char *path, const struct file_state *file)
{
	return file->changed >= age->times.arrived &&
	       (file->modified >= age->times.arrived || file->changed >= age->image_made_before ||
		path_set_has(&age->mounts, path));
}

bool age_is_restored(const struct age *age, const struct file_state *file, int64_t before)
{
	return file->modified < before && file->changed < age->times.tested;
}
