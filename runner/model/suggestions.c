#include "model/suggestions.h"

#include "base/text.h"

/* People leave out the file and the parameters more often than they mistype. */
static size_t distance_of(const char *typed, const char *name)
{
	size_t typed_len = strlen(typed), len = strlen(name), limit = MAX(typed_len / 4, 2);

	if (strcasestr(name, typed))
		return 1;
	if (len > typed_len + limit || typed_len > len + limit ||
	    edit_distance(typed, name) > limit)
		return SIZE_MAX;
	return edit_distance(typed, name);
}

static const char *last_part(const char *name)
{
	for (const char *at; (at = strpbrk(name, ":./"));)
		name = at + 1;
	return name;
}

void suggestions_weigh(struct suggestions *suggestions, const char *name)
{
	size_t distance = MIN(distance_of(suggestions->typed, name),
			      distance_of(suggestions->typed, last_part(name)));

	if (distance == SIZE_MAX || (suggestions->count && distance > suggestions->distance))
		return;
	if (distance < suggestions->distance)
		suggestions->count = 0;
	suggestions->distance = distance;
	if (suggestions->count < MOST_SUGGESTIONS)
		suggestions->nearest[suggestions->count++] = name;
}

char *suggestions_text(const struct suggestions *suggestions, const char *otherwise)
{
	struct buf text = {0};

	for (size_t at = 0; at < suggestions->count; at++)
		buf_printf(&text, "%s%s", at ? " or " : "; did you mean ",
			   suggestions->nearest[at]);
	buf_puts(&text, suggestions->count ? "?" : otherwise);
	return buf_detach(&text);
}
