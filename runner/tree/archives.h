/* Looking into wheels and other archives, whose names a store or a job may have replaced. */
#pragma once

#include "tree/finder.h"

/* Whether the file is a zip or tar archive that has one of the change's files, under any name. */
bool archive_holds_change(const struct finder *finder, const char *path,
			  const struct file_state *file);
