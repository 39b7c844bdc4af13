#include "worker/suite_names.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	LONGEST_NAME = 100,
	LONGEST_SETTING = 24,
	DIGITS_OF_A_SERIAL = 4
};

/* A process id, a port, a seed, a date or a commit. */
static bool holds_serial(const char *text)
{
	int digits = 0, hex = 0;

	for (; *text && digits < DIGITS_OF_A_SERIAL; text++) {
		hex = isxdigit((unsigned char)*text) ? hex + 1 : 0;
		digits = hex ? digits + !!isdigit((unsigned char)*text) : 0;
	}
	return digits == DIGITS_OF_A_SERIAL;
}

/* A number by itself is a count of workers or the like. */
static bool is_steady(const char *word)
{
	return word[strspn(word, "0123456789.")] && !holds_serial(word) && *word != '/' &&
	       !strstr(word, "=/");
}

static void add_word(struct strvec *words, const char *word, const char *root)
{
	const char *below = path_below(word, root);

	if (is_steady(below ? below : word) && !string_starts(word, "-j") &&
	    !string_starts(word, "-n"))
		strvec_push(words, below ? below : word);
}

/* The variables that the script set to choose, say, a back end. */
static void add_settings(struct strvec *words, const struct suite_origin *origin,
			 const struct stacks *stacks)
{
	struct strvec changes = {0};

	env_difference(&origin->script->command.env, &origin->command->env, &changes);
	env_apply(&changes, origin->variables);
	strvec_sort(&changes);
	VEC_EACH (change, &changes) {
		const char *value = strchr(*change, '=');
		char *name = xstrndup(*change, strcspn(*change, "="));

		if (value && strlen(value) <= LONGEST_SETTING && !strchr(value, '/') &&
		    !holds_serial(value) && !secret_name(name) &&
		    !stacks_is_incidental(stacks, name) && !strstr(name, "SEED") &&
		    !string_ends(name, "_VISIBLE_DEVICES"))
			strvec_push(words, *change);
		free(name);
	}
	strvec_release(&changes);
}

/* An interpreter's name holds its version, which belongs to the matrix. */
static size_t skip_interpreter(const struct strvec *argv)
{
	if (argv->len < 2 || !string_starts(path_name(argv->items[0]), "python"))
		return 0;
	return argv->len > 2 && string_equals(argv->items[1], "-m") ? 2 : 1;
}

static void add_command(struct strvec *words, const struct strvec *argv, const char *root)
{
	size_t first = skip_interpreter(argv);
	const char *program = argv->items[first];

	strvec_push(words, *program == '/' ? path_name(program) : program);
	for (size_t at = first + 1; at < argv->len && !string_equals(program, "-c"); at++)
		add_word(words, argv->items[at], root);
}

/* Then its name has been said. */
static bool is_the_script(const struct suite_origin *origin)
{
	const struct strvec *own = &origin->script->command.argv, *argv = &origin->command->argv;
	bool same = origin->call->len && argv->len >= own->len;

	/* Either may begin with the interpreter. */
	for (size_t back = 1; same && back <= MAX(own->len - 1, 1); back++)
		same = string_equals(own->items[own->len - back], argv->items[argv->len - back]);
	return same;
}

/* It tells of the machine, and scripts work it out. */
static bool is_count_of_workers(const char *setting)
{
	static const char *const names[] = {"*THREADS*=*", "*JOBS*=*", "*WORKERS*=*",
					    "*PARALLEL_LEVEL=*", "*NPROC*=*"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (wildcard_matches(names[i], setting))
			return true;
	return false;
}

void started_suite_choices(const struct suite_origin *origin, const char *root,
			   const struct stacks *stacks, struct strvec *choices)
{
	const struct strvec *argv = &origin->command->argv;
	struct suite_origin outside = *origin;

	/* Trunk's own driver sets its variables again. */
	outside.variables = &(struct strvec){0};
	add_settings(choices, &outside, stacks);
	for (size_t at = choices->len; at-- > 0;)
		if (is_count_of_workers(choices->items[at]))
			strvec_remove(choices, at);
	for (size_t at = skip_interpreter(argv) + 1; at < argv->len; at++)
		add_word(choices, argv->items[at], root);
}

char *started_suite_name(const struct suite_origin *origin, const char *root,
			 const struct stacks *stacks)
{
	const struct suite_spec *script = origin->script;
	const struct command *command = origin->command;
	const char *folder = path_below(command->cwd, root ? root : script->command.cwd);
	struct strvec words = {0};
	struct buf name = {0};

	add_settings(&words, origin, stacks);
	if (!is_the_script(origin))
		add_command(&words, &command->argv, root);
	VEC_EACH (word, origin->call)
		add_word(&words, *word, root);
	buf_printf(&name, "%s: ", script->config->name);
	strvec_join(&words, " ", &name);
	if (folder && !string_equals(command->cwd, script->command.cwd) && !holds_serial(folder))
		buf_printf(&name, " in %s", *folder ? folder : ".");
	secrets_redact(&name);
	if (name.len > LONGEST_NAME) {
		uint32_t hash = (uint32_t)hash_bytes(HASH_START, buf_span(&name));

		buf_truncate(&name, utf8_head(buf_span(&name), LONGEST_NAME - 12).len);
		buf_printf(&name, "... %08" PRIx32, hash);
	}
	strvec_release(&words);
	return buf_detach(&name);
}
