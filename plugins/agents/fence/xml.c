/* Stands in for the file that Catch2's or doctest's XML reporter writes as the tests run. */
#include "agents/fence/fence.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
	PIECE_LIMIT = 1 << 16
};

static struct stat report;
static int stream = -1;
static bool expected, crashing;

void xml_init(const char *path)
{
	expected = stat(path, &report) == 0;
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

/* Both frameworks escape < in text, so only the reporter can write these. */
static void relay_piece(const char *bytes, size_t len)
{
	/* The driver must not be called from the framework's signal handler. */
	crashing |= holds(bytes, len, "<FatalErrorCondition") ||
		    holds(bytes, len, "<Exception crash=\"true\"");
	if (!crashing &&
	    (holds(bytes, len, "<OverallResult ") || holds(bytes, len, "<OverallResultsAsserts ")))
		fence_relay_checked(bytes, len, NULL);
	else
		fence_relay(bytes, len);
}

bool xml_writes(int fd, const char *bytes, size_t len)
{
	if (!expected || fd < 0)
		return false;
	if (stream < 0 && len >= 5 && memcmp(bytes, "<?xml", 5) == 0 && is_report(fd)) {
		stream = fd;
		fence_take_charge();
	}
	if (fd != stream || !is_report(fd))
		return false;
	if (!fence_in_charge())
		return true;
	for (; len > PIECE_LIMIT; bytes += PIECE_LIMIT, len -= PIECE_LIMIT)
		fence_relay(bytes, PIECE_LIMIT);
	relay_piece(bytes, len);
	return true;
}
