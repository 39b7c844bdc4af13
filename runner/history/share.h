/* Sharing a history between machines, through a git ref that holds the database cut into parts. */
#pragma once

#include "git/transport.h"
#include "history/history.h"

/* Each adds the runs that the other side lacks, and counts them. */
int history_pull(struct history *history, const struct remote *remote, size_t *added,
		 struct error *err);
int history_push(struct history *history, const struct remote *remote, size_t *added,
		 struct error *err);
