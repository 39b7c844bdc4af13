/* What runs on this machine note down for later ones, beside the kept builds. */
#pragma once

#include "base/strvec.h"
#include "base/watch/record.h"

enum leftover {
	LEFTOVER_OF_TRUNK = 'o', /* a clean run made it, so it would be there without the change */
	LEFTOVER_OF_TESTS = 't', /* some tree's tests made it */
	LEFTOVER_TIDIED = 'f',   /* a folder as it was once trunk's files had been taken out */
};

/* `root` is the checkout. Appends nothing if there are none, or if they cannot be read. */
void notes_read(const char *root, struct strvec *notes);
/* Stores these beside the others. The oldest go when there are too many. */
void notes_add(const char *root, const struct strvec *added);

/* The note holds for the file that is at the path now, and for none that takes its place. */
void note_leftover(struct strvec *notes, enum leftover kind, const char *path);
bool notes_have_leftover(const struct strvec *notes, enum leftover kind, const char *path,
			 const struct file_state *file);

void note_arrival(struct strvec *notes, const char *commit, int64_t time);
/* The first time at which one of the commits in that text was checked out, or INT64_MAX. */
int64_t notes_first_arrival(const struct strvec *notes, const char *commits);
