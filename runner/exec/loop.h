/* Waiting on descriptors. Zeroed is empty. */
#pragma once

#include "base/alloc.h"

struct watcher {
	int fd;
	void (*ready)(void *context, int fd);
	void *context;
};

struct loop {
	VEC(struct watcher) watchers;
};

/* Both may be called from a callback. */
void loop_watch(struct loop *loop, struct watcher watcher);
void loop_unwatch(struct loop *loop, int fd);
/* Waits at most `seconds` for a watched descriptor or one of `wakers` (-1: none), and calls back.
 */
void loop_wait(struct loop *loop, double seconds, const int *wakers, size_t waker_count);
void loop_release(struct loop *loop);
