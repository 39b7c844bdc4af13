/* The state folder that the doubles share between processes; see fake_gpu.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

enum {
	MOST_GPUS = 9,
	MOST_HOLDERS = 256,
	WHOLE_GPU = -1,
};

struct holder {
	int pid, value;
};

int state_gpu_count(void);
/* A `gpu` of -1 is the state folder itself. */
bool state_read(int gpu, const char *file, char *text, size_t size);
bool state_has(int gpu, const char *file);
int state_number(int gpu, const char *file, int otherwise);
void state_append(int gpu, const char *file, const char *line);
/* Sets this process's number in `kind`.PID. */
void state_hold(int gpu, const char *kind, int value);
/* The live processes that have such a file; returns how many. */
int state_holders(int gpu, const char *kind, struct holder holders[MOST_HOLDERS]);
int state_sum(int gpu, const char *kind);
int state_total_mib(int gpu);
/* Returns a descriptor; closing it unlocks. */
int state_lock(void);
void state_uuid(int gpu, int instance, char *text, size_t size);

#pragma GCC visibility pop
