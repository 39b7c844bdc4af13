/*
 * The files that a script has used, as takeover.so notes them. Each note is a letter for the kind
 * of use, the tag of the Python program that made it if any, a space, the path and a NUL.
 */
#pragma once

#include "schedule/suite.h"
#include "tree/script_use.h"

/* Notes that the script has got as far as this suite, whose process is `pid`. */
void script_reads_mark_suite(struct buf *reads, struct suite_spec *suite, pid_t pid);
/* Those that came before the script started this suite. */
void script_reads_before(const struct suite_spec *suite, int64_t began, struct script_use *use);
/* The name of a program among them that runs commands in a container or on another machine. */
char *script_reads_find_remote(const struct buf *reads, const struct command *script);
