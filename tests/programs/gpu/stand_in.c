/* A libcuda.so.1 for machines without a GPU. Its device memory faults when the host touches it, and
 * a stream made with a priority does its work only when somebody waits for it.
 *
 * STAND_IN may hold the words no-ipc, no-pinned, no-memory-operations and gpu-each. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OK, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, ALREADY_MAPPED = 208, NOT_READY = 600, NOT_SUPPORTED = 801 };

static int option(const char *word) { return getenv("STAND_IN") && strstr(getenv("STAND_IN"), word); }

/* Tests look for these lines, to know which way the data went. */
#define REPORT(line)                          \
    do {                                      \
        static int said;                      \
        if (!said++) puts("stand-in: " line); \
    } while (0)

/* Contexts */

static int started;
static uint64_t context_id = 1;
static __thread int contexts_pushed;

int cuInit(unsigned flags) { return started = 1, OK; }
int cuDeviceGetCount(int *count) { return *count = 1, OK; }
int cuCtxGetDevice(int *device) { return *device = 0, OK; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &context_id, OK; }
int cuDevicePrimaryCtxRelease_v2(int device) { return OK; }
int cuDevicePrimaryCtxReset_v2(int device) { return context_id++, OK; }
int cuStreamGetCtx(void *stream, void **context) { return *context = &context_id, OK; }
int cuCtxGetId(uint64_t *context, uint64_t *id) { return *id = *context, OK; }
int cuCtxSetCurrent(void *context) { return OK; }
int cuCtxSynchronize(void) { return OK; }
int cuCtxPushCurrent_v2(void *context) { return contexts_pushed++, OK; }
int cuCtxPopCurrent_v2(void **context) { return contexts_pushed-- > 0 ? OK : INVALID_VALUE; }
int cuDeviceGetAttribute(int *value, int name, int device) { return *value = !option("no-memory-operations"), OK; }
int cuDeviceGetUuid_v2(uint64_t uuid[2], int device) { return uuid[0] = uuid[1] = option("gpu-each") ? getpid() : 1, OK; }
int cuGetErrorString(int code, const char **text) { return *text = code == OUT_OF_MEMORY ? "out of memory" : "invalid argument", OK; }

/* Memory: each allocation is a file, mapped once without access and once with. */

struct handle {
    uint64_t pid, file, size, address, unused[4];
};

static struct allocation {
    char *address, *contents;
    size_t size, id;
    int file, exportable;
    struct handle imported;
} allocations[512];
static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;
#define EACH(one) for (struct allocation *one = allocations; one < allocations + 512; one++)

static struct allocation *find(const char *address) {
    EACH(one) if (one->address <= address && address < one->address + one->size) return one;
    return NULL;
}

static struct allocation *map(int file, size_t size, int exportable) {
    static size_t ids;
    pthread_mutex_lock(&memory_lock);
    struct allocation *one = allocations;
    while (one->size) one++;
    char *address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* The hint keeps these out of the way, so that allocations may adjoin as real ones do. */
    char *contents = mmap(address - (1L << 36), size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *one = (struct allocation){address, contents, 0, ++ids, file, exportable};
    __atomic_store_n(&one->size, size, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&memory_lock);
    return one;
}

static int allocate(char **address, size_t size, int exportable) {
    int file = memfd_create("device", MFD_CLOEXEC);
    return ftruncate(file, size) ? OUT_OF_MEMORY : (*address = map(file, size, exportable)->address, OK);
}

/* Where the host reaches `len` bytes; null if they run past the end of an allocation. */
static char *reach(char *address, size_t len) {
    struct allocation *one = find(address);
    if (!one) return address;
    return address + len <= one->address + one->size ? one->contents + (address - one->address) : NULL;
}

int cuMemFree_v2(char *address) {
    struct allocation old = *find(address);
    find(address)->size = 0;
    return munmap(old.contents, old.size) | munmap(old.address, old.size) | close(old.file);
}

int cuMemAlloc_v2(char **address, size_t size) { return allocate(address, size, 1); }
int cuMemAllocAsync(char **address, size_t size, void *stream) { return allocate(address, size, 0); }
int cuMemAllocManaged(char **address, size_t size, unsigned flags) { return allocate(address, size, 0); }
int cuMemAddressReserve(char **address, size_t size) { return allocate(address, size, 0); }
int cuMemCreate(void) { return OK; }
int cuMemMap(void) { return OK; }
int cuMemSetAccess(void) { return OK; }
int cuMemHostAlloc(void **address, size_t size, unsigned flags) { return option("no-pinned") ? OUT_OF_MEMORY : posix_memalign(address, 4096, size); }
int cuMemFreeHost(void *address) { return free(address), OK; }
int cuPointerSetAttribute(const void *value, int name, char *address) { return OK; }

int cuMemGetInfo_v2(size_t *left, size_t *total) {
    *left = *total = 1UL << 40;
    EACH(one) *left -= one->size;
    return OK;
}

int cuPointerGetAttributes(unsigned count, const int *names, void **values, char *address) {
    if (!started) return NOT_INITIALIZED;
    struct allocation *one = find(address);
    for (unsigned index = 0; one && index < count; index++) switch (names[index]) {
        case 1: *(void **)values[index] = one->exportable ? &context_id : NULL; break;
        case 2: *(int *)values[index] = 2; break;
        case 7: *(size_t *)values[index] = one->id; break;
        case 10: *(int *)values[index] = one->exportable; break;
        case 11: *(char **)values[index] = one->address; break;
        case 12: *(size_t *)values[index] = one->size; break;
        }
    return OK;
}

int cuIpcGetMemHandle(struct handle *handle, char *address) {
    struct allocation *one = find(address);
    *handle = (struct handle){getpid(), one->file, one->size, (uintptr_t)one->address};
    return one->exportable ? OK : INVALID_VALUE;
}

int cuIpcOpenMemHandle_v2(char **address, struct handle handle, unsigned flags) {
    if (option("no-ipc") || handle.pid == (uint64_t)getpid()) return NOT_SUPPORTED;
    EACH(one) if (one->size && one->imported.pid == handle.pid && one->imported.address == handle.address) return ALREADY_MAPPED;
    char path[64];
    sprintf(path, "/proc/%d/fd/%d", (int)handle.pid, (int)handle.file);
    struct allocation *one = map(open(path, O_RDWR | O_CLOEXEC), handle.size, 0);
    one->imported = handle;
    REPORT("imported memory");
    return *address = one->address, OK;
}

int cuIpcCloseMemHandle(char *address) { return cuMemFree_v2(address); }

/* Streams */

struct work {
    void (*run)(struct work *);
    char *from, *to;
    size_t from_pitch, to_pitch, width, height, value, *arguments;
    void (*function)(void *);
    struct work *next;
};

struct stream {
    struct work *first, **end;
    size_t queued, done;
    int has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

struct event {
    struct stream *stream;
    size_t position;
};

static int enqueue(struct stream *stream, struct work work) {
    assert(stream->has_thread || contexts_pushed > 0);
    pthread_mutex_lock(&stream->lock);
    *stream->end = memcpy(malloc(sizeof work), &work, sizeof work);
    stream->end = &(*stream->end)->next;
    stream->queued++;
    pthread_cond_broadcast(&stream->changed);
    return pthread_mutex_unlock(&stream->lock);
}

static int advance(struct stream *stream, size_t position, int works) {
    pthread_mutex_lock(&stream->lock);
    while (stream->done < position) {
        struct work *work = stream->first;
        if (!works || !work) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        if (!(stream->first = work->next)) stream->end = &stream->first;
        pthread_mutex_unlock(&stream->lock);
        work->run(work);
        free(work->arguments), free(work);
        pthread_mutex_lock(&stream->lock);
        stream->done++;
        pthread_cond_broadcast(&stream->changed);
    }
    return pthread_mutex_unlock(&stream->lock);
}

/* Each question lets the stream do one more piece of work. */
static int query(struct stream *stream, size_t position) {
    size_t done = stream->done;
    return done >= position ? OK : (advance(stream, done + 1, 1), NOT_READY);
}

static void *serve(void *stream) { return advance(stream, SIZE_MAX, 1), NULL; }

int cuStreamCreateWithPriority(struct stream **stream, unsigned flags, int priority) {
    *stream = calloc(1, sizeof **stream);
    return (*stream)->end = &(*stream)->first, OK;
}

int cuStreamCreate(struct stream **stream, unsigned flags) {
    pthread_t thread;
    cuStreamCreateWithPriority(stream, flags, 0);
    (*stream)->has_thread = 1;
    return pthread_create(&thread, NULL, serve, *stream);
}

int cuStreamSynchronize(struct stream *stream) { return advance(stream, stream->queued, !stream->has_thread); }
int cuStreamQuery(struct stream *stream) { return query(stream, stream->queued); }
int cuEventQuery(struct event *event) { return query(event->stream, event->position); }
int cuStreamIsCapturing(struct stream *stream, int *status) { return *status = 0, OK; }
int cuEventCreate(struct event **event, unsigned flags) { return *event = calloc(1, sizeof **event), OK; }
int cuEventDestroy_v2(struct event *event) { return free(event), OK; }
int cuEventRecord(struct event *event, struct stream *stream) { return *event = (struct event){stream, stream->queued}, OK; }
int cuEventSynchronize(struct event *event) { return event->stream ? advance(event->stream, event->position, !event->stream->has_thread) : OK; }

static void call_back(struct work *work) { work->function(work->to); }
static void write_value(struct work *work) { __atomic_store_n((uint64_t *)work->to, work->value, __ATOMIC_RELEASE); }
static void wait_for_value(struct work *work) {
    while (__atomic_load_n((uint64_t *)work->to, __ATOMIC_ACQUIRE) < work->value) sched_yield();
}

int cuLaunchHostFunc(struct stream *stream, void (*function)(void *), void *argument) {
    return enqueue(stream, (struct work){call_back, .to = argument, .function = function});
}

int cuStreamWriteValue64_v2(struct stream *stream, char *address, uint64_t value, unsigned flags) {
    return option("no-memory-operations") ? NOT_SUPPORTED : enqueue(stream, (struct work){write_value, .to = address, .value = value});
}

int cuStreamWaitValue64_v2(struct stream *stream, char *address, uint64_t value, unsigned flags) {
    return flags ? NOT_SUPPORTED : enqueue(stream, (struct work){wait_for_value, .to = address, .value = value});
}

/* Copies */

static void copy_rows(struct work *work) {
    for (size_t row = 0; row < work->height; row++)
        memcpy(work->to + row * work->to_pitch, work->from + row * work->from_pitch, work->width);
}

struct plane {
    size_t origin[2], memory_type, host;
    char *address;
    size_t array, pitch;
};

struct copy {
    struct plane from, to;
    size_t width, height;
};

int cuMemcpy2DAsync_v2(const struct copy *copy, struct stream *stream) {
    char *from = reach(copy->from.address, (copy->height - 1) * copy->from.pitch + copy->width);
    char *to = reach(copy->to.address, (copy->height - 1) * copy->to.pitch + copy->width);
    if (!from || !to || copy->from.pitch < copy->width || copy->to.pitch < copy->width) return INVALID_VALUE;
    return enqueue(stream, (struct work){copy_rows, from, to, copy->from.pitch, copy->to.pitch, copy->width, copy->height});
}

int cuMemcpyAsync(char *to, char *from, size_t len, struct stream *stream) {
    return cuMemcpy2DAsync_v2(&(struct copy){{.address = from, .pitch = len}, {.address = to, .pitch = len}, len, 1}, stream);
}

int cuMemcpy(char *to, char *from, size_t len) { return memcpy(reach(to, len), reach(from, len), len), OK; }

/* Kernels are known by name: the one that copies, and sums of int. */

static void copy_kernel(struct work *work) {
    struct entry {
        char *from, *to;
        long from_stride, to_stride;
        uint32_t words, words_per_run, shift;
    } *entry = (struct entry *)work->arguments[0];
    for (size_t block = 0; block < work->height; block++, entry++) {
        size_t len = (size_t)entry->words_per_run << entry->shift;
        char *from = reach(entry->from, len), *to = reach(entry->to, len);
        for (long run = 0; run * entry->words_per_run < entry->words; run++) {
            char *source = from + run * entry->from_stride, *target = to + run * entry->to_stride;
            assert(((uintptr_t)source | (uintptr_t)target) % (1 << entry->shift) == 0);
            memcpy(target, source, len);
        }
    }
    REPORT("ran the copy kernel");
}

static void sum_kernel(struct work *work) {
    size_t bytes = work->arguments[0], inputs = work->width, all = inputs + work->height;
    unsigned *buffers[all];
    for (size_t index = 0; index < all; index++) buffers[index] = (unsigned *)reach((char *)work->arguments[1 + index], bytes);
    for (size_t item = 0; item < bytes / sizeof(int); item++) {
        unsigned sum = 0;
        for (size_t index = 0; index < inputs; index++) sum += buffers[index][item];
        for (size_t index = inputs; index < all; index++) buffers[index][item] = sum;
    }
    REPORT("ran a reduction kernel");
}

int cuModuleLoadData(char **module, const char *source) { return *module = strdup(source), OK; }
int cuModuleGetFunction(char **function, char *module, const char *name) { return *function = strdup(name), strstr(module, name) ? OK : INVALID_VALUE; }

int cuLaunchKernel(const char *name, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads, unsigned threads_y,
                   unsigned threads_z, unsigned shared, struct stream *stream, size_t **arguments, void *extra) {
    struct work work = {copy_kernel, .height = blocks};
    size_t count = 1;
    if (strcmp(name, "copy") != 0) {
        if (sscanf(name, "Sum_%zu_%zu", &work.width, &work.height) != 2 || !strstr(name, "_s32")) return NOT_SUPPORTED;
        work.run = sum_kernel, count += work.width + work.height;
    }
    work.arguments = malloc(count * sizeof(size_t));
    for (size_t index = 0; index < count; index++) work.arguments[index] = *arguments[index];
    return enqueue(stream, work);
}
