/*
 * A self-contained web page: web/common.css and web/NAME.css, the data, then web/common.js and
 * web/NAME.js with any web/NAME-*.js before it, as one script. That script builds the whole body,
 * from what pageData() gives it. The page may load nothing and run no other script.
 */
#pragma once

#include "base/buf.h"

#include <stdio.h>

void page_begin(FILE *stream, const char *name, const char *title);
/* Writes the next piece of the page's JSON data, whatever its strings hold. */
void page_data(FILE *stream, struct span json);
void page_end(FILE *stream, const char *name);
