/* The runner's end of takeover.so: hears each program that a script starts, and answers it. */
#pragma once

#include "schedule/order.h"
#include "worker/started_suites.h"

struct takeover;

/* Listens for the programs of the process that carries out `order`. */
int takeover_open(struct takeover **out, struct host *host, struct started_suites *suites,
		  const struct order *order, struct error *err);
/* Loads the library into the script's command, of which the environment is otherwise final. */
void takeover_prepare(struct takeover *takeover, struct command *command);
/* Before output is stored, which may hold a secret from a program's variables. */
void takeover_catch_up(struct takeover *takeover);
/* Whether a program waits for the tests that we took from it. */
bool takeover_is_awaited(const struct takeover *takeover);
/* For ORDER_ANSWER. Appends what the program will print. */
void takeover_answer(struct takeover *takeover, const struct order *order, struct span output,
		     struct buf *printed);
/* The script has ended, so nothing waits any more. */
void takeover_close(struct takeover *takeover);
