#include "base/watch/observer.h"

#include "base/watch/file_calls.h"
#include "base/watch/socket_calls.h"

#include <fcntl.h>

static void see_blinding(const struct sight *sight)
{
	char *reason = xasprintf("a process called %s", sight->type->name);

	sight_note_blind(sight, reason);
	free(reason);
}

int observer_see(struct observer *observer, const struct call *call)
{
	struct sight sight = {observer, call, call_type_of(call),
			      units_find(&observer->units, call->thread)};
	uint64_t flags;

	if (!sight.type) {
		sight_note_blind(&sight, "a program of another architecture ran");
		return 0;
	}
	if (call_probe_answer(call))
		return call_probe_answer(call);
	switch (sight.type->kind) {
	case CALL_OPEN:
		return see_open(&sight, (uint32_t)call_argument(call, sight.type->flags));
	case CALL_OPEN_HOW:
		if (sight_read(&sight, sight.type->flags, &flags, sizeof(flags), false) !=
		    sizeof(flags))
			return 0;
		return see_open(&sight, flags);
	case CALL_CREATE:
		return see_open(&sight, O_WRONLY | O_CREAT | O_TRUNC);
	case CALL_TRUNCATE:
	case CALL_NEW_ENTRY:
	case CALL_REMOVE:
		return see_entry(&sight);
	case CALL_RENAME:
	case CALL_LINK:
		return see_rename_or_link(&sight);
	case CALL_BIND:
	case CALL_LISTEN:
		return see_bind(&sight);
	case CALL_ASK:
		return see_question(&sight);
	case CALL_PEEK:
		return see_peek(&sight);
	case CALL_LIST:
		see_listing(&sight);
		break;
	case CALL_RUN:
		see_run(&sight);
		break;
	case CALL_CONNECT:
		see_connect(&sight);
		break;
	case CALL_BLINDS:
	case CALL_TRACES:
		see_blinding(&sight);
		break;
	}
	return 0;
}

void observer_start(struct observer *observer, const struct watch_rules *rules, uint64_t unit)
{
	*observer =
		(struct observer){.rules = rules,
				  .record = open(rules->record, O_WRONLY | O_APPEND | O_CLOEXEC),
				  .units.first = unit};
	sight_append(&(struct sight){observer, .unit = unit},
		     (struct access){.kind = ACCESS_BEGAN});
	see_inherited_files(&(struct sight){observer, .unit = unit});
}

void observer_note_blind(struct observer *observer, const char *reason)
{
	sight_note_blind(&(struct sight){observer, .unit = observer->units.first}, reason);
}
