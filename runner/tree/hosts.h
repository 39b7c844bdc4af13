/* The other hosts that a tree may use: those that are shared, and the job's proxies and mirrors. */
#pragma once

#include "tree/places.h"

/* Whether the name of a server, as the record has it, is that of another host or container. */
bool server_is_elsewhere(const char *name);
/* Appends HOST:PORT for each URL in the text. */
void hosts_in_text(const char *text, struct strvec *hosts);
/* Whether the server is one of those. It may ask the name server. */
bool host_is_common(const struct places *places, const char *server);
