/* Every kind of memory, from a driver that is loaded only after MPI has started. No toolkit is needed. */

#include <dlfcn.h>
#include <stdint.h>

#include "../expect.h"

static void *driver;

static inline int (*driver_call(const char *name))(size_t, ...) {
    void *function = dlsym(driver, name);
    CHECK(function);
    return function;
}
#define CU(name, ...) CHECK(driver_call(#name)((size_t)__VA_ARGS__) == 0)

static int device;

static inline void start_cuda(void) {
    void *context;
    int devices;
    CHECK((driver = dlopen("libcuda.so.1", RTLD_NOW)));
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &devices);
    device = rank % devices;
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
}

enum kind { DEVICE, POOLED, VIRTUAL, MANAGED, PINNED, HOST, KINDS };
static const char *const kind_names[] = {"device", "pooled", "virtual", "managed", "pinned", "host"};

static inline char *allocate_virtual(size_t bytes) {
    char *address;
    uint64_t handle = 0;
    int properties[8] = {1, 0, 1, device}, access[3] = {1, device, 3};
    bytes = (bytes | ((2 << 20) - 1)) + 1;
    CU(cuMemAddressReserve, &address, bytes, 0L, 0L, 0L);
    CU(cuMemCreate, &handle, bytes, properties, 0L);
    CU(cuMemMap, address, bytes, 0L, handle, 0L);
    CU(cuMemSetAccess, address, bytes, access, 1L);
    return address;
}

static inline char *allocate(enum kind kind, size_t bytes) {
    char *address = NULL;
    if (kind == DEVICE) CU(cuMemAlloc_v2, &address, bytes);
    if (kind == POOLED) CU(cuMemAllocAsync, &address, bytes, NULL);
    if (kind == VIRTUAL) address = allocate_virtual(bytes);
    if (kind == MANAGED) CU(cuMemAllocManaged, &address, bytes, 1);
    if (kind == PINNED) CU(cuMemHostAlloc, &address, bytes, 0);
    if (kind == HOST) address = malloc(bytes);
    CU(cuCtxSynchronize, 0);
    return address;
}

static inline void copy(void *to, const void *from, size_t bytes) {
    CU(cuMemcpy, to, from, bytes);
    CU(cuCtxSynchronize, 0);
}

/* Whether `buffer`, of any kind, holds the host's `expected`. */
static inline int holds(const void *buffer, const void *expected, size_t bytes) {
    void *found = malloc(bytes);
    copy(found, buffer, bytes);
    int same = memcmp(found, expected, bytes) == 0;
    free(found);
    return same;
}

/* Bytes that depend on nothing but `seed`. */
static inline void *scramble(void *host, size_t bytes, unsigned seed) {
    for (size_t word = 0; word < bytes / 4; word++) {
        unsigned mixed = (word + seed * 40503u) * 2654435761u;
        ((unsigned *)host)[word] = mixed ^ mixed >> 15;
    }
    return host;
}

#ifdef MPIX_STREAM_NULL
static inline MPI_Comm communicator_on(void *stream, MPIX_Stream *handle) {
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &stream, sizeof stream);
    MPIX_Stream_create(info, handle);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, *handle, &comm);
    MPI_Info_free(&info);
    return comm;
}
#endif
