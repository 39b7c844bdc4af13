/* The writers of the four files. Errors stay in the stream, for the caller to find. */
#pragma once

#include "report/digest.h"

void json_write(const struct digest *digest, FILE *stream);
void junit_write(const struct digest *digest, FILE *stream);
void html_write(const struct digest *digest, FILE *stream);
void markdown_write(const struct digest *digest, size_t limit, struct buf *out);
