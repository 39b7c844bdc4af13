/* Members of a JSON object under construction. Unlike a shape's, unknown values are written. */
#pragma once

#include "base/shape.h"

/* A string of safe text. */
void put_json_text(struct buf *out, const char *raw);
/* null for NULL. */
void field_text(struct buf *out, const char *key, const char *raw);
/* One of our own words, which needs no care; null for NULL. */
void field_word(struct buf *out, const char *key, const char *word);
void field_texts(struct buf *out, const char *key, const struct strvec *raw);
void field_int(struct buf *out, const char *key, int64_t value);
/* null unless the value is above 0. */
void field_known(struct buf *out, const char *key, int64_t value);
void field_number(struct buf *out, const char *key, double value);
void field_bool(struct buf *out, const char *key, bool value);
/* The key and `text` as it is, such as "[" or "null". */
void field_raw(struct buf *out, const char *key, const char *text);
/* Starts an object in an array, after a comma if need be. */
void item_open(struct buf *out);
