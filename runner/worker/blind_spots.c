#include "worker/blind_spots.h"

#include "base/files.h"
#include "base/strmap.h"
#include "verdict/inputs.h"

void blind_spots_hear_error(struct target *target, const char *file, struct span text)
{
	char *quote = target_quote_cause(target, text, span_of(""));

	VEC_PUSH(&target->collection_errors,
		 (struct blind_spot){target_file_name(target, file),
				     xasprintf("trunk could not collect it: %s", quote)});
	free(quote);
}

/* The environment that the change defines does not decide which tests a file holds. */
static char *why_not_own(const struct target *target, const char *collector)
{
	struct inputs inputs = {0};
	struct buf why = {0};

	target_inputs(target, collector, &inputs);
	VEC_EACH (input, &inputs.notable)
		if (input->facts & INPUT_DEFINES_ENVIRONMENT)
			input->facts = 0;
	if (inputs_judge(&inputs, NULL) == STANDING_TAINTED) {
		buf_puts(&why, "trunk did not list it, but ");
		inputs_explain(&inputs, &why);
	}
	shape_release(&inputs_shape, &inputs);
	return why.data;
}

static void list_files(const struct target *target, struct strvec *files)
{
	const char *last = "";

	VEC_EACH (test, &target->tests.listing.tests) {
		char *name = string_equals(test->file, last) ? NULL
							     : target_file_name(target, test->file);

		if (name)
			strvec_push_owned(files, name);
		last = test->file;
	}
}

/* An error in a conftest.py or a package takes whole files with it. */
static const char *error_for(const struct target *target, const char *file, bool has_tests)
{
	VEC_EACH (error, &target->collection_errors)
		if (string_equals(error->file, file))
			return error->reason;
	return !has_tests && target->collection_errors.len ? target->collection_errors.items->reason
							   : NULL;
}

/* A file that skips itself as it is imported is listed as one test, of the file's own name. */
static void add_skipped_files(struct target *target)
{
	VEC_EACH (test, &target->tests.listing.tests)
		if (test->file && string_equals(path_name(test->name), path_name(test->file)))
			VEC_PUSH(&target->tests.listing.blind_spots,
				 (struct blind_spot){target_file_name(target, test->file),
						     xstrdup("trunk skipped its whole file")});
}

void blind_spots_find(struct target *target, const char *collector)
{
	char *taint = why_not_own(target, collector);
	const char *anywhere = taint ? taint : error_for(target, NULL, false);
	struct strvec wanted = {0}, listed = {0};
	struct strmap has_tests = {0};

	add_skipped_files(target);
	if (!anywhere)
		return;
	VEC_PUSH(&target->tests.listing.blind_spots, (struct blind_spot){NULL, xstrdup(anywhere)});
	if (target->in_change)
		list_files(target->in_change, &wanted);
	list_files(target, &listed);
	VEC_EACH (file, &listed)
		strmap_set(&has_tests, *file, 0);
	VEC_EACH (file, &wanted) {
		char *path = path_join(target->setup.root, *file);
		const char *error = error_for(target, *file, strmap_get(&has_tests, *file) >= 0);

		if (file_exists(path) && (taint || error))
			VEC_PUSH(&target->tests.listing.blind_spots,
				 (struct blind_spot){xstrdup(*file),
						     xstrdup(taint ? taint : error)});
		free(path);
	}
	strmap_release(&has_tests);
	strvec_release(&wanted);
	strvec_release(&listed);
	free(taint);
}
