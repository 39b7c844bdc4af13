/* Makes a command from the user's words and the description's templates. */
#include "frameworks/described/described.h"

#include <ctype.h>

char *template_fill(const char *template, const struct strvec *values)
{
	struct buf out = {0};

	for (const char *at = template; *at;) {
		struct span name;
		size_t len = placeholder_length(at, &name);
		char *key = len ? span_dup(name) : NULL;
		const char *value = len ? env_get(values, key) : NULL;

		free(key);
		if (len && (at[1] == '!') == (value != NULL)) {
			buf_release(&out);
			return NULL;
		}
		if (!len)
			buf_putc(&out, *at);
		else if (name.data == at + 1)
			buf_puts(&out, value);
		at += MAX(len, 1);
	}
	return buf_detach(&out);
}

static void add_filled(struct strvec *words, const char *template, const struct strvec *values)
{
	char *word = template_fill(template, values);

	if (word)
		strvec_push_owned(words, word);
}

void wording_add(struct wording *wording, const struct strvec *templates,
		 const struct strvec *values)
{
	struct strvec *words = &wording->before;

	VEC_EACH (template, templates)
		if (strcmp(*template, "--") == 0)
			words = &wording->after;
		else
			add_filled(words, *template, values);
}

static void add_alternative(struct buf *expression, const char *id)
{
	buf_puts(expression, expression->len ? "|" : "");
	for (; *id; id++) {
		if (ispunct((unsigned char)*id) && !strchr("/:_-", *id))
			buf_putc(expression, '\\');
		buf_putc(expression, *id);
	}
}

void wording_add_ids(struct wording *wording, const struct described_suite *suite,
		     const struct strvec *templates, const struct intvec *tests)
{
	struct strvec *words = &wording->before, ids = {0}, values = {0};
	struct buf expression = {0};

	VEC_EACH (test, tests)
		strvec_push_array(&ids, suite->tests.items[*test].ids.items);
	VEC_EACH (id, &ids)
		add_alternative(&expression, *id);
	env_set(&values, "ids", buf_string(&expression));
	for (size_t i = 0; ids.len && i < templates->len; i++) {
		const char *template = templates->items[i];

		if (strcmp(template, "--") == 0)
			words = &wording->after;
		else if (!strstr(template, "{id}"))
			add_filled(words, template, &values);
		else
			VEC_EACH (id, &ids) {
				env_set(&values, "id", *id);
				add_filled(words, template, &values);
			}
	}
	buf_release(&expression);
	strvec_release(&values);
	strvec_release(&ids);
}

static void add_users_words(struct strvec *argv, const struct described_suite *suite,
			    unsigned dropped, bool after_dashes)
{
	VEC_EACH (word, &suite->options.words)
		if (word->after_dashes == after_dashes && !(dropped & 1U << word->use))
			strvec_push(argv, word->text);
}

void wording_apply(struct wording *wording, const struct described_suite *suite,
		   struct command *command)
{
	const struct description *description = suite->description;
	unsigned dropped = wording->dropped | 1U << FLAG_DROPPED | 1U << FLAG_STOPS;

	if (!honours_shard(suite->setup))
		dropped |= 1U << FLAG_SHARDS;
	strvec_release(&command->argv);
	add_users_words(&command->argv, suite, dropped, false);
	strvec_push_array(&command->argv, wording->before.items);
	if (suite->options.has_dashes || wording->after.len)
		strvec_push(&command->argv, "--");
	add_users_words(&command->argv, suite, dropped, true);
	strvec_push_array(&command->argv, wording->after.items);
	VEC_EACH (flag, &description->flags)
		if (flag->variable)
			env_unset(&command->env, flag->variable);
	if (description->options_variable)
		env_unset(&command->env, description->options_variable);
	env_apply(&command->env, &description->env);
	strvec_release(&wording->before);
	strvec_release(&wording->after);
}
