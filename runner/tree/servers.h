/* The facts about a server that a tree's process connected to, but did not start. */
#pragma once

#include "tree/facts.h"

/* *name gets the address, and the server's command line if that is known. */
unsigned server_facts(struct finder *finder, const struct access *connection, char **name);
