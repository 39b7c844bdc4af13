/* Separates an agent's messages from the output around them; docs/contributing/agents.md gives the
 * frames. */
#pragma once

#include "exec/framework.h"

enum {
	STAMP_LENGTH = 16
};

struct channel_listener {
	void (*output)(void *context, struct span bytes);
	void (*message)(void *context, const struct message *message); /* may be NULL */
	void *context;
};

struct partial_message {
	int pid;
	struct buf bytes;
};

struct deframer {
	char stamp[STAMP_LENGTH + 1];
	struct channel_listener listener;
	struct buf held; /* what may turn out to be the start of a frame */
	VEC(struct partial_message) partial;
	double sent; /* of the message that is being delivered, by its sender's clock_now; or 0 */
};

void deframer_feed(struct deframer *deframer, struct span bytes);
/* The stream is over: what was held back is output after all. */
void deframer_end(struct deframer *deframer);
void deframer_release(struct deframer *deframer);
