#include "forges/marker.h"

#include <inttypes.h>
#include <stdio.h>

#define OPENING "<!-- culprit:"

void marker_write(const struct marker *marker, struct buf *out)
{
	buf_printf(out,
		   OPENING "%016" PRIx64 " version=1 commit=%s run=%" PRId64 " attempt=%" PRId64
			   " started=%" PRId64 " instance=%" PRIx64 " green=%d -->\n",
		   marker->key, marker->commit, marker->run, marker->attempt, marker->started_at,
		   marker->instance, marker->green);
}

/* Unknown fields are passed over and missing ones are empty, so versions can share a comment. */
static const char *field(struct span line, const char *name)
{
	const char *found = span_find(line, name);

	return found ? found + strlen(name) : "";
}

bool marker_read(struct marker *marker, const char *body)
{
	const char *key = string_after(body, OPENING), *commit;
	struct span line = {key, key ? strcspn(key, ">\n") : 0};

	if (!key)
		return false;
	*marker = (struct marker){
		.key = strtoull(key, NULL, 16),
		.run = strtoll(field(line, " run="), NULL, 10),
		.attempt = strtoll(field(line, " attempt="), NULL, 10),
		.started_at = strtoll(field(line, " started="), NULL, 10),
		.instance = strtoull(field(line, " instance="), NULL, 16),
		.green = *field(line, " green=") == '1',
	};
	commit = field(line, " commit=");
	snprintf(marker->commit, sizeof(marker->commit), "%.*s",
		 (int)strspn(commit, "0123456789abcdef"), commit);
	return true;
}

bool marker_is_later(const struct marker *a, const struct marker *b)
{
	if (a->run && b->run && a->run != b->run)
		return a->run > b->run;
	if (a->run && b->run && a->attempt != b->attempt)
		return a->attempt > b->attempt;
	return a->started_at > b->started_at;
}

bool marker_is_sibling(const struct marker *a, const struct marker *b)
{
	return a->run && a->run == b->run && a->attempt == b->attempt && a->instance &&
	       b->instance && a->instance != b->instance && strcmp(a->commit, b->commit) == 0;
}
