#include "verdict/switch_words.h"

static const struct {
	unsigned switches;
	const char *name, *suspect;
} classes[] = {
	{SWITCH_NO_CACHE, "caches off", "a stale cache entry"},
	{SWITCH_SERIAL_COMPILE, "serial compilation", "a race between compile jobs"},
	{SWITCH_SYNC_LAUNCH, "blocking launches", "a missing synchronisation"},
	{SWITCH_BETTER_TRACE, "fuller traces", "the way that it reports errors"},
};

unsigned switches_read(const struct attempt *attempt)
{
	return attempt->conditions.method.switches &
	       ~(attempt->details ? attempt->details->unread : 0);
}

unsigned switches_perhaps_read(const struct attempt *attempt)
{
	return attempt->details && attempt->details->unseen_reader
		       ? attempt->conditions.method.switches
		       : switches_read(attempt);
}

static char *list_of(unsigned switches, bool of_suspects)
{
	struct buf list = {0};

	switches &= SWITCHES_DIAGNOSTIC;
	for (size_t row = 0; row < COUNT_OF(classes); row++) {
		if (!(switches & classes[row].switches))
			continue;
		switches &= ~classes[row].switches;
		if (list.len)
			buf_puts(&list, switches ? ", " : of_suspects ? " or " : " and ");
		buf_puts(&list, of_suspects ? classes[row].suspect : classes[row].name);
	}
	return buf_detach(&list);
}

char *switches_names(unsigned switches)
{
	return list_of(switches, false);
}

char *switches_suspects(unsigned switches)
{
	return list_of(switches, true);
}
