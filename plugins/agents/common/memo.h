/*
 * What the processes of a followed script have already told the runner or found out, as a shared
 * table of hashes. It may forget, which only has the work done again, and outside a script it holds
 * nothing. A child of vfork gets here, so nothing allocates.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum memo_part {
	MEMO_START, /* what every program looks up, which is kept to few pages */
	MEMO_FILES
};

void memo_share(void *memory, size_t size);
bool memo_has(enum memo_part part, uint64_t hash);
/* What is told goes in only once the runner can know, since another process may then go on. */
void memo_add(enum memo_part part, uint64_t hash);
/* Of `text` and this program, which is another if it is built again. 0 is never in the table. */
uint64_t memo_hash_of_own(const char *text);
