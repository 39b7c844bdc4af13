#include "frameworks/described/described.h"

struct described_framework {
	struct framework framework; /* first, so that its address is the whole's */
	const struct description *description;
};

static void close_suite(void *data)
{
	struct described_suite *suite = data;

	VEC_EACH (test, &suite->tests) {
		free(test->key);
		strvec_release(&test->ids);
		free(test->file);
		if (test->withheld)
			result_release(test->withheld);
		free(test->withheld);
	}
	VEC_RELEASE(&suite->tests);
	strmap_release(&suite->by_key);
	strvec_release(&suite->sections);
	VEC_EACH (folder, &suite->folders) {
		free(folder->module);
		free(folder->path);
	}
	VEC_RELEASE(&suite->folders);
	described_options_release(&suite->options);
	free(suite);
}

static int open_suite(void **out, const struct suite_setup *setup, struct listing *listing,
		      struct buf *output, struct error *err)
{
	struct described_suite *suite = xcalloc(1, sizeof(*suite));

	suite->description = ((const struct described_framework *)setup->framework)->description;
	suite->setup = setup;
	if (described_options_read(&suite->options, suite->description, setup, err) != 0 ||
	    described_list(suite, listing, output, err) != 0) {
		close_suite(suite);
		return -1;
	}
	listing->stop_after = suite->options.stop_after;
	*out = suite;
	return 0;
}

static void settled(void *data, int test, enum ending ending)
{
	((struct described_suite *)data)->tests.items[test].failed = ending_is_failure(ending);
}

static void plain_command(void *data, const struct listing *listing, const struct intvec *tests,
			  struct command *command)
{
	const struct described_suite *suite = data;
	struct wording wording = {1U << FLAG_SELECTS | 1U << FLAG_SHARDS | 1U << FLAG_NARROWS |
				  1U << FLAG_RESULT_FILE | 1U << FLAG_INCLUDES |
				  1U << FLAG_EXCLUDES};

	wording_add_ids(&wording, suite, suite->tests.items[*VEC_LAST(tests)].select, tests);
	wording_apply(&wording, suite, command);
}

/* Without the variables that only make the runner's output fit for us to follow. */
static void own_command(void *data, const struct listing *listing, const struct intvec *tests,
			const char *part, struct command *command)
{
	const struct described_suite *suite = data;

	plain_command(data, listing, tests, command);
	VEC_EACH (setting, &suite->description->env)
		env_unset(&command->env, *setting);
}

const struct framework *described_framework(const struct description *description)
{
	struct described_framework *made = description->framework;

	if (made)
		return &made->framework;
	made = xcalloc(1, sizeof(*made));
	made->description = description;
	made->framework = (struct framework){
		.name = description->name,
		.summary = {description->summary.passed, description->summary.failed,
			    description->summary.on_stderr,
			    description->failure_statuses.len
				    ? description->failure_statuses.items[0]
				    : 0},
		.in_own_main = description->run.events.test_ends != NULL,
		.sorts_output = !description->run.events.test_ends,
		.open = open_suite,
		.close = close_suite,
		.start = described_start,
		.output = described_output,
		.message = described_message,
		.readable = described_readable,
		.crash_status = described_crash_status,
		.finish = described_finish,
		.settled = settled,
		.plain_command = plain_command,
		.own_command = own_command,
	};
	((struct description *)description)->framework = made;
	return &made->framework;
}
