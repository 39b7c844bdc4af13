/* Whether a test that is about to be stopped is a script that may have had more to do. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Looks at the process and at those below it. */
bool hung_script_has_more(pid_t pid);
