/* What kind of program a process is, by the name of its file. */
#pragma once

#include "agents/common/names.h"

#include <stdbool.h>
#include <sys/types.h>

/* They start one program, and end as it does. */
#define PASSERS " env time timeout flock "
/* Their children are the ranks of one program. */
#define MPI_LAUNCHERS " mpirun mpiexec orterun prterun mpiexec.hydra hydra_pmi_proxy "

/* `names` has a space before and after each. */
bool program_is_among(pid_t pid, const char *names);
/* A shell or a launcher. */
bool program_is_wrapper(pid_t pid);
/* Python, Perl and the like, but no shell. */
bool program_runs_scripts(pid_t pid);
/* One of those, or a language's interpreter. */
bool this_program_is_interpreter(void);
