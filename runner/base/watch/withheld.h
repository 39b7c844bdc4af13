/*
 * Files that the watched processes are to find absent, though they are there (`withholds` in the
 * rules). Others may still be using them, so one stays in place until it is written or removed. It
 * can be read, and a listing shows it; the record then says that it was seen.
 */
#pragma once

#include "base/watch/sight.h"

bool place_is_withheld(const struct sight *sight, const struct place *place);
/* Records the question, and gives the error that answers it. */
int withheld_deny(const struct sight *sight, const struct place *place);
/* Whether that answer was given under this keeper. */
bool withheld_was_denied(const struct sight *sight, const struct place *place);
/* The watched processes have made it for themselves. False if another of them was first. */
bool withheld_hand_over(const struct sight *sight, const struct place *place);
/* From now on what is in the folder is there, as its listing says. */
void withheld_show_entries(const struct sight *sight, const struct place *folder);
