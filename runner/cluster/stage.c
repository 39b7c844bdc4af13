#include "cluster/stage.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/text.h"
#include "history/durations.h"

#include <inttypes.h>

enum {
	RECEIPT_VERSION = 1,
	LARGEST_LOG = 16 << 20,
	LONGEST_QUOTE = 400
};

char *stage_create(const char *out, struct error *err)
{
	char *absolute = path_absolute(out);
	char *stage = xasprintf("%s/slurm-%08" PRIx32, absolute, (uint32_t)random_bits());
	/* It turns off the patterns in the name of a job's output, and cannot be escaped. */
	int rc = strchr(stage, '\\')
			 ? error_set(err, ERR_USAGE,
				     "Slurm cannot write to a path with a backslash, as %s has; "
				     "choose another folder with --out",
				     absolute)
			 : dir_create(stage, err);

	if (rc)
		string_replace(&stage, NULL);
	free(absolute);
	return stage;
}

char *stage_script_path(const char *stage)
{
	return path_join(stage, "task.sh");
}

char *stage_shard_path(const char *stage, int shard)
{
	return xasprintf("%s/shard-%d", stage, shard);
}

/* Slurm would fall back to /tmp on a node that lacks the folder; the tests must not run there. */
int stage_write_script(const char *stage, const struct strvec *options, int shards,
		       const struct strvec *command, struct error *err)
{
	char *path = stage_script_path(stage), *here = path_absolute(".");
	char *self = path_absolute("/proc/self/exe");
	struct buf text = {0};
	int rc;

	buf_puts(&text, "#!/bin/sh\ncd ");
	shell_quote(&text, here);
	buf_puts(&text, " && exec ");
	shell_quote(&text, self);
	buf_puts(&text, " run ");
	shell_join(&text, options);
	buf_printf(&text, " --shard \"$SLURM_ARRAY_TASK_ID/%d\" -- ", shards);
	shell_join(&text, command);
	buf_putc(&text, '\n');
	rc = file_write(path, buf_span(&text), err);
	buf_release(&text);
	free(path);
	free(here);
	free(self);
	return rc;
}

/* Through the database and not byte by byte, as another run may be recording. Takes over `copy`. */
static char *copy_history(const char *original, char *copy, struct error *err)
{
	struct history *from = NULL, *to = NULL;
	size_t added;
	int rc;

	tree_remove(copy);
	rc = history_open(&from, original, false, err) || history_open(&to, copy, true, err) ||
	     history_merge(to, from, &added, err);
	history_close(from);
	history_close(to);
	if (rc)
		string_replace(&copy, NULL);
	return copy;
}

char *stage_add_history(const char *stage, const char *history, struct error *err)
{
	return copy_history(history, path_join(stage, "history.db"), err);
}

char *stage_add_plan(const char *stage, const char *history)
{
	char *path = path_join(stage, "plan.json");
	struct history *database = NULL;
	size_t count;

	if (history_open(&database, history, false, NULL) ||
	    durations_write(database, path, &count, NULL))
		string_replace(&path, NULL);
	history_close(database);
	return path;
}

char *stage_own_history(const char *stage, int shard, const char *history, struct error *err)
{
	return copy_history(history, xasprintf("%s/history-%d.db", stage, shard), err);
}

static char *receipt_path(const char *stage, int shard)
{
	return xasprintf("%s/%d.json", stage, shard);
}

int stage_write_receipt(const char *stage, int shard, const char *refusal, struct error *err)
{
	char *path = receipt_path(stage, shard);
	struct buf text = {0};
	int rc;

	buf_printf(&text, "{\"format\":%d", RECEIPT_VERSION);
	if (refusal) {
		json_put_key(&text, "refusal");
		json_put_string(&text, span_of(refusal));
	}
	buf_puts(&text, "}\n");
	rc = file_write(path, buf_span(&text), err);
	buf_release(&text);
	free(path);
	return rc;
}

bool stage_read_receipt(const char *stage, int shard, char **refusal)
{
	char *path = receipt_path(stage, shard);
	struct strvec names = {0};
	json_t *json;
	bool found;

	/* Listing a folder makes NFS look again for files that it remembers as missing. */
	dir_list(stage, &names);
	json = json_load_file(path, 0, NULL);
	found = json_int_at(json, "format") == RECEIPT_VERSION;
	*refusal = found ? xstrdup(json_text_at(json, "refusal")) : NULL;
	json_decref(json);
	strvec_release(&names);
	free(path);
	return found;
}

/* A task prints nothing but errors, and Slurm adds why it stopped one. */
void stage_explain_loss(const char *stage, int shard, struct buf *out)
{
	char *path = xasprintf("%s/%d.log", stage, shard);
	struct span last = {0}, line;
	struct buf log = {0};

	file_read(path, LARGEST_LOG, &log, NULL);
	for (struct span rest = buf_span(&log); span_split(&rest, '\n', &line);)
		if (span_trim(line).len)
			last = span_trim(line);
	span_take(&last, "culprit: ");
	if (last.len)
		text_clean_name(out, utf8_head(last, LONGEST_QUOTE));
	else if (file_exists(path))
		buf_puts(out, "it was killed");
	else
		buf_puts(out, "it never started, or its node cannot write to the results folder");
	buf_release(&log);
	free(path);
}
