/* What is said about a problem or a run, once, for both the terminal and the comment. */
#pragma once

#include "report/families.h"

/* How a medium shows untrusted text on one line. */
struct voice {
	void (*name)(struct buf *out, const char *raw);
	void (*sentence)(struct buf *out, const char *raw);
	void (*link)(struct buf *out, const char *raw, const char *url); /* may be NULL */
};

struct account_line {
	const char *label; /* such as "Evidence" */
	char *text;        /* already in the voice's markup */
};

struct account {
	const struct digest *digest;
	const struct voice *voice;
	VEC(struct account_line) lines;
};

/* Adds what else to open, as an experiment or a tool has shown. It goes right under the title. */
void account_of_suspects(struct account *account, const struct problem *problem);
/* Adds a problem's tests, platforms and evidence, and what its reruns revealed. */
void account_of_problem(struct account *account, const struct problem *problem);
/* Adds why the results cannot be trusted. */
void account_of_distrust(struct account *account);
/* Adds what else differs from trunk. */
void account_of_differences(struct account *account);
/* Adds bad GPUs, the tests that were run again, and the runs' notes of at least that level. */
void account_of_notes(struct account *account, enum note_level least);
/* Frees the lines; the account can then be used again. */
void account_clear(struct account *account);

/* A test's name, with its suite and platform where they tell it from others. */
void account_put_member(const struct account *account, struct buf *out, struct member member);
/* The same, with the number of its cases. */
void account_put_family(const struct account *account, struct buf *out,
			const struct family *family);
