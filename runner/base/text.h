/* Making untrusted bytes safe to show, and small jobs on words. */
#pragma once

#include "base/strvec.h"

/* The length of the valid UTF-8 character at the start of `bytes`, or 0. */
size_t utf8_decode(struct span bytes, uint32_t *codepoint);
/* At most `limit` bytes from the start, cut between characters. */
struct span utf8_head(struct span text, size_t limit);
/* At most `limit` bytes from the end, cut between characters. */
struct span utf8_tail(struct span text, size_t limit);

/*
 * Appends text that is valid UTF-8, legal in XML and harmless on a terminal: escape sequences go,
 * CRLF and CR become LF, and any other control or stray byte becomes visible, as in \x00.
 */
void text_clean(struct buf *out, struct span bytes);
/* The same on one line, with nothing dropped, so that different names stay different. */
void text_clean_name(struct buf *out, struct span bytes);
/* Appends clean text so that no CI system reads a command in it, such as ::error or ##vso[. */
void text_disarm_for_ci(struct buf *out, struct span clean);

/* Appends one word as a POSIX shell must see it. */
void shell_quote(struct buf *out, const char *word);
void shell_join(struct buf *out, const struct strvec *words);

/* `*` is any run and `?` one byte; all else is literal, as test names are full of brackets. */
bool wildcard_matches(const char *pattern, const char *text);
/* How many letters must change, whatever their case. */
size_t edit_distance(const char *a, const char *b);
/* The one of the NULL-ended `words` that `typed` most likely meant, or NULL. */
const char *nearest_word(const char *typed, const char *const *words);
/* "850 ms", "12.3 s", "4 min 05 s". */
void text_duration(struct buf *out, double seconds);
/* "" for one, "s" otherwise. */
const char *plural(size_t count);
