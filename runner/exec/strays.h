/* The processes that are left to us when something kills their keeper. */
#pragma once

/* From now on orphans come to us. Children that we already have are not ours to end. */
void strays_adopt(void);
void strays_kill(void);
