/* culprit.json. Zero or NULL means that the key was not given, unless a default is named. */
#pragma once

#include "base/error.h"
#include "config/description.h"
#include "model/evidence.h"

#define CONFIG_NAME "culprit.json"
enum {
	CONFIG_VERSION = 1,
	JOBS_AUTO = -1
};

/* Long enough never to cut a working test short, and shorter than CI systems allow a job. */
#define DEFAULT_TIMEOUT_SECONDS 1800.0

/* Settings for the tests whose names match; a later rule wins. */
struct test_rule {
	char *match; /* wildcards */
	double timeout;
	int gpus;
	bool whole_gpu;
	bool poisons_context; /* on purpose: replace the process, keep the framework's result */
};

/* For a value that only a later stage can check. */
struct located_text {
	char *text;
	char *place; /* "culprit.json:7"; NULL when it came from elsewhere */
};

struct suite_config {
	char *name;
	struct strvec
		command;   /* a string in the file is split as a shell would, or given to sh -c */
	char *directory;   /* absolute; by default the file's folder */
	struct strvec env; /* as env_apply takes it */
	struct located_text framework;
	double timeout;
	int jobs;
	int gpus; /* per test; declaring it spreads the workers over the devices */
	bool whole_gpu;
	bool no_fork;
	char *precompile;    /* a shell command */
	struct strvec junit; /* globs of the JUnit files that an opaque command writes */
	char *rerun;         /* a shell command that reruns one test of an opaque command */
	VEC(struct test_rule) tests;
};

struct config {
	char *path; /* absolute; NULL when there is no file */
	VEC(struct suite_config) suites;
	struct strvec env;           /* for every suite, also one given on the command line */
	VEC(struct test_rule) tests; /* likewise */
	char *base;
	struct strvec other_trunks; /* globs; only the default branch's list counts */
	char *build;
	struct strvec
		shared; /* files and servers that trunk's runs may use; only trunk's list counts */
	char *history;  /* absolute */
	char *variant;
	int jobs;
	double timeout;
	double grace;  /* from SIGTERM to SIGKILL; default 2 */
	double budget; /* for work after a failure */
	bool no_reruns;
	bool core_dumps;
	bool share_process;
	bool nearest_ancestor; /* may stand in for a merge base that was never recorded */
	int history_window;    /* commits that flake rates come from; default 100 */
	struct quarantine_list quarantine;
	struct descriptions runners;
	json_t *stacks; /* an array of stack profiles to add to the built-in ones */
};

/*
 * Reads `path`; when that is NULL, the nearest culprit.json from the current folder up to the root
 * of its repository, or else nothing but the defaults. A failure leaves nothing to release.
 */
int config_load(struct config *config, const char *path, struct error *err);
/* `path` names the text in messages and anchors its relative paths. */
int config_parse(struct config *config, struct span text, const char *path, struct error *err);
/* The effective configuration as JSON text, with secrets redacted. */
NEVER_NULL char *config_describe(const struct config *config);
void config_release(struct config *config);
