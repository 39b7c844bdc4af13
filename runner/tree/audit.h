/*
 * Reads the record of a tree's processes as it grows, and tells what each unit of them used. A unit
 * answers for what it started, for the server that it was forked from, and for whichever made the
 * files and ran the servers that it used; not for its other siblings.
 */
#pragma once

#include "base/error.h"
#include "tree/facts.h"

struct audit;

/* Makes the record. What `around` points at must outlive the audit. */
int audit_new(struct audit **out, const struct surroundings *around, const char *record,
	      struct error *err);
void audit_free(struct audit *audit);

/* Adds what the unit has used so far, and sets `watched`. */
void audit_unit(struct audit *audit, const char *unit, struct inputs *inputs);
/* The facts about a file as it is now, whoever used it. */
unsigned audit_facts(struct audit *audit, const char *path);
/* Counts the input against all that the unit has done, or will do. */
void audit_object(struct audit *audit, const char *unit, const char *name, unsigned facts);
/* Whether anything counted against any unit, so that what they wrote is suspect. */
bool audit_found_any(struct audit *audit);
/* For a keeper's copy of the audit: whether to find that file there would count against a run. */
bool audit_would_mind(struct audit *audit, const char *path, const struct file_state *file);
/* Appends notes (notes.h) on what is left of the files that the tree's tests make elsewhere. */
void audit_note_leftovers(const struct audit *audit, bool clean, struct strvec *notes);
/* Whether any unit had written in that set of paths when the record was last read. */
bool audit_wrote_in(const struct audit *audit, const struct strvec *paths);
/* Appends the path of each file that any unit had used when the record was last read. */
void audit_list_files(const struct audit *audit, struct strvec *paths);
/* Appends "SIZE PATH" for each file of the machine that was used, and for its package's record. */
void audit_list_foundations(const struct audit *audit, struct strvec *files);
