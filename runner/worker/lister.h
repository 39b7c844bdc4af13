/*
 * Opens a suite and lists its tests, while the rest of the run goes on. A framework's `open` is
 * straight-line code that waits for programs, so it runs on a stack of its own: a thread that
 * takes turns with the runner, and never runs beside it.
 */
#pragma once

#include "schedule/order.h"
#include "worker/servers.h"

struct lister;

NEVER_NULL struct lister *lister_start(struct target *target, struct servers *servers,
				       const struct order *order);
/* False once it has answered its order. */
bool lister_tick(struct lister *lister);
/* The order that it works on. */
int lister_order(const struct lister *lister);
void lister_cancel(struct lister *lister);
void lister_free(struct lister *lister);
/* Answers the order of a listing that could not begin, or that failed. */
void lister_post_failure(struct host *host, const struct order *order, struct error *err);
