#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static void format_with_reason(struct error *err, const char *reason, const char *format,
			       va_list args)
{
	size_t used;

	vsnprintf(err->message, sizeof(err->message), format, args);
	used = strlen(err->message);
	if (reason &&
	    snprintf(err->message + used, sizeof(err->message) - used, ": %s", reason) < 0)
		err->message[used] = '\0';
}

void error_format(struct error *err, enum error_kind kind, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	err->kind = kind;
	va_start(args, format);
	format_with_reason(err, NULL, format, args);
	va_end(args);
}

void error_format_errno(struct error *err, const char *format, ...)
{
	const char *reason = strerror(errno);
	va_list args;

	if (!err)
		return;
	err->kind = ERR_SYSTEM;
	va_start(args, format);
	format_with_reason(err, reason, format, args);
	va_end(args);
}

void error_format_context(struct error *err, const char *format, ...)
{
	struct error inner;
	va_list args;

	if (!err)
		return;
	inner = *err;
	va_start(args, format);
	format_with_reason(err, inner.message, format, args);
	va_end(args);
}
