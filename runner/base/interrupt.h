/* SIGINT, SIGTERM and SIGHUP as a flag, so that a run can stop its tests and still report. */
#pragma once

void interrupt_watch(void);
/* The first signal that arrived, or 0. */
int interrupt_signal(void);
/* Readable for good once a signal has arrived; -1 when nothing watches. */
int interrupt_fd(void);
/* In a forked child: back to the default actions, with nothing pending. */
void interrupt_reset(void);
