/*
 * The one program inside a wrapper. Two trials, in which the fence stops it before it does
 * anything, show how it is started and that the wrapper ends as it does. See fence/wrapped.c.
 */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"

#include <ctype.h>

#define WRAPPER_LOG "ctest-wrapper.log"

enum {
	FILE_LIMIT = 16 << 20,
	TRIAL_SECONDS = 60
};

struct trial {
	int programs; /* that do real work */
	bool plain;
	char *path;
	struct command program; /* its `env` holds only what the wrapper changed */
	int wait_status;
};

static void end_record(struct trial *trial, char kind, char **path, struct command *record)
{
	struct buf text = {0};

	if (kind == 'h')
		trial->plain &= record->argv.len &&
				ctest_helper_only_wraps(record->argv.items, record->cwd, &text);
	trial->plain &= kind != 'x';
	if (kind == 'p' && trial->programs++ == 0) {
		trial->path = xstrdup(*path);
		command_copy(&trial->program, record);
	}
	buf_release(&text);
	string_replace(path, NULL);
	command_release(record);
	*record = (struct command){0};
}

static void read_records(struct trial *trial, struct span rest)
{
	struct command record = {0};
	char kind = 0, *path = NULL;
	struct span item;

	while (span_split(&rest, '\0', &item) && item.len > 0) {
		char letter = item.data[0], *text = span_dup(span_from(item, 1));

		if (letter == 'a' || letter == 'e') {
			strvec_push_owned(letter == 'a' ? &record.argv : &record.env, text);
		} else if (letter == 'd') {
			string_replace(&record.cwd, text);
		} else {
			end_record(trial, kind, &path, &record);
			kind = letter;
			path = text;
		}
	}
	end_record(trial, kind, &path, &record);
}

static void try_wrapper(const struct suite_setup *setup, const struct command *wrapper, int status,
			struct trial *trial)
{
	char *file = path_join(setup->scratch, "ctest-trial");
	char *probe = xasprintf("%d%s", status, file);
	struct buf output = {0}, records = {0};
	struct strvec changes = {0};
	struct command command;
	struct error ignored;

	remove(file);
	command_copy(&command, wrapper);
	fence_preload(&command, setup->agents, "exit");
	env_set(&command.env, "CULPRIT_FENCE_PROBE", probe);
	trial->plain = listing_run_within(setup, &command, (struct command_options){TRIAL_SECONDS},
					  &output, &trial->wait_status, &ignored) == 0;
	file_read(file, FILE_LIMIT, &records, NULL);
	read_records(trial, buf_span(&records));
	trial->plain &= trial->programs == 1 && (trial->wait_status == 0) == (status == 0);
	env_difference(&command.env, &trial->program.env, &changes);
	strvec_release(&trial->program.env);
	trial->program.env = changes;
	command_release(&command);
	buf_release(&output);
	buf_release(&records);
	free(probe);
	free(file);
}

/* Words that depend on the devices would differ between the trial and the run. */
static void pretend_other_devices(const struct ctest_entry *entry, struct strvec *env)
{
	const json_t *group = json_array_get(ctest_property(entry, "RESOURCE_GROUPS"), 0);
	const char *type =
		json_text_at(json_array_get(json_object_get(group, "requirements"), 0), ".type");
	char *name = xasprintf("CTEST_RESOURCE_GROUP_0_%s", type ? type : "");

	env_set(env, "CUDA_VISIBLE_DEVICES", "99");
	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	if (type) {
		env_set(env, "CTEST_RESOURCE_GROUP_COUNT", "1");
		env_set(env, "CTEST_RESOURCE_GROUP_0", type);
		env_set(env, name, "id:99,slots:1");
	}
	free(name);
}

static bool start_alike(const struct trial *first, const struct trial *second)
{
	bool alike = strcmp(first->path, second->path) == 0 &&
		     first->program.argv.len == second->program.argv.len &&
		     string_equals(first->program.cwd, second->program.cwd);

	for (size_t i = 0; alike && i < first->program.argv.len; i++)
		alike = strcmp(first->program.argv.items[i], second->program.argv.items[i]) == 0;
	return alike;
}

bool ctest_unwrap(const struct ctest_suite *suite, const struct ctest_entry *entry,
		  const struct command *wrapper, struct ctest_wrapped *wrapped)
{
	struct trial passing = {0}, failing = {0};
	struct command elsewhere;

	try_wrapper(suite->setup, wrapper, 0, &passing);
	command_copy(&elsewhere, wrapper);
	pretend_other_devices(entry, &elsewhere.env);
	if (passing.plain)
		try_wrapper(suite->setup, &elsewhere, 1, &failing);
	*wrapped = (struct ctest_wrapped){passing.path, passing.program, failing.wait_status};
	if (!failing.plain || !start_alike(&passing, &failing))
		ctest_wrapped_release(wrapped);
	else
		string_replace(&wrapped->program.argv.items[0], xstrdup(wrapped->path));
	command_release(&failing.program);
	command_release(&elsewhere);
	free(failing.path);
	return wrapped->path != NULL;
}

void ctest_wrapped_command(const struct ctest_wrapped *wrapped, struct command *command)
{
	if (!wrapped->path)
		return;
	strvec_release(&command->argv);
	strvec_push_array(&command->argv, wrapped->program.argv.items);
	string_replace(&command->cwd, xstrdup(wrapped->program.cwd));
	env_apply(&command->env, &wrapped->program.env);
}

static void put(struct buf *out, char letter, const char *text)
{
	buf_putc(out, letter);
	buf_append(out, text, strlen(text) + 1);
}

int ctest_wrapped_orders(const struct ctest_wrapped *wrapped, const struct suite_setup *setup,
			 const char *scratch, const struct command *program,
			 struct command *wrapper, struct error *err)
{
	char *path = path_join(scratch, "ctest-orders"), *log = path_join(scratch, WRAPPER_LOG);
	struct strvec changes = {0};
	struct buf orders = {0};
	struct command before;
	int rc;

	command_copy(&before, wrapper);
	ctest_wrapped_command(wrapped, &before);
	env_difference(&before.env, &program->env, &changes);
	put(&orders, 'p', wrapped->path);
	put(&orders, 'l', log);
	VEC_EACH (word, &program->argv)
		put(&orders, 'a', *word);
	VEC_EACH (change, &changes)
		put(&orders, 'e', *change);
	rc = file_write(log, span_of(""), err) ? -1 : file_write(path, buf_span(&orders), err);
	fence_preload(wrapper, setup->agents, "exit");
	env_set(&wrapper->env, "CULPRIT_FENCE_ORDERS", path);
	command_release(&before);
	strvec_release(&changes);
	buf_release(&orders);
	free(path);
	free(log);
	return rc;
}

void ctest_wrapper_show_log(const char *scratch, struct sink *sink)
{
	char *path = path_join(scratch, WRAPPER_LOG);
	struct buf text = {0};

	file_read(path, FILE_LIMIT, &text, NULL);
	sink->emit(sink, &(struct event){EVENT_OUTPUT, .text = buf_span(&text)});
	buf_release(&text);
	free(path);
}

void ctest_wrapped_release(struct ctest_wrapped *wrapped)
{
	free(wrapped->path);
	command_release(&wrapped->program);
	*wrapped = (struct ctest_wrapped){0};
}
