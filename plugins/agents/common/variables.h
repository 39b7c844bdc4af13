/* Stands in front of getenv, and records who reads which variable, as docs/contributing/agents.md
 * describes. */
#pragma once

/* For a library's constructor. Reads that come earlier are recorded all the same. */
void variables_init(int argc, char **argv);
