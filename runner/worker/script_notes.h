/* What a script's programs tell us without waiting: the files that they use, and new variables. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct script_notes {
	char *folder;
	int pipe;
	struct buf partial;
	struct buf *uses;          /* borrowed; script_reads.h gives the form */
	const struct strvec *told; /* the variables that the script was given */
};

/* Makes the pipe, and the programs' table of what they have told, in the folder. */
int script_notes_open(struct script_notes *notes, struct error *err);
/* Takes in all that has been sent, and learns its secrets. */
void script_notes_read(struct script_notes *notes);
void script_notes_close(struct script_notes *notes);
