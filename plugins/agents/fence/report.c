/* Stands in for the file that a framework's reporter writes as the tests run. */
#include "agents/fence/fence.h"

#include "agents/common/lasting.h"
#include "agents/common/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
	PENDING_LIMIT = 1 << 16
};

static struct stat report;
static int stream = -1;
static bool expected, crashing;
static char *test_ends, *test_fails; /* NULL for XML */
/* Catch2 3 writes each word by itself, so bytes wait here for the end of a tag or line. */
static char pending[PENDING_LIMIT] RARELY_USED;
static size_t pending_len;

void report_init(const char *path)
{
	const char *texts = getenv("CULPRIT_FENCE_LINES");

	expected = stat(path, &report) == 0;
	test_fails = texts ? lasting_copy(texts) : NULL;
	test_ends = strsep(&test_fails, "\n");
}

/* A descriptor that a test has closed still gets the reporter's writes. */
static bool is_report(int fd)
{
	struct stat file;

	if (fstat(fd, &file) != 0)
		return fd == stream && errno == EBADF;
	return file.st_ino == report.st_ino && file.st_dev == report.st_dev;
}

static bool holds(const char *bytes, size_t len, const char *text)
{
	return memmem(bytes, len, text, strlen(text)) != NULL;
}

/* Older doctests give only the counts. */
static bool is_pass(const char *result, size_t len)
{
	return holds(result, len,
		     holds(result, len, "success=\"") ? "success=\"true\"" : " failures=\"0\"");
}

/* Both frameworks escape < in text, so only the reporter can write these. */
static void relay_tags(const char *bytes, size_t len)
{
	bool ends_test;

	/* The driver must not be called from the framework's signal handler. */
	crashing |= holds(bytes, len, "<FatalErrorCondition") ||
		    holds(bytes, len, "<Exception crash=\"true\"");
	ends_test = !crashing && (holds(bytes, len, "<OverallResult ") ||
				  holds(bytes, len, "<OverallResultsAsserts "));
	if (fence_in_charge() && ends_test)
		fence_relay_checked(bytes, len, NULL);
	else if (fence_in_charge())
		fence_relay(bytes, len);
	else if (ends_test)
		fence_end_child(is_pass(bytes, len));
}

static void relay_lines(const char *bytes, size_t len)
{
	static bool child_failed;
	bool ends_test = holds(bytes, len, test_ends);

	if (fence_in_charge() && ends_test)
		fence_relay_checked(bytes, len, NULL);
	else if (fence_in_charge())
		fence_relay(bytes, len);
	else if (holds(bytes, len, test_fails))
		child_failed = true;
	else if (ends_test)
		fence_end_child(!child_failed);
}

static void relay_in_pieces(const char *bytes, size_t len)
{
	bool ends_piece = memchr(bytes, test_fails ? '\n' : '>', len) != NULL;

	do {
		size_t room = PENDING_LIMIT - pending_len, piece = len < room ? len : room;

		memcpy(pending + pending_len, bytes, piece);
		pending_len += piece;
		bytes += piece;
		len -= piece;
		if (ends_piece || pending_len == PENDING_LIMIT) {
			(test_fails ? relay_lines : relay_tags)(pending, pending_len);
			pending_len = 0;
		}
	} while (len > 0);
}

bool report_writes(int fd, const char *bytes, size_t len)
{
	if (!expected || fd < 0)
		return false;
	if (stream < 0 && (test_fails || (len >= 5 && memcmp(bytes, "<?xml", 5) == 0)) &&
	    is_report(fd)) {
		stream = fd;
		fence_take_charge();
	}
	if (fd != stream || !is_report(fd))
		return false;
	relay_in_pieces(bytes, len);
	return true;
}
