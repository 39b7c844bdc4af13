/*
 * Collects the streams of the GoogleTest programs that one command starts. The fence relays them
 * through the channel; a program without the fence, such as a static one, connects over loopback.
 */
#pragma once

#include "frameworks/gtest/stream.h"

struct gtest_source {
	int pid; /* of a relayed stream */
	int fd;  /* of an open connection, or -1 */
	bool connected;
	bool ignored;
	struct buf partial_line;
	struct gtest_stream stream;
};

struct gtest_receiver {
	struct gtest_observer observer;
	struct sink *sink; /* NULL when nothing will be read */
	int expected;      /* tests */
	bool launched;
	bool all_at_once; /* otherwise, a program that starts while another runs is part of a test
			   */
	int listener;
	bool failed_at_exit;
	VEC(struct gtest_source *) sources;
};

/* Starts listening, and points the command's GoogleTest programs and their fence at it. */
int gtest_receiver_open(struct gtest_receiver *receiver, struct command *command,
			const char *agents, struct error *err);
void gtest_receiver_message(struct gtest_receiver *receiver, const struct message *message);
/* Reads what has come over loopback. */
void gtest_receiver_drain(struct gtest_receiver *receiver);
void gtest_receiver_release(struct gtest_receiver *receiver);
