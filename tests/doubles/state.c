#include "state.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static bool state_path(int gpu, const char *file, char path[PATH_MAX])
{
	const char *folder = getenv("FAKE_GPU_STATE");

	if (folder && gpu < 0)
		snprintf(path, PATH_MAX, "%s/%s", folder, file);
	else if (folder)
		snprintf(path, PATH_MAX, "%s/%d/%s", folder, gpu, file);
	return folder;
}

static int state_open(int gpu, const char *file, int flags)
{
	char path[PATH_MAX];

	return state_path(gpu, file, path) ? open(path, flags | O_CLOEXEC, 0666) : -1;
}

static bool read_and_close(int fd, char *text, size_t size)
{
	ssize_t got;

	if (fd < 0)
		return false;
	got = read(fd, text, size - 1);
	text[got > 0 ? got : 0] = '\0';
	close(fd);
	return true;
}

bool state_read(int gpu, const char *file, char *text, size_t size)
{
	return read_and_close(state_open(gpu, file, O_RDONLY), text, size);
}

bool state_has(int gpu, const char *file)
{
	char text[2];

	return state_read(gpu, file, text, sizeof(text));
}

int state_number(int gpu, const char *file, int otherwise)
{
	char text[32];

	return state_read(gpu, file, text, sizeof(text)) ? atoi(text) : otherwise;
}

int state_gpu_count(void)
{
	int count = 0;

	while (count < MOST_GPUS && state_has(count, "."))
		count++;
	return getenv("FAKE_GPU_STATE") ? count : 1;
}

void state_append(int gpu, const char *file, const char *line)
{
	int fd = state_open(gpu, file, O_WRONLY | O_CREAT | O_APPEND);

	if (fd >= 0) {
		dprintf(fd, "%s\n", line);
		close(fd);
	}
}

void state_hold(int gpu, const char *kind, int value)
{
	char file[64];
	int fd;

	snprintf(file, sizeof(file), "%s.%d", kind, getpid());
	fd = state_open(gpu, file, O_WRONLY | O_CREAT);
	if (fd >= 0) {
		/* One width, so that a reader never sees the file empty. */
		dprintf(fd, "%12d\n", value);
		close(fd);
	}
}

/* A zombie has given its memory back. */
static bool is_running(int pid)
{
	char path[64], text[512];
	const char *after_name;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	if (!read_and_close(open(path, O_RDONLY | O_CLOEXEC), text, sizeof(text)))
		return false;
	after_name = strrchr(text, ')');
	return after_name && after_name[2] != 'Z';
}

int state_holders(int gpu, const char *kind, struct holder holders[MOST_HOLDERS])
{
	char path[PATH_MAX];
	DIR *folder = state_path(gpu, "", path) ? opendir(path) : NULL;
	size_t length = strlen(kind);
	struct dirent *entry;
	int count = 0;

	while (folder && count < MOST_HOLDERS && (entry = readdir(folder))) {
		const char *name = entry->d_name;
		int pid = strncmp(name, kind, length) == 0 ? atoi(name + length + 1) : 0;

		if (pid && is_running(pid))
			holders[count++] = (struct holder){pid, state_number(gpu, name, 0)};
	}
	if (folder)
		closedir(folder);
	return count;
}

int state_sum(int gpu, const char *kind)
{
	struct holder holders[MOST_HOLDERS];
	int sum = 0;

	for (int i = state_holders(gpu, kind, holders); i-- > 0;)
		sum += holders[i].value;
	return sum;
}

int state_total_mib(int gpu)
{
	return state_number(gpu, "total_mib", 16384);
}

int state_lock(void)
{
	int fd = state_open(-1, "lock", O_WRONLY | O_CREAT);

	if (fd >= 0)
		flock(fd, LOCK_EX);
	return fd;
}

void state_uuid(int gpu, int instance, char *text, size_t size)
{
	snprintf(text, size, "%s-%08x-%04x-4000-8000-000000000000",
		 instance == WHOLE_GPU ? "GPU" : "MIG", 0x11111111U * (unsigned)(gpu + 1),
		 (unsigned)(instance + 1));
}
