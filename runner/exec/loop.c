#include "exec/loop.h"

#include <math.h>
#include <poll.h>

void loop_watch(struct loop *loop, struct watcher watcher)
{
	VEC_PUSH(&loop->watchers, watcher);
}

void loop_unwatch(struct loop *loop, int fd)
{
	VEC_EACH (watcher, &loop->watchers)
		if (watcher->fd == fd)
			watcher->fd = -1;
}

static void drop_unwatched(struct loop *loop)
{
	size_t kept = 0;

	VEC_EACH (watcher, &loop->watchers)
		if (watcher->fd >= 0)
			loop->watchers.items[kept++] = *watcher;
	loop->watchers.len = kept;
}

void loop_wait(struct loop *loop, double seconds, const int *wakers, size_t waker_count)
{
	struct pollfd *polled;
	size_t count;

	drop_unwatched(loop);
	count = loop->watchers.len;
	polled = xcalloc(count + waker_count, sizeof(*polled));
	for (size_t i = 0; i < count; i++)
		polled[i] = (struct pollfd){loop->watchers.items[i].fd, POLLIN, 0};
	for (size_t i = 0; i < waker_count; i++)
		polled[count + i] = (struct pollfd){wakers[i], POLLIN, 0};
	poll(polled, count + waker_count, (int)ceil(MAX(seconds, 0) * 1000));
	for (size_t i = 0; i < count; i++) {
		struct watcher watcher = loop->watchers.items[i];

		if (polled[i].revents && watcher.fd >= 0)
			watcher.ready(watcher.context, watcher.fd);
	}
	free(polled);
}

void loop_release(struct loop *loop)
{
	VEC_RELEASE(&loop->watchers);
}
