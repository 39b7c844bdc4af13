#include "report/console.h"

#include "base/secrets.h"
#include "base/text.h"
#include "report/safe_text.h"

#include <stdarg.h>
#include <unistd.h>

struct console console_on(FILE *stream)
{
	bool terminal = isatty(fileno(stream)) && !string_equals(env_lookup("TERM"), "dumb");

	return (struct console){stream, terminal, terminal && !env_lookup("NO_COLOR")};
}

void console_print(const struct console *console, enum colour colour, const char *tag, int width,
		   const char *text)
{
	struct buf clean = {0}, out = {0};
	struct span rest, line = span_of("");
	int padding = MAX(width - (int)strlen(tag), 0);

	if (console->coloured && colour != COLOUR_NONE)
		buf_printf(&out, "\033[%dm%s\033[0m", colour, tag);
	else
		buf_puts(&out, tag);
	safe_text(&clean, span_of(text), SIZE_MAX);
	rest = buf_span(&clean);
	span_split(&rest, '\n', &line);
	do {
		buf_printf(&out, "%*s", line.len ? padding : 0, "");
		text_disarm_for_ci(&out, line);
		buf_putc(&out, '\n');
		padding = width;
	} while (span_split(&rest, '\n', &line));
	stream_finish(console->stream, &out);
	buf_release(&clean);
}

void console_warn(const char *format, ...)
{
	struct buf raw = {0}, clean = {0};
	char text[8192];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	buf_printf(&raw, "culprit: %s", text);
	text_clean(&clean, buf_span(&raw));
	secrets_redact(&clean);
	buf_truncate(&raw, 0);
	text_disarm_for_ci(&raw, buf_span(&clean));
	fflush(stdout);
	fprintf(stderr, "%s\n", buf_string(&raw));
	buf_release(&raw);
	buf_release(&clean);
}
