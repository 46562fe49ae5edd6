// The part of --transport mpi that is compiled against one MPI. It gives every MPI the same ABI, and
// holds the timed loops, so that no call from Go is measured. Functions return MPI's error codes.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#ifndef SOURCE_SHA256
#error "build this with make, which passes the file's checksum for ginbench to compare"
#endif

#define TRY(call)                             \
  do {                                        \
    int status = (call);                      \
    if (status != MPI_SUCCESS) return status; \
  } while (0)

// These follow kinds in engine.go, coll.Blocking, and the structures in library.go.
enum { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, REDUCE, ALLTOALL, ALLTOALLV, GATHER, SCATTER, SENDRECV, HYPERCUBE, BARRIER };
enum { BARRIER_EACH_CALL = 1, BARRIER_EACH_ITERATION = 3 };

struct span {
  int64_t offset, bytes;
};

struct task {
  int64_t kind, type, op, count, block_bytes, root, in_place, calls, blocking, touch;
  struct span input, output;
};

struct round {
  int64_t iterations, batch, use_counter;
};

struct moe_buffers {
  int64_t message_bytes, row_bytes, tokens;
  int64_t vectors, packed, inbox, returned; // offsets
};

// A task in MPI's terms.
struct call {
  int kind, count, root, in_place;
  size_t block_bytes;
  char *input, *output;
  MPI_Datatype type;
  MPI_Op op;
  const int *vectors; // of alltoallv: send counts, send displacements, receive counts, receive displacements
};

static MPI_Comm comm; // the world, or this rank's group
static int rank, ranks;

enum { DISPATCH, COMBINE };

static struct {
  int bound, tokens;
  int *vectors; // as for alltoallv, in messages or rows, so that no count overflows
  char *packed, *into[2];
  MPI_Datatype unit[2];
} moe;

static int moe_unbind(void) {
  for (int phase = DISPATCH; moe.bound && phase <= COMBINE; phase++) TRY(MPI_Type_free(&moe.unit[phase]));
  moe.bound = 0;
  return MPI_SUCCESS;
}

// The watchdog reads this. It has its cache line to itself, and costs a call one store.
static struct {
  _Alignas(128) uint64_t calls;
} progress;

static inline void advance(void) { __atomic_store_n(&progress.calls, progress.calls + 1, __ATOMIC_RELAXED); }

uint64_t ginbench_mpi_progress(void) { return __atomic_load_n(&progress.calls, __ATOMIC_RELAXED); }

const char *ginbench_mpi_source(void) { return SOURCE_SHA256; }

const char *ginbench_mpi_version(void) {
  static char text[MPI_MAX_LIBRARY_VERSION_STRING + 1];
  int length;
  MPI_Get_library_version(text, &length); // which is allowed before MPI_Init
  return text;
}

const char *ginbench_mpi_explain(int status) {
  static char text[MPI_MAX_ERROR_STRING + 1];
  int length;
  return MPI_Error_string(status, text, &length) == MPI_SUCCESS ? text : "an unknown error";
}

#ifdef OPEN_MPI
// The start of Open MPI 5's opal_process_info_t, which no installed header declares. The symbols are
// weak, since other versions may lack them.
struct pmix_id {
  char nspace[256];
  uint32_t rank;
};
extern struct {
  uint32_t job, rank;
  struct pmix_id pmix_id;
} opal_process_info __attribute__((weak));
extern int PMIx_Initialized(void) __attribute__((weak));
extern int PMIx_Init(struct pmix_id *self, void *infos, size_t count) __attribute__((weak));

// Open MPI 5 learns its rank only from its own PMIx_Init, and skips that call if the process has made
// one, as ginbench has. This makes the call for it, and so also takes the reference that MPI_Finalize
// drops. Finalizing PMIx first instead makes a few launches in a hundred fail to connect their ranks.
static int init_pmix_for_open_mpi(void) {
  static const struct pmix_id unset = {.rank = UINT32_MAX - 3}; // PMIX_RANK_INVALID
  int major = 0;
  sscanf(ginbench_mpi_version(), "Open MPI v%d", &major);
  if (major < 5 || !&opal_process_info || !PMIx_Initialized || !PMIx_Initialized()) return MPI_SUCCESS;
  // A layout other than the expected one is left alone.
  if (memcmp(&opal_process_info.pmix_id, &unset, sizeof unset)) return MPI_SUCCESS;
  return PMIx_Init(&opal_process_info.pmix_id, NULL, 0) ? MPI_ERR_OTHER : MPI_SUCCESS;
}
#endif

// Only this thread calls MPI. Saying so with MPI_THREAD_FUNNELED would turn on locks in some libraries.
int ginbench_mpi_init(int *own_rank, int *size) {
#ifdef OPEN_MPI
  TRY(init_pmix_for_open_mpi());
#endif
  TRY(MPI_Init(NULL, NULL));
  comm = MPI_COMM_WORLD;
  TRY(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  TRY(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  TRY(MPI_Comm_rank(comm, &rank));
  TRY(MPI_Comm_size(comm, &ranks));
  *own_rank = rank, *size = ranks;
  return MPI_SUCCESS;
}

int ginbench_mpi_split(int colour) {
  TRY(MPI_Comm_split(MPI_COMM_WORLD, colour, rank, &comm));
  TRY(MPI_Comm_rank(comm, &rank));
  return MPI_Comm_size(comm, &ranks);
}

int ginbench_mpi_finalize(void) {
  TRY(moe_unbind());
  return MPI_Finalize();
}

// The same clock as sys.Ticks, read in the same way.
static inline int64_t ticks(const struct round *round) {
  if (round->use_counter) {
#if defined(__x86_64__)
    unsigned cpu;
    return __builtin_ia32_rdtscp(&cpu);
#elif defined(__aarch64__)
    int64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count)::"memory");
    return count;
#endif
  }
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static struct call translate(const struct task *task, char *memory, const int *vectors) {
  // In the order of reduce.Type and reduce.Op. The 8-bit and 16-bit floats are only ever moved.
  const MPI_Datatype types[] = {MPI_INT8_T,   MPI_UINT8_T,  MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
                                MPI_UINT64_T, MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE,   MPI_UINT16_T,
                                MPI_UINT8_T,  MPI_UINT8_T};
  const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
  return (struct call){.kind = task->kind, .count = task->count, .root = task->root, .in_place = task->in_place,
                       .block_bytes = task->block_bytes, .input = memory + task->input.offset,
                       .output = memory + task->output.offset, .type = types[task->type], .op = ops[task->op], .vectors = vectors};
}

static int hypercube(const struct call *c) {
  if (!c->in_place) memcpy(c->output + rank * c->block_bytes, c->input, c->block_bytes);
  for (int held = 1; held < ranks; held *= 2) {
    int peer = rank ^ held, ours = rank & -held, theirs = peer & -held;
    TRY(MPI_Sendrecv(c->output + ours * c->block_bytes, held * c->count, c->type, peer, 0,
                     c->output + theirs * c->block_bytes, held * c->count, c->type, peer, 0, comm, MPI_STATUS_IGNORE));
  }
  return MPI_SUCCESS;
}

static int sendrecv(const struct call *c) {
  int next = rank + 1 == ranks ? 0 : rank + 1, previous = (rank ? rank : ranks) - 1;
  if (c->in_place) return MPI_Sendrecv_replace(c->output, c->count, c->type, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
  return MPI_Sendrecv(c->input, c->count, c->type, next, 0, c->output, c->count, c->type, previous, 0, comm, MPI_STATUS_IGNORE);
}

static inline int collective(const struct call *c) {
  const void *source = c->in_place ? MPI_IN_PLACE : c->input;
  const int is_root = rank == c->root, *v = c->vectors;
  advance();
  switch (c->kind) {
  case ALL_REDUCE:
    return MPI_Allreduce(source, c->output, c->count, c->type, c->op, comm);
  case ALL_GATHER:
    return MPI_Allgather(source, c->count, c->type, c->output, c->count, c->type, comm);
  case REDUCE_SCATTER:
    return MPI_Reduce_scatter_block(source, c->output, c->count, c->type, c->op, comm);
  case BROADCAST:
    if (is_root && !c->in_place) memcpy(c->output, c->input, c->block_bytes);
    return MPI_Bcast(c->output, c->count, c->type, c->root, comm);
  case REDUCE:
    return MPI_Reduce(is_root ? source : c->input, is_root ? c->output : NULL, c->count, c->type, c->op, c->root, comm);
  case ALLTOALL:
    return MPI_Alltoall(source, c->count, c->type, c->output, c->count, c->type, comm);
  case ALLTOALLV:
    return MPI_Alltoallv(source, v, v + ranks, c->type, c->output, v + 2 * ranks, v + 3 * ranks, c->type, comm);
  case GATHER:
    return MPI_Gather(is_root ? source : c->input, c->count, c->type, c->output, c->count, c->type, c->root, comm);
  case SCATTER:
    return MPI_Scatter(c->input, c->count, c->type, is_root && c->in_place ? MPI_IN_PLACE : c->output, c->count, c->type, c->root, comm);
  case SENDRECV:
    return sendrecv(c);
  case HYPERCUBE:
    return hypercube(c);
  default:
    return MPI_Barrier(comm);
  }
}

// These visit each cache line, and so the last byte too, since a buffer may start within a line.
static void rewrite(volatile char *memory, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += 64) memory[at] = memory[at];
  if (bytes > 0) memory[bytes - 1] = memory[bytes - 1];
}

static void skim(volatile char *memory, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += 64) (void)memory[at];
  if (bytes > 0) (void)memory[bytes - 1];
}

static inline int iterate(const struct task *task, const struct call *c) {
  for (int64_t call = 0; call < task->calls; call++) {
    if (task->touch) rewrite(c->input, task->input.bytes);
    TRY(collective(c));
    if (task->touch) skim(c->output, task->output.bytes);
    if (task->blocking == BARRIER_EACH_CALL) TRY(MPI_Barrier(comm));
  }
  return MPI_SUCCESS;
}

// A rank whose call has returned may still hold data that a peer waits for, and MPI moves it only
// inside a call. So all stay in MPI until all are done, before they wait in the harness's barrier.
static int drain(void) { return MPI_Barrier(comm); }

int ginbench_mpi_once(const struct task *task, char *memory, const int *vectors) {
  const struct call c = translate(task, memory, vectors);
  TRY(collective(&c));
  return drain();
}

// marks gets one reading at the start and one after each batch.
int ginbench_mpi_time(const struct task *task, char *memory, const int *vectors, const struct round *round, int64_t *marks) {
  const struct call c = translate(task, memory, vectors);
  int64_t untimed = 0;
  TRY(MPI_Barrier(comm)); // the harness's may run over a slower network, and release the ranks further apart
  *marks++ = ticks(round);
  for (int64_t left = round->iterations; left > 0; left -= round->batch) {
    for (int64_t batch = left < round->batch ? left : round->batch; batch > 0; batch--) {
      TRY(iterate(task, &c));
      if (task->blocking == BARRIER_EACH_ITERATION) {
        int64_t began = ticks(round);
        TRY(MPI_Barrier(comm));
        untimed += ticks(round) - began;
      }
    }
    *marks++ = ticks(round) - untimed;
  }
  return drain();
}

// As in ginbench's own ping-pong, rank 0 reads the clock just after each send, where it would wait
// anyway. That takes one exchange after the last sample; another, before the first, waits out the barrier.
int ginbench_mpi_pingpong(const char *source, char *destination, int bytes, const struct round *round, int64_t *marks) {
  for (int64_t turn = 0; turn < round->iterations + 2; turn++) {
    if (rank == 0) {
      TRY(MPI_Send(source, bytes, MPI_BYTE, 1, 0, comm));
      if (turn > 0) *marks++ = ticks(round);
      advance();
    }
    TRY(MPI_Recv(destination, bytes, MPI_BYTE, 1 - rank, 0, comm, MPI_STATUS_IGNORE));
    if (rank == 1) {
      TRY(MPI_Send(source, bytes, MPI_BYTE, 0, 0, comm));
      advance();
    }
  }
  return drain();
}

int ginbench_mpi_drain(void) { return drain(); }

// Go routes, packs and sums for moe, with the code that it has for GIN, and calls here once in each phase.
int ginbench_mpi_moe_bind(const struct moe_buffers *b, char *memory) {
  TRY(moe_unbind());
  for (int phase = DISPATCH; phase <= COMBINE; phase++) {
    TRY(MPI_Type_contiguous(phase == DISPATCH ? b->message_bytes : b->row_bytes, MPI_BYTE, &moe.unit[phase]));
    TRY(MPI_Type_commit(&moe.unit[phase]));
  }
  moe.bound = 1, moe.tokens = b->tokens, moe.vectors = (int *)(memory + b->vectors), moe.packed = memory + b->packed;
  moe.into[DISPATCH] = memory + b->inbox, moe.into[COMBINE] = memory + b->returned;
  return MPI_SUCCESS;
}

// Only dispatch exchanges counts: an origin knows how many rows are due.
int ginbench_mpi_moe_phase(int phase) {
  int *gives = moe.vectors, *from = gives + ranks, *gets = from + ranks, *to = gets + ranks;
  advance();
  if (phase == DISPATCH) TRY(MPI_Alltoall(gives, 1, MPI_INT, gets, 1, MPI_INT, comm));
  for (int peer = 0, next = 0; peer < ranks; peer++) {
    to[peer] = next;
    next += phase == DISPATCH ? moe.tokens : gets[peer];
  }
  return MPI_Alltoallv(moe.packed, gives, from, moe.unit[phase], moe.into[phase], gets, to, moe.unit[phase], comm);
}
