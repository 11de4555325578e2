/* The C interface of a generated library. Each library exports one function, NAME_library(),
 * which returns its tw_library. Every call is thread-safe. Listing, selection and support queries
 * need no GPU and allow null buffers. */
#ifndef TILEWRIGHT_TILEWRIGHT_H
#define TILEWRIGHT_TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#include "tilewright/problems.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TW_ABI_VERSION 1
#define TW_MAX_KERNEL_ARGUMENTS 32

typedef enum tw_status {
  TW_OK = 0,
  TW_UNSUPPORTED = 1, /* a well-formed problem that the instance or the library refuses */
  TW_INVALID = 2,     /* an ill-formed problem or call */
  TW_FAILED = 3       /* the driver, a pack or the emulator reported an error */
} tw_status;

typedef enum tw_backend { TW_HIP = 0, TW_CUDA = 1, TW_EMULATOR = 2 } tw_backend;

/* A target's instances have the numbers [first_instance, first_instance + instance_count), fast
 * and specialised ones first, fallbacks last. */
typedef struct tw_target_info {
  const char* name;
  tw_backend backend;
  int32_t first_instance;
  int32_t instance_count;
} tw_target_info;

typedef struct tw_instance_info {
  const char* id;
  const char* family;
  tw_op op; /* plus TW_WITH_EPILOGUE, if it applies an epilogue of the spec */
  int32_t target;
  tw_dtype dtype;
  tw_dtype out_dtype;
  int32_t uses_atomics;
  /* GEMM: bits 0 to 2 are set for a column-major A, B, C. Reduce: the tw_reduction. Convolution:
   * bit 0 is set for channels first, and bit 1 for three spatial axes. TW_OWN: the
   * op's place among the library's own ops, by name. */
  int32_t variant;
} tw_instance_info;

/* What one instance makes of a problem. */
typedef struct tw_verdict {
  const char* rule; /* the requirement that fails, or null */
  const char* why;
  double nanoseconds; /* the cost model's estimate; infinite after a refusal */
} tw_verdict;

/* How an instance would run a problem that it accepts. */
typedef struct tw_plan {
  int64_t splits;
  size_t workspace_bytes;
  size_t partial_bytes; /* the part of the workspace that holds partial sums */
} tw_plan;

typedef struct tw_call {
  int32_t instance;
  const tw_problem* problem;
  void* workspace;
  size_t workspace_bytes;
} tw_call;

typedef enum tw_timer {
  TW_NO_TIMER = 0,
  TW_GPU_TIMER = 1, /* device events; on NVIDIA, around the replay of a graph */
  TW_CPU_TIMER = 2  /* the host's clock, until the stream is idle */
} tw_timer;

typedef struct tw_timing {
  tw_timer timer;
  int32_t warmup;  /* passes that are not timed */
  int32_t repeats; /* at least 1 */
  /* Passes take turns among copies of the inputs, so that each finds a cold cache. The copies fill
   * this many bytes, or twice the device's last cache if that is more. 0 for none. No call may read
   * what another one writes. */
  size_t rotation_bytes;
} tw_timing;

typedef struct tw_header {
  const char* name;
  const char* text;
} tw_header;

/* All that a run-time compiler needs for one kernel. It stays valid while the library is loaded. */
typedef struct tw_source {
  const char* text;
  const char* architecture;
  tw_backend backend;
  int32_t header_count;
  const tw_header* headers;
  const char* options; /* each ends in a newline */
} tw_source;

/* One launch of a call, valid until the visitor returns. With a null id, it stands for zeroing
 * `bytes` of device memory at `data`. */
typedef struct tw_step {
  const char* id;
  uint32_t blocks;
  int32_t threads;
  int32_t dynamic_lds_bytes;
  const void* data; /* the kernel's one argument */
  size_t bytes;
} tw_step;

typedef void (*tw_step_visitor)(const tw_step* step, void* context);

/* What makes a kernel an instance or a helper. Only the generator can work this out. */
typedef struct tw_table_row {
  const char* family;
  const void* host_code; /* the family's checks and schedule; null if the library has them */
  const double* constants;
  const int32_t* helpers; /* a kernel's number, or -1, for each role */
  int32_t constant_count, helper_count;
  int32_t dtype, out_dtype, variant, uses_atomics;
} tw_table_row;

typedef struct tw_code {
  const char* name; /* of an extern "C" kernel in the image */
  const void* image;
  size_t image_bytes;
  int32_t target;
  int32_t threads;
  int32_t dynamic_lds_bytes;
  const tw_table_row* row; /* null for a kernel of your own */
} tw_code;

/* Nonzero means stop. */
typedef int (*tw_interrupt)(void);

typedef struct tw_library {
  uint32_t abi_version;
  uint32_t table_bytes; /* 0 in release 0.1.0, whose table ends with `shape` */
  const char* name;
  const char* build_id;
  int32_t target_count;
  int32_t instance_count;

  /* Why this thread's last call did not return TW_OK. */
  const char* (*last_error)(void);

  tw_status (*target_info)(int32_t target, tw_target_info* info);
  tw_status (*instance_info)(int32_t instance, tw_instance_info* info);
  tw_status (*find)(int32_t target, const char* id, int32_t* instance);
  /* The target that runs on this thread's current device. */
  tw_status (*device_target)(tw_backend backend, int32_t* target);

  /* TW_OK and the workspace size (the pointer may be null), or why not. */
  tw_status (*supports)(int32_t instance, const tw_problem* problem, size_t* workspace_bytes);
  /* Up to `capacity` instances that accept the problem, best first. None is TW_UNSUPPORTED. */
  tw_status (*select)(int32_t target, const tw_problem* problem, int32_t* instances,
                      int32_t capacity, int32_t* count);

  /* Loads the instance's code on the current device. The first run does so if need be. */
  tw_status (*prepare)(int32_t instance);
  /* The workspace is aligned to 16 bytes and may hold anything. */
  tw_status (*run)(int32_t instance, const tw_problem* problem, void* workspace,
                   size_t workspace_bytes, void* stream);

  /* Memory on a target's current device, for programs that link no GPU runtime. `copy` goes in
   * either direction and waits for the device. */
  tw_status (*allocate)(int32_t target, size_t bytes, void** memory);
  tw_status (*release)(int32_t target, void* memory);
  tw_status (*copy)(int32_t target, void* to, const void* from, size_t bytes);

  /* Runs the calls in order, warmup + repeats times, and gives the mean time of one pass. With a
   * null timing it runs them once and does not wait. */
  tw_status (*launch)(const tw_call* calls, int32_t count, const tw_timing* timing, void* stream,
                      double* microseconds);

  /* Selects by this tuning file from now on, in place of NAME.tuning.tsv beside the library. A
   * null path means none. Workspace sizes may change. */
  tw_status (*use_tuning)(const char* path);
  /* The first columns of the problem's line in a tuning file, valid until this thread asks again.
   */
  tw_status (*tuning_key)(int32_t target, const tw_problem* problem, const char** key);

  /* The source of an instance or a helper. This needs neither a GPU nor the target's pack. */
  tw_status (*source)(int32_t target, const char* id, tw_source* source);
  /* Reports, in order, what `run` would put on the stream, and launches nothing. */
  tw_status (*steps)(const tw_call* call, tw_step_visitor visitor, void* context);
  /* Copies a code object, for as long as the library is loaded, and gives its kernel a number that
   * `prepare` takes. Adding the same code again gives the same number. */
  tw_status (*add_kernel)(const tw_code* code, int32_t* kernel);
  /* `arguments` holds the address of each argument of an added kernel. */
  tw_status (*launch_kernel)(int32_t kernel, uint32_t blocks, void* const* arguments, int32_t count,
                             void* stream);

  /* Fills in a verdict for each instance of the target, in their order. */
  tw_status (*assess)(int32_t target, const tw_problem* problem, tw_verdict* verdicts);
  /* The problem as a tuning file names it, valid until this thread asks again. */
  tw_status (*describe)(const tw_problem* problem, const char** text);

  /* For a TW_OWN problem: the shape that its sizes and scalars give the tensor of this name.
   * `lengths` has room for TW_MAX_RANK. */
  tw_status (*shape)(const tw_problem* problem, const char* tensor, int64_t* lengths,
                     int32_t* rank);

  /* As `supports`, in more detail. */
  tw_status (*plan)(int32_t instance, const tw_problem* problem, tw_plan* plan);
  /* Memory from the stream's pool, for the work that is put on the stream between the two calls.
   * Neither waits, and a graph can capture both. */
  tw_status (*allocate_async)(int32_t target, size_t bytes, void* stream, void** memory);
  tw_status (*release_async)(int32_t target, void* memory, void* stream);

  /* An emulated launch on the process's main thread calls this function about every 50 ms, and ends
   * with TW_FAILED if it says so. Null for none. */
  void (*set_interrupt)(tw_interrupt should_stop);
} tw_library;

/* Whether a library's table has this function. That of an older release may end before it. */
#define TW_HAS(library, function) ((library)->table_bytes > offsetof(tw_library, function))

#ifdef __cplusplus
}
#endif

#endif
