/* Errors travel up as values: a function returns 0, or -1 with `err` filled in. */
#pragma once

#include "base/alloc.h"

/* The values are the exit statuses that the command line gives for them. */
enum error_kind {
	ERR_USAGE = 2,  /* the user's flags, configuration or input */
	ERR_SYSTEM = 3, /* the machine, the network or a stored file */
};

struct error {
	enum error_kind kind;
	char message[2048];
};

void error_format(struct error *err, enum error_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);
void error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_context(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_result(void)
{
	return -1;
}

/* Each gives -1, in a way that static analysis can see. `err` may be NULL. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
/* An ERR_SYSTEM error that ends in ": " and the text of errno. */
#define error_errno(...) (error_format_errno(__VA_ARGS__), error_result())
/* Puts "context: " before the message. */
#define error_context(...) (error_format_context(__VA_ARGS__), error_result())
