/* Programs that the runner has called no framework, and that need not wait for it again. */
#include "agents/takeover/takeover.h"

#include "agents/common/hash.h"
#include "agents/common/memo.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
	MOST_DECIDING_WORDS = 2
};

/* They may hold secrets, which the runner must know before it stores the program's output. */
static bool tell_new_variables(void)
{
	for (char **entry = environ; *entry; entry++) {
		uint64_t hash = hash_text(HASH_START, *entry);
		char note[PIPE_BUF];

		/* The fence sets that one anew for each step. */
		if (memo_has(MEMO_START, hash) ||
		    strncmp(*entry, "CULPRIT_STEP=", strlen("CULPRIT_STEP=")) == 0)
			continue;
		*note = 'e';
		if (!memccpy(note + 1, *entry, '\0', sizeof(note) - 1) || !notes_send(note))
			return false;
		memo_add(MEMO_START, hash);
	}
	return true;
}

bool familiar_passes(char *const *argv)
{
	uint64_t hash = memo_hash_of_own("familiar");

	for (int at = 0; hash && at < MOST_DECIDING_WORDS && argv[at]; at++)
		if (memo_has(MEMO_START, hash = hash_text(hash, argv[at])))
			return tell_new_variables();
	return false;
}

void familiar_add(char *const *argv, int deciding_words)
{
	uint64_t hash = memo_hash_of_own("familiar");

	if (!hash)
		return;
	for (int at = 0; at < deciding_words && argv[at]; at++)
		hash = hash_text(hash, argv[at]);
	memo_add(MEMO_START, hash);
	for (char **entry = environ; *entry; entry++)
		memo_add(MEMO_START, hash_text(HASH_START, *entry));
}
