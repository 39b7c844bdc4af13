#pragma once

#include "frameworks/xml_suite/xml_suite.h"

/* Sorts the command's words into the suite's `argv`, `selection` and result files. */
int catch2_read_flags(struct xml_suite *suite, struct listing *listing, struct error *err);
