/*
 * Untrusted text in Markdown. Forges link mentions and references even when they are escaped, so
 * code spans and fences are the only safe places for anything but plain words.
 */
#pragma once

#include "base/buf.h"

void markdown_code(struct buf *out, const char *raw);
/* Plain words stay as they are, and everything else goes into code spans. */
void markdown_sentence(struct buf *out, const char *raw);
/* Appends a fenced block of safe text. No line in it starts with a slash, as GitLab obeys those. */
void markdown_block(struct buf *out, const char *language, struct span safe);
/* A code span that is a link when `url` is not NULL, in which case it must be safe. */
void markdown_link(struct buf *out, const char *raw, const char *url);
