/* The JSON that agents and the runner exchange; docs/contributing/agents.md describes it. */
#pragma once

#include "exec/framework.h"
#include "exec/process.h"

/* False for an event that is not about tests, such as `ready`. `event` borrows from `json`. */
bool protocol_read_event(const json_t *json, struct event *event);
/* Adds the tests of a `listed` event. */
void protocol_read_listed(const json_t *json, struct listing *listing);

/* Each appends one line. */
void protocol_command(struct buf *out, const char *command);
void protocol_serve(struct buf *out, bool first_pass, bool exit_counts, int slot, int slots);
void protocol_run(struct buf *out, int position, const char *name, int occurrence);
void protocol_preload(struct buf *out, const char *recipe);
void protocol_fork(struct buf *out, const struct process *fork, const struct strvec *env);
