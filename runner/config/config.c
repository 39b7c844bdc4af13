/* The keys of culprit.json. configs/schemas/config.schema.json must list the same. */
#include "config/config.h"

#include "base/files.h"
#include "base/strmap.h"
#include "config/config_values.h"

// clang-format off
static const struct key_table rule_keys = KEY_TABLE("a test rule", struct test_rule,
	REQUIRED_KEY(struct test_rule, match, text),
	KEY(struct test_rule, timeout, seconds),
	KEY(struct test_rule, gpus, count),
	KEY(struct test_rule, whole_gpu, flag),
	KEY(struct test_rule, poisons_context, flag));

static const struct key_table suite_keys = KEY_TABLE("a suite", struct suite_config,
	REQUIRED_KEY(struct suite_config, name, text),
	REQUIRED_KEY(struct suite_config, command, command),
	KEY(struct suite_config, directory, path),
	KEY(struct suite_config, env, env),
	KEY(struct suite_config, framework, located),
	KEY(struct suite_config, timeout, seconds),
	KEY(struct suite_config, jobs, jobs),
	KEY(struct suite_config, gpus, count),
	KEY(struct suite_config, whole_gpu, flag),
	KEY_AS("fork", struct suite_config, no_fork, negated),
	KEY(struct suite_config, precompile, text),
	KEY(struct suite_config, junit, texts),
	KEY(struct suite_config, rerun, text),
	LIST_KEY(struct suite_config, tests, rule_keys));

static const struct key_table quarantine_keys = KEY_TABLE("a quarantine entry", struct quarantine_entry,
	KEY(struct quarantine_entry, suite, text),
	KEY(struct quarantine_entry, test, text),
	REQUIRED_KEY(struct quarantine_entry, reason, text),
	KEY(struct quarantine_entry, expires, date));

static const struct key_table config_keys = KEY_TABLE("the configuration", struct config,
	{.name = "$schema", .type = &remark_value},
	{.name = "version", .type = &version_value},
	LIST_KEY(struct config, suites, suite_keys),
	KEY(struct config, env, env),
	LIST_KEY(struct config, tests, rule_keys),
	KEY(struct config, base, text),
	KEY(struct config, other_trunks, texts),
	KEY(struct config, build, text),
	KEY(struct config, shared, texts),
	KEY(struct config, history, path),
	KEY(struct config, variant, text),
	KEY(struct config, jobs, jobs),
	KEY(struct config, timeout, seconds),
	KEY(struct config, grace, seconds),
	KEY(struct config, budget, seconds),
	KEY_AS("reruns", struct config, no_reruns, negated),
	KEY(struct config, core_dumps, flag),
	KEY(struct config, share_process, flag),
	KEY(struct config, nearest_ancestor, flag),
	KEY(struct config, history_window, count),
	LIST_KEY(struct config, quarantine, quarantine_keys),
	KEY(struct config, runners, descriptions),
	KEY(struct config, stacks, objects));
// clang-format on

static const struct config defaults = {.grace = 2, .history_window = 100};

static int finish_suites(const struct reader *reader, const struct node *list,
			 struct config *config)
{
	struct strmap lines = {0};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < config->suites.len; i++) {
		struct suite_config *suite = &config->suites.items[i];
		const struct node *name = node_member(&list->children.items[i], "name");
		int earlier = strmap_get(&lines, suite->name);

		if (earlier >= 0)
			rc = reader_fail(reader, name, "line %d already names a suite \"%s\"",
					 earlier, suite->name);
		strmap_set(&lines, suite->name, name->line);
		if (!suite->directory)
			suite->directory = xstrdup(reader->dir);
	}
	strmap_release(&lines);
	return rc;
}

/* An entry that lost its "test" by accident would excuse every failure. */
static int check_quarantine(const struct reader *reader, const struct node *list,
			    const struct config *config)
{
	for (size_t i = 0; i < config->quarantine.len; i++)
		if (!config->quarantine.items[i].suite && !config->quarantine.items[i].test)
			return reader_fail(reader, &list->children.items[i],
					   "a quarantine entry needs \"test\" or \"suite\"");
	return 0;
}

static int read_config(const struct reader *reader, const struct node *root, struct config *config)
{
	const struct node *version = node_member(root, "version");

	/* First, as a later version's keys would otherwise be reported as misspelt. */
	if (version && version_value.read(reader, &(struct key){.name = "version"}, version, NULL))
		return -1;
	if (table_read(reader, &config_keys, root, config) ||
	    finish_suites(reader, node_member(root, "suites"), config))
		return -1;
	return check_quarantine(reader, node_member(root, "quarantine"), config);
}

int config_parse(struct config *config, struct span text, const char *path, struct error *err)
{
	/* The folder is resolved, not the file: a linked file's paths start where the link is. */
	char *parent = path_parent(path), *dir = path_absolute(parent);
	struct reader reader = {.label = path, .dir = dir, .err = err};
	struct node root;
	int rc = document_parse(&root, text, path, err);

	*config = defaults;
	config->path = path_join(dir, path_name(path));
	if (rc == 0)
		rc = read_config(&reader, &root, config);
	if (rc)
		config_release(config);
	document_release(&root);
	free(parent);
	free(dir);
	return rc;
}

static bool holds(const char *dir, const char *name)
{
	char *path = path_join(dir, name);
	bool found = file_exists(path) || dir_exists(path);

	free(path);
	return found;
}

/* Outside a repository only the current folder counts: /tmp/culprit.json may be anyone's. */
static char *find_config(void)
{
	char *dir, *found = NULL;

	if (holds(".", CONFIG_NAME))
		return xstrdup(CONFIG_NAME);
	dir = path_absolute(".");
	while (!holds(dir, ".git") && dir[0] == '/' && dir[1]) {
		string_replace(&dir, path_parent(dir));
		if (!found && holds(dir, CONFIG_NAME))
			found = path_join(dir, CONFIG_NAME);
	}
	if (!holds(dir, ".git"))
		string_replace(&found, NULL);
	free(dir);
	return found;
}

int config_load(struct config *config, const char *path, struct error *err)
{
	char *chosen = path ? xstrdup(path) : find_config();
	struct buf bytes = {0};
	int rc = chosen ? file_read(chosen, DOCUMENT_MOST_BYTES, &bytes, err) : 0;

	*config = defaults;
	if (rc && err)
		err->kind = ERR_USAGE;
	if (rc == 0 && chosen)
		rc = config_parse(config, buf_span(&bytes), chosen, err);
	buf_release(&bytes);
	free(chosen);
	return rc;
}

char *config_describe(const struct config *config)
{
	json_t *shown = table_show(&config_keys, config);
	char *text = json_dumps(shown, JSON_COMPACT | JSON_REAL_PRECISION(15));

	json_decref(shown);
	return text ? text : xasprintf("{}");
}

void config_release(struct config *config)
{
	table_release(&config_keys, config);
	free(config->path);
	*config = (struct config){0};
}
