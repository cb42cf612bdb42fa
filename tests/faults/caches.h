/* Bringing the library back to a cold start, so that no cache hides a request for memory, or a leak. */
#pragma once

/* Runs the work, and then empties the caches: all in a sanitized build, and in a plain one those that a host can. */
void run_and_forget(void *(*work)(void *context), void *context);

/* The bytes that are allocated or mapped. In a plain build, where caches remain, only those of arrays. */
long bytes_in_use(void);
