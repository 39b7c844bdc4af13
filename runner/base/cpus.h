#pragma once

/* The processors that we may use: the affinity mask, within any cgroup quota. */
int usable_cpus(void);
