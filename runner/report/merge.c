#include "report/merge.h"

#include "base/files.h"
#include "model/junit_folder.h"
#include "report/import.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct input {
	const char *path;
	bool is_folder, is_out;
	struct results results; /* a run that lost to another copy of itself is NULL */
	struct intvec logs;     /* in ascending order */
	int first_log;          /* the new number of logs.items[0] */
};

struct merge {
	const char *out;
	enum merge_purpose purpose;
	VEC(struct input) inputs;
	struct strvec paths; /* of the inputs */
	struct stacks *stacks;
	struct buf
		imported_log; /* of all JUnit files: a file for each costs more than reading it */
	int imported_number;
	int next_log; /* the first number that is free in `out` */
	bool in_place;
	bool changed; /* the journal in `out` is not already right */
};

static int add_input(struct merge *merge, const char *path, struct error *err)
{
	char *own_junit = path_join(merge->out, "junit.xml");
	bool would_be_replaced = same_file(path, own_junit);
	struct input input = {
		.path = path, .is_folder = dir_exists(path), .is_out = same_file(path, merge->out)};

	free(own_junit);
	if (would_be_replaced)
		return error_set(err, ERR_USAGE,
				 "the report would replace its own input %s; choose another folder "
				 "with --out",
				 path);
	if (!input.is_out || !merge->in_place)
		VEC_PUSH(&merge->inputs, input);
	merge->in_place |= input.is_out && input.is_folder;
	return 0;
}

/* A folder that is not one of ours stands for the results in it. */
static int find_inputs(struct merge *merge, const char *path, struct error *err)
{
	if (merge->purpose == MERGE_RUN || !dir_exists(path) || is_results_folder(path)) {
		strvec_push(&merge->paths, path);
		return 0;
	}
	if (junit_folder_list(path, merge->out, &merge->paths, err))
		return -1;
	/* Its next report would read only our journal, and miss newer files. */
	if (same_file(path, merge->out))
		return error_set(
			err, ERR_USAGE,
			"%s is an input of another runner's; choose another folder with --out",
			path);
	return 0;
}

static int compare_ints(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static int load_input(struct merge *merge, struct input *input, struct error *err)
{
	if (input->is_folder) {
		if (folder_load(input->path, &input->results, err))
			return -1;
		/* Leaving it out would hide a job that died as it started. */
		if (!input->results.runs.len) {
			struct run *run = xcalloc(1, sizeof(*run));

			VEC_PUSH(&input->results.runs, run);
			merge->changed = true;
		}
		folder_list_logs(input->path, &input->logs);
		return 0;
	}
	if (!merge->stacks && stacks_load(&merge->stacks, NULL, err))
		return -1;
	return import_junit(input->path, merge->stacks, &input->results, &merge->imported_log, err);
}

/* Copies of one run differ when it was resumed after one of them was made. */
static bool is_further_on(const struct run *a, const struct run *b)
{
	return a->attempt_count != b->attempt_count ? a->attempt_count > b->attempt_count
						    : a->ended > b->ended;
}

static void drop_copies(struct merge *merge)
{
	VEC(struct run **) kept = {0};
	struct results dropped = {0};
	struct strmap by_id = {0};

	VEC_EACH (input, &merge->inputs) {
		VEC_EACH (run, &input->results.runs) {
			const char *id = (*run)->facts.id;
			int earlier = id && kept.len ? strmap_get(&by_id, id) : -1;
			struct run **loser = run;

			if (earlier < 0 && id)
				strmap_set(&by_id, id, (int)VEC_PUSH(&kept, run));
			if (earlier < 0)
				continue;
			if (is_further_on(*run, *kept.items[earlier]) ||
			    (input->is_out && !is_further_on(*kept.items[earlier], *run))) {
				loser = kept.items[earlier];
				kept.items[earlier] = run;
			}
			VEC_PUSH(&dropped.runs, *loser);
			*loser = NULL;
		}
	}
	strmap_release(&by_id);
	results_release(&dropped);
	VEC_RELEASE(&kept);
}

/* Holes stay holes, so that a file which only looks huge cannot fill the disk. */
static int copy_bytes(int from, int to)
{
	off_t size = lseek(from, 0, SEEK_END), at = 0;

	while (at < size) {
		char chunk[65536];
		off_t data = lseek(from, at, SEEK_DATA);
		ssize_t got;

		if (data < 0 && errno == ENXIO)
			break;
		at = MAX(at, data);
		got = pread(from, chunk, sizeof(chunk), at);
		if (got == 0)
			break;
		if (got < 0 || lseek(to, at, SEEK_SET) < 0 ||
		    fd_write_all(to, (struct span){chunk, (size_t)got}))
			return -1;
		at += got;
	}
	return ftruncate(to, size);
}

/* A link or a device in place of a log is passed over. */
static int copy_log(const char *folder, int log, const char *path, struct error *err)
{
	int from = folder_open_log(folder, log), to, rc = 0;

	if (from < 0 && (errno == ELOOP || errno == EINVAL || errno == ENOTDIR || errno == ENOENT))
		return 0;
	if (from < 0)
		return error_errno(err, "cannot read log %d of %s", log, folder);
	to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (to < 0 || copy_bytes(from, to))
		rc = error_errno(err, "cannot write %s", path);
	if (to >= 0 && close(to) != 0 && rc == 0)
		rc = error_errno(err, "cannot write %s", path);
	close(from);
	return rc;
}

static int copy_logs(const struct merge *merge, const struct input *input, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < input->logs.len; i++) {
		char *path = folder_log_path(merge->out, input->first_log + (int)i);

		rc = copy_log(input->path, input->logs.items[i], path, err);
		free(path);
	}
	return rc;
}

static int write_imported_log(struct merge *merge, struct error *err)
{
	char *path = folder_log_path(merge->out, merge->imported_number = merge->next_log++);
	int rc = file_write(path, buf_span(&merge->imported_log), err);

	free(path);
	return rc;
}

static int new_log_number(const struct input *input, int log)
{
	const int *found = input->logs.len ? bsearch(&log, input->logs.items, input->logs.len,
						     sizeof(int), compare_ints)
					   : NULL;

	if (!input->is_folder)
		return log ? input->first_log : 0;
	if (!found)
		return 0;
	return input->is_out ? log : input->first_log + (int)(found - input->logs.items);
}

static void renumber_logs(const struct input *input, struct attempt *attempt)
{
	attempt->log = new_log_number(input, attempt->log);
	if (attempt->details)
		VEC_EACH (file, &attempt->details->files)
			file->log = new_log_number(input, file->log);
}

/* Moves the input's runs to `results`, and its logs to the folder. */
static int take_input(struct merge *merge, struct input *input, struct results *results,
		      struct error *err)
{
	size_t before = results->runs.len;

	input->first_log = input->is_folder ? merge->next_log : merge->imported_number;
	if (input->logs.len)
		qsort(input->logs.items, input->logs.len, sizeof(int), compare_ints);
	VEC_EACH (run, &input->results.runs) {
		merge->changed |= input->is_out ? !*run : *run != NULL;
		if (!*run)
			continue;
		if ((*run)->facts.shards && !(*run)->facts.merged)
			merge->changed = (*run)->facts.merged = true;
		if (!input->is_out)
			(*run)->facts.copied = merge->purpose != MERGE_RUN;
		for (size_t at = 0; at < (*run)->attempt_count; at++)
			renumber_logs(input, run_attempt(*run, at));
		VEC_PUSH(&results->runs, *run);
		*run = NULL;
	}
	if (input->is_out || results->runs.len == before)
		return 0;
	merge->next_log += (int)input->logs.len;
	return copy_logs(merge, input, err);
}

/* In one step, as the old journal may be the only copy of its runs. */
static int replace_journal(const char *path, const struct results *results, struct error *err)
{
	char *partial = xasprintf("%s.%d.partial", path, (int)getpid());
	struct journal journal;
	int rc;

	unlink(partial);
	rc = journal_open(&journal, partial, err);
	if (rc == 0) {
		VEC_EACH (run, &results->runs)
			journal_copy_run(&journal, *run);
		rc = journal_close(&journal, err);
	}
	if (rc == 0 && rename(partial, path) != 0)
		rc = error_errno(err, "cannot write %s", path);
	unlink(partial);
	free(partial);
	return rc;
}

static int fill_folder(struct merge *merge, struct results *results, struct error *err)
{
	char *journal = path_join(merge->out, JOURNAL_NAME);
	/* A journal marks the logs as ours, even if we get no further. */
	int rc = merge->in_place ? 0 : file_write(journal, span_of(""), err);

	drop_copies(merge);
	merge->next_log = folder_next_log(merge->out);
	if (rc == 0 && merge->imported_log.len)
		rc = write_imported_log(merge, err);
	VEC_EACH (input, &merge->inputs)
		if (rc == 0)
			rc = take_input(merge, input, results, err);
	if (rc == 0 && merge->changed)
		rc = replace_journal(journal, results, err);
	free(journal);
	return rc;
}

static int load_inputs(struct merge *merge, struct folder *folder, struct error *err)
{
	char *journal = path_join(merge->out, JOURNAL_NAME);
	/* Locked before it is read, lest a run be appending to it. Without a journal, loading
	 * fails. */
	int rc = merge->in_place && file_exists(journal)
			 ? folder_claim(folder, merge->out, true, err)
			 : 0;

	free(journal);
	VEC_EACH (input, &merge->inputs)
		if (rc == 0)
			rc = load_input(merge, input, err);
	return rc;
}

static bool is_among_inputs(const struct merge *merge, const struct run *wanted)
{
	VEC_EACH (input, &merge->inputs)
		VEC_EACH (run, &input->results.runs)
			if (string_equals((*run)->facts.id, wanted->facts.id) &&
			    !is_further_on(wanted, *run))
				return true;
	return false;
}

/* What an earlier report put there is a copy, and may go. */
static int spare_other_runs(const struct merge *merge, struct error *err)
{
	struct results held = {0};
	bool only_copy = folder_journal_size(merge->out) && folder_load(merge->out, &held, NULL);

	VEC_EACH (run, &held.runs)
		only_copy |= (*run)->tests.len && !(*run)->facts.copied &&
			     !(*run)->facts.imported && !is_among_inputs(merge, *run);
	results_release(&held);
	if (only_copy)
		return error_set(
			err, ERR_USAGE,
			"%s holds a run that is not among the inputs; add it to them, choose "
			"another folder with --out, or replace it with --out %s",
			merge->out, merge->out);
	return 0;
}

int merge_results(const char *out, enum merge_purpose purpose, const struct strvec *inputs,
		  struct folder *folder, struct results *results, struct error *err)
{
	struct merge merge = {.out = out, .purpose = purpose};
	int rc = 0;

	*folder = (struct folder){.lock = -1};
	VEC_EACH (path, inputs)
		if (rc == 0)
			rc = find_inputs(&merge, *path, err);
	VEC_EACH (path, &merge.paths)
		if (rc == 0)
			rc = add_input(&merge, *path, err);
	if (rc == 0)
		rc = load_inputs(&merge, folder, err);
	if (rc == 0 && !merge.in_place && purpose == MERGE_REPORT_SAFELY)
		rc = spare_other_runs(&merge, err);
	if (rc == 0 && !merge.in_place)
		rc = folder_claim(folder, out, false, err);
	if (rc == 0)
		rc = fill_folder(&merge, results, err);
	VEC_EACH (input, &merge.inputs) {
		results_release(&input->results);
		VEC_RELEASE(&input->logs);
	}
	VEC_RELEASE(&merge.inputs);
	buf_release(&merge.imported_log);
	strvec_release(&merge.paths);
	if (merge.stacks)
		stacks_free(merge.stacks);
	return rc;
}
