/* Each program of a script pays for every page that it touches. */
#pragma once

/* The linker sorts variables by their sections' names, so this keeps a buffer from among them. */
#define RARELY_USED __attribute__((section(".bss.zz_rarely_used")))
