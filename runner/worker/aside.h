/* Files that are moved out of a rerun's sight, and put back after it. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"
#include "base/watch/record.h"
#include "exec/scratch.h"

/* Zeroed holds nothing. */
struct aside {
	char *ledger;
	struct strvec paths;
};

/* Into `folder`, which may be NULL; from another file system, to a hidden name where it is. */
int aside_move(struct aside *aside, struct scratch *scratch, const char *path, const char *folder,
	       struct error *err);
/* Replaces what the rerun, whose record may be NULL, has made at their paths. Leaves it empty. */
void aside_put_back(struct aside *aside, struct record_reader *rerun);
