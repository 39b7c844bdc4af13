/* Follows the reports of one process, or of its ranks. */
#include "frameworks/xml_suite/xml_suite.h"

#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	CATCH2_ALL_SKIPPED = 4,
	CHUNKS_AT_A_TIME = 64
};

struct xml_process {
	struct xml_suite *suite;
	struct sink *sink;
	const struct batch *batch;
	char *path;
	int fd;
	bool failed_at_exit;
	VEC(struct xml_report *) reports;
};

int xml_follow_start(void **out, struct xml_suite *suite, const struct batch *batch,
		     struct command *command, struct sink *sink, const char **report,
		     struct error *err)
{
	char *path = path_join(batch->scratch, "report.xml"), *mode;
	struct xml_process *process;
	int fd = -1;

	unlink(path);
	if (mkfifo(path, 0600) != 0 || (fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0) {
		error_format_errno(err, "cannot make the pipe %s", path);
		free(path);
		return -1;
	}
	*out = process = xcalloc(1, sizeof(*process));
	*process = (struct xml_process){suite, sink, batch, path, .fd = fd};
	sink->watch(sink, fd, true);
	mode = xasprintf("report:%s", path);
	fence_preload(command, suite->setup->agents, mode);
	free(mode);
	*report = path;
	return 0;
}

static struct xml_report *report_of(struct xml_process *process, int pid, int rank)
{
	struct xml_report *report;

	VEC_EACH (known, &process->reports)
		if ((*known)->pid == pid)
			return *known;
	report = xcalloc(1, sizeof(*report));
	*report = (struct xml_report){
		.suite = process->suite,
		.sink = process->sink,
		.pid = pid,
		.rank = rank,
		.keeps_details = process->batch->first_pass && process->suite->result_files.len > 0,
	};
	VEC_PUSH(&process->reports, report);
	return report;
}

void xml_follow_message(void *data, const struct message *message)
{
	struct xml_process *process = data;
	struct span bytes;
	int rank;

	if (!fence_unwrap(message, &rank, &bytes))
		return;
	if (span_equals(bytes, FENCE_FAILED_AT_EXIT))
		process->failed_at_exit = true;
	else
		xml_report_feed(report_of(process, message->pid, rank), bytes);
}

void xml_follow_readable(void *data, int fd)
{
	char chunk[65536];
	ssize_t got;

	for (int i = 0; i < CHUNKS_AT_A_TIME && (got = read(fd, chunk, sizeof(chunk))) > 0; i++)
		xml_report_feed(report_of(data, 0, 0), (struct span){chunk, (size_t)got});
}

static bool status_agrees(const struct xml_process *process, int wait_status)
{
	bool any_failed = false, any_passed = false;
	int status = WEXITSTATUS(wait_status);

	VEC_EACH (report, &process->reports) {
		/* A listener may leave after the last test, to avoid the destructors. */
		bool left_early = wait_status == 0 && !(*report)->in_test &&
				  (*report)->started >= process->batch->count;

		if (!((*report)->closed || left_early) || (*report)->crashed)
			return false;
		any_failed |= (*report)->any_failed;
		any_passed |= (*report)->any_passed;
	}
	if (!WIFEXITED(wait_status) || (status != 0 && process->failed_at_exit))
		return false;
	/* Catch2 exits with 42 or with the number of failed checks, by version. */
	if (any_failed)
		return process->suite->dialect != DIALECT_DOCTEST || status <= 1;
	return status == 0 || (process->suite->dialect == DIALECT_CATCH2_V3 &&
			       status == CATCH2_ALL_SKIPPED && !any_passed);
}

void xml_follow_finish(void *data, int wait_status, bool stopped)
{
	struct xml_process *process = data;
	struct sink *sink = process->sink;
	bool agrees;

	xml_follow_readable(process, process->fd);
	agrees = status_agrees(process, wait_status);
	VEC_EACH (report, &process->reports) {
		xml_report_finish(*report);
		if (agrees)
			sink->emit(sink, &(struct event){EVENT_DONE, .rank = (*report)->rank});
		xml_report_release(*report);
		free(*report);
	}
	VEC_RELEASE(&process->reports);
	sink->watch(sink, process->fd, false);
	close(process->fd);
	unlink(process->path);
	free(process->path);
	free(process);
}
