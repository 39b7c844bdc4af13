/* The files that a script has read or run, as takeover.so lists them in a folder of links. */
#pragma once

#include "schedule/suite.h"

/* Appends the absolute paths of those that came before the script started this suite. */
void script_reads_before(const struct suite_spec *suite, struct strvec *paths);
/* The name of a program among them that runs commands in a container or on another machine. */
char *script_reads_find_remote(const char *folder, const struct command *script);
