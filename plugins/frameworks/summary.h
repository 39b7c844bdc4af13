/* The last lines and the exit status that a framework would have given, for a script that expects
 * them. */
#pragma once

#include "exec/framework.h"

void summary_write(struct buf *out, const struct summary_form *form,
		   const struct suite_totals *totals);
int summary_failure_status(const struct summary_form *form, const struct suite_totals *totals);
