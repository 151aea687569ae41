/* The ndtune client library: tuned OpenCL launches, looked up or enqueued. See docs/client.md.
 *
 * Every function but ndtune_close may be called from any thread at any time. None throws, prints
 * or raises a signal. Zero-initialise each struct that you pass: 0 always means the default, and
 * later versions will give meaning to the reserved fields. */
#ifndef NDTUNE_H
#define NDTUNE_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C */
#include <CL/cl.h>
#include <stddef.h>
#include <stdint.h>

#define NDTUNE_API __attribute__((visibility("default")))
#define NDTUNE_MAX_SIZES 8
#define NDTUNE_MAX_STAGES 8
#define NDTUNE_MAX_AMOUNTS 32

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ndtune_client ndtune_client;
typedef struct ndtune_source ndtune_source;

/* After any but NDTUNE_OK, ndtune_last_error says why. */
typedef enum ndtune_status {
  NDTUNE_OK = 0,
  NDTUNE_INVALID = 1,     /* an argument, manifest or size is wrong */
  NDTUNE_UNAVAILABLE = 2, /* no launch is known, and the query has none of its own */
  NDTUNE_OPENCL = 3,      /* the driver failed */
  NDTUNE_FAILED = 4       /* anything else, such as a lack of memory */
} ndtune_status;

typedef enum ndtune_origin {
  NDTUNE_FROM_DAEMON = 0,
  NDTUNE_FROM_CACHE = 1,   /* what the daemon said to an earlier run */
  NDTUNE_FROM_FILE = 2,    /* ndtune_options.results_file */
  NDTUNE_FROM_FALLBACK = 3 /* the query's own launch, or the manifest's default; see `reason` */
} ndtune_origin;

typedef enum ndtune_match {
  NDTUNE_MATCH_EXACT = 0,
  NDTUNE_MATCH_NEAREST = 1,
  NDTUNE_MATCH_DEFAULT = 2,
  NDTUNE_MATCH_OWN = 3 /* the query's own launch */
} ndtune_match;

typedef struct ndtune_options {
  const char* url;          /* default: $NDTUNE_URL, the daemon of `state`, or 127.0.0.1:7878 */
  const char* token;        /* default: $NDTUNE_TOKEN, or that of the daemon of `state` */
  const char* state;        /* default: $NDTUNE_STATE or $XDG_STATE_HOME/ndtune */
  const char* cache;        /* default: $XDG_CACHE_HOME/ndtune; "" for none */
  const char* results_file; /* from `ndtune export`; without `url` or `state`, no daemon is asked */
  uint32_t deadline_ms;     /* for a kernel's first lookup; default 50 */
  uint32_t refresh_ms;      /* how often to ask for retunes; default 5000 */
  uint64_t reserved[4];
} ndtune_options;

typedef struct ndtune_query {
  cl_device_id device;            /* ndtune_enqueue takes the queue's instead */
  const char* kernel;             /* its registered name */
  int64_t size[NDTUNE_MAX_SIZES]; /* in the manifest's order of variables */
  /* If the app brings the source, settings tuned for any other source are not used. */
  const ndtune_source* source;
  /* The app's own launch, which only a measured one replaces. Unused dimensions are 0, as is all of
   * `local` to let the driver choose. */
  size_t global[3];
  size_t local[3];
  const char* entry; /* of that launch; default: `kernel` */
  uint64_t reserved[2];
} ndtune_query;

typedef struct ndtune_stage {
  const char* entry;
  cl_uint dimensions;
  size_t global[3];
  size_t local[3]; /* all 0 to let the driver choose; see ndtune_local */
} ndtune_stage;

/* An argument that follows the settings: a buffer's or __local buffer's elements, or a scalar. */
typedef struct ndtune_amount {
  const char* name;
  int64_t value;
} ndtune_amount;

/* The parts of a launch hold only together: build with `options`, and use `amounts`. Strings last
 * as long as the process, and equal strings have equal addresses. */
typedef struct ndtune_launch {
  ndtune_origin origin;
  ndtune_match match;
  int verified;       /* the output was checked at this very size */
  int stale;          /* it was tuned under another driver */
  int refused;        /* ndtune_enqueue fell back because the served launch could not run */
  const char* reason; /* why the daemon's answer is not used, or "" */
  const char* options;
  uint32_t stage_count;
  uint32_t amount_count;
  uint64_t rewritten; /* ndtune_enqueue ran a rewritten source, to which the rest refers */
  uint64_t reserved[1];
  ndtune_stage stages[NDTUNE_MAX_STAGES];
  ndtune_amount amounts[NDTUNE_MAX_AMOUNTS];
} ndtune_launch;

/* As for clSetKernelArg. With a null `value` the library supplies the argument: a __local buffer,
 * a scalar's value in the manifest, or a scratch buffer. */
typedef struct ndtune_arg {
  size_t size;
  const void* value;
} ndtune_arg;

/* `options` may be null. A daemon that is down is no failure. This gives null only for a results
 * file that cannot be read, or when memory or threads run out. */
NDTUNE_API ndtune_client* ndtune_open(const ndtune_options* options);

/* Ends the client's thread and releases everything. No other call may be using the client. */
NDTUNE_API void ndtune_close(ndtune_client* client);

/* Declares the app's own source, and the options that it builds with, for use in queries. The
 * result lasts until ndtune_close. It is never null: after a failure it matches no kernel. */
NDTUNE_API const ndtune_source* ndtune_own_source(ndtune_client* client, const char* text,
                                                  const char* options);

/* The launch for a query. A kernel's first lookup waits for the daemon until the deadline; no later
 * one waits at all. */
NDTUNE_API ndtune_status ndtune_lookup(ndtune_client* client, const ndtune_query* query,
                                       ndtune_launch* launch);

/* For a program that builds once: opens a client with the default options, looks up for the app's
 * own `source` and `options`, and closes it. Any failure gives the query's own launch, or no stages
 * if it has none. */
NDTUNE_API ndtune_launch ndtune_lookup_once(const ndtune_query* query, const char* source,
                                            const char* options);

/* Looks up, builds if need be, sets `args`, which follow the manifest's order, and enqueues every
 * stage. `event` is the last stage's. `event` and `launch` may be null. */
NDTUNE_API ndtune_status ndtune_enqueue(ndtune_client* client, cl_command_queue queue,
                                        const ndtune_query* query, const ndtune_arg* args,
                                        size_t arg_count, cl_uint wait_count,
                                        const cl_event* wait_list, cl_event* event,
                                        ndtune_launch* launch);

/* Registers a manifest, given as JSON, with the daemon, which needs the token. Files that it names
 * are read from `folder`, which may be null if all content is inline. Even if the daemon cannot be
 * reached, this client then knows the kernel's default launch, and takes no other version's. */
NDTUNE_API ndtune_status ndtune_register(ndtune_client* client, const char* manifest,
                                         const char* folder);

/* The cause of this thread's last failure. */
NDTUNE_API const char* ndtune_last_error(void);

/* What clEnqueueNDRangeKernel takes as a stage's local size. */
static inline const size_t* ndtune_local(const ndtune_stage* stage) {
  return stage->local[0] != 0 ? stage->local : NULL;
}

/* The amount of that name, or -1. */
NDTUNE_API int64_t ndtune_amount_of(const ndtune_launch* launch, const char* name);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
