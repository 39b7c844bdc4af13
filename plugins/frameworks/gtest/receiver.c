#include "frameworks/gtest/receiver.h"

#include "frameworks/native/native.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	LINE_LIMIT = 1 << 20,
	CHUNKS_AT_A_TIME = 256
};

int gtest_receiver_open(struct gtest_receiver *receiver, struct command *command,
			const char *agents, struct error *err)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(address);
	char text[32];

	receiver->listener = fd;
	if (fd < 0)
		return error_errno(err, "cannot listen for GoogleTest's events");
	/* Where loopback is down only the fence can work, and any port does for that. */
	if (bind(fd, (struct sockaddr *)&address, len) != 0 || listen(fd, SOMAXCONN) != 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &len) != 0) {
		close(fd);
		receiver->listener = -1;
		address.sin_port = htons(1);
	} else if (receiver->sink) {
		receiver->sink->watch(receiver->sink, fd, true);
	}
	snprintf(text, sizeof(text), "127.0.0.1:%d", ntohs(address.sin_port));
	env_set(&command->env, "GTEST_STREAM_RESULT_TO", text);
	snprintf(text, sizeof(text), "gtest:%d", ntohs(address.sin_port));
	fence_preload(command, agents, text);
	return 0;
}

static struct gtest_source *add_source(struct gtest_receiver *receiver, int rank)
{
	struct gtest_source *source = xcalloc(1, sizeof(*source));

	source->fd = -1;
	source->stream =
		(struct gtest_stream){&receiver->observer, rank, .expected = receiver->expected};
	VEC_PUSH(&receiver->sources, source);
	return source;
}

/* A death test's child connects too, but never starts a program. */
static void on_program_start(struct gtest_receiver *receiver, struct gtest_source *source)
{
	VEC_EACH (other, &receiver->sources) {
		const struct gtest_stream *stream = &(*other)->stream;

		if (*other == source || !stream->began || stream->ended)
			continue;
		/* A connection does not say its rank, so ranks are numbered as they come. */
		if (receiver->launched && source->connected)
			source->stream.rank = MAX(source->stream.rank, stream->rank + 1);
		else if (stream->rank == source->stream.rank && !receiver->all_at_once)
			source->ignored = true;
	}
}

static void take_line(struct gtest_receiver *receiver, struct gtest_source *source,
		      struct span line)
{
	if (!source->stream.began && span_equals(line, "event=TestProgramStart"))
		on_program_start(receiver, source);
	if (!source->ignored)
		gtest_stream_line(&source->stream, line);
}

void gtest_receiver_message(struct gtest_receiver *receiver, const struct message *message)
{
	struct gtest_source *source = NULL;
	struct span line;
	int rank;

	if (!fence_unwrap(message, &rank, &line))
		return;
	if (span_equals(line, FENCE_FAILED_AT_EXIT)) {
		receiver->failed_at_exit = true;
		return;
	}
	for (size_t i = receiver->sources.len; !source && i-- > 0;)
		if (!receiver->sources.items[i]->connected &&
		    receiver->sources.items[i]->pid == message->pid)
			source = receiver->sources.items[i];
	if (!source || source->stream.ended) {
		source = add_source(receiver, rank);
		source->pid = message->pid;
	}
	line.len -= line.len > 0 && line.data[line.len - 1] == '\n';
	take_line(receiver, source, line);
}

static void close_watched(struct gtest_receiver *receiver, int *fd)
{
	if (*fd < 0)
		return;
	if (receiver->sink)
		receiver->sink->watch(receiver->sink, *fd, false);
	close(*fd);
	*fd = -1;
}

static void take_bytes(struct gtest_receiver *receiver, struct gtest_source *source,
		       struct span bytes)
{
	struct buf *line = &source->partial_line;

	while (bytes.len > 0) {
		const char *end = memchr(bytes.data, '\n', bytes.len);
		size_t len = end ? (size_t)(end - bytes.data) : bytes.len;

		if (line->len < LINE_LIMIT)
			buf_append(line, bytes.data, len);
		if (!end)
			return;
		take_line(receiver, source, buf_span(line));
		buf_truncate(line, 0);
		bytes = span_from(bytes, len + 1);
	}
}

static void read_connection(struct gtest_receiver *receiver, struct gtest_source *source)
{
	char chunk[65536];

	for (int i = 0; i < CHUNKS_AT_A_TIME && source->fd >= 0; i++) {
		ssize_t got = read(source->fd, chunk, sizeof(chunk));

		if (got > 0)
			take_bytes(receiver, source, (struct span){chunk, (size_t)got});
		else if (got < 0 && errno == EAGAIN)
			return;
		else if (got == 0 || errno != EINTR)
			close_watched(receiver, &source->fd);
	}
}

void gtest_receiver_drain(struct gtest_receiver *receiver)
{
	int fd;

	while ((fd = accept4(receiver->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
		struct gtest_source *source = add_source(receiver, 0);

		source->fd = fd;
		source->connected = true;
		receiver->sink->watch(receiver->sink, fd, true);
	}
	/* Oldest first, so that one program's end is seen before the next one's start. */
	VEC_EACH (source, &receiver->sources)
		read_connection(receiver, *source);
}

void gtest_receiver_release(struct gtest_receiver *receiver)
{
	VEC_EACH (source, &receiver->sources) {
		close_watched(receiver, &(*source)->fd);
		buf_release(&(*source)->partial_line);
		gtest_stream_release(&(*source)->stream);
		free(*source);
	}
	VEC_RELEASE(&receiver->sources);
	close_watched(receiver, &receiver->listener);
}
