/* An agent's messages to the runner; docs/contributing/agents.md describes the frames. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Remembers the channel that the environment names. Without one, messages go nowhere. */
void channel_init(void);
/* Takes the channel's variables out of the environment, so that children are left alone. */
void channel_hide(void);
/* The launcher's number for this process; 0 without one. */
int channel_rank(void);
bool channel_is_ranked(void);

/* Sends one message, made of `head` and then `body`. Leaves errno alone. */
void channel_send(const char *head, const char *body, size_t body_len);
void channel_send_hello(void);
void channel_send_exiting(void);
void channel_send_fault(int code);
