/*
 * A scout is a child that talks to the driver and reports in lines of JSON. It dies with the
 * runner. It has no keeper, as a keeper waits for its child, and the driver can hold one for long.
 */
#pragma once

#include "device/vendor.h"

struct scout {
	pid_t pid; /* 0 when there is none */
	int output;
	struct buf unread;
};

struct scout_report {
	struct devices devices; /* from the watcher: the present state of every GPU */
	struct sample sample;   /* each process counts for its ancestors too */
	double since;           /* it covers every event before this time */
	char *problem;          /* from a check */
};
extern const struct shape scout_report_shape;

/* Reports the GPUs, and then samples them for good. `poller` is an epoll set that gets `output`. */
int scout_watch(struct scout *scout, const struct vendor *vendor, const struct strvec *env,
		int poller, struct error *err);
/* Checks one GPU and reports once. */
int scout_check(struct scout *scout, const struct vendor *vendor, const char *id,
		const struct strvec *env, int poller);
/* Fills a zeroed report, if one is waiting. A scout that has ended gets dismissed. */
bool scout_read(struct scout *scout, int poller, struct scout_report *report);
/* Kills it without waiting. */
void scout_dismiss(struct scout *scout, int poller);
/* Collects the dismissed scouts that have ended since. */
void scouts_reap(void);
