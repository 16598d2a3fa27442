/* Spawned processes and connected jobs. A spawned copy runs its parent's scenario. */

#include <signal.h>
#include <unistd.h>

#include "expect.h"

enum { LARGE = 1 << 20 };

static char **words;

static MPI_Comm parent(void) {
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    return parents;
}

static int is_child(void) { return parent() != MPI_COMM_NULL; }

static MPI_Comm spawn(int count, MPI_Comm parents) {
    MPI_Comm children;
    int code = MPI_Comm_spawn(words[0], words + 1, count, MPI_INFO_NULL, 0, parents, &children,
                              MPI_ERRCODES_IGNORE);
    CHECK(code == MPI_SUCCESS);
    return children;
}

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* Every pair trades messages of each protocol, and then all take part in collectives. */
static void exercise(MPI_Comm comm) {
    static int out[LARGE], in[LARGE];
    int me, all, sum;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &all);
    for (int count = 1; count <= LARGE; count *= 32) {
        for (int step = 1; step < all; step++) {
            int from = (me + all - step) % all;
            MPI_Request request;
            for (int i = 0; i < count; i++) out[i] = i * all + me;
            (step % 2 ? MPI_Isend : MPI_Issend)(out, count, MPI_INT, (me + step) % all, 0, comm, &request);
            MPI_Recv(in, count, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            for (int i = 0; i < count; i++) CHECK(in[i] == i * all + from);
        }
    }
    MPI_Comm reversed;
    MPI_Comm_split(comm, 0, -me, &reversed);
    MPI_Allgather(&me, 1, MPI_INT, in, 1, MPI_INT, reversed);
    for (int i = 0; i < all; i++) CHECK(in[i] == all - 1 - i);
    MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == all * (all - 1) / 2);
    MPI_Comm_free(&reversed);
}

static void merge_and_exercise(MPI_Comm inter) {
    MPI_Comm all, sharing;
    int sharers;
    MPI_Intercomm_merge(inter, 0, &all);
    exercise(all);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &sharing);
    MPI_Comm_size(sharing, &sharers);
    CHECK(sharers == size);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&inter);
}

/* Rank 0 reads the port's name from stdin. */
static MPI_Comm call(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;
    CHECK(rank > 0 || scanf("%255s", port) == 1);
    MPI_Comm_connect(rank ? NULL : port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    return server;
}

static MPI_Comm answer(void) {
    static char port[MPI_MAX_PORT_NAME];
    MPI_Comm client;
    if (rank == 0 && !*port) {
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        fflush(stdout);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    return client;
}

static void client(void) { merge_and_exercise(call()); }
static void server(void) { merge_and_exercise(answer()); }

static void dying_client(void) {
    MPI_Comm server = call();
    MPI_Send(&rank, 1, MPI_INT, 0, 1, server);
    MPI_Recv(NULL, 0, MPI_INT, 0, 2, server, MPI_STATUS_IGNORE);
    raise(SIGKILL);
}

static void surviving_server(void) {
    static int data[LARGE];
    MPI_Request requests[3];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm client = answer();
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, client, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, client, &requests[1]);
    MPI_Isend(data, LARGE, MPI_INT, 0, 0, client, &requests[2]);
    MPI_Send(NULL, 0, MPI_INT, 0, 2, client);
#define LOST(call) CHECK(fails(call, MPI_ERR_PROC_ABORTED, "connection to rank 0 of job"))
    for (int i = 0; i < 3; i++) LOST(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    CHECK(MPI_Recv(data, 1, MPI_INT, 0, 1, client, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    LOST(MPI_Recv(data, 1, MPI_INT, 0, 1, client, MPI_STATUS_IGNORE));
    LOST(MPI_Probe(0, 0, client, MPI_STATUS_IGNORE));
    LOST(MPI_Send(data, 1, MPI_INT, 0, 0, client));
    LOST(MPI_Barrier(client));
    MPI_Comm_free(&client);
    server();
}

static void family(void) {
    merge_and_exercise(is_child() ? parent() : spawn(2, MPI_COMM_WORLD));
    CHECK(!is_child());
    printf("%d of %d\n", rank, size);
}

/* Only rank 0 of the first world has met the children, until the two worlds are joined. */
static void strangers(void) {
    MPI_Comm link = parent(), inter;
    if (!is_child() && rank == 0) link = spawn(2, MPI_COMM_SELF);
    MPI_Intercomm_create(MPI_COMM_WORLD, 0, link, 0, 7, &inter);
    merge_and_exercise(inter);
}

static void arguments(void) {
    static char long_one[100000];
    memset(long_one, '%', sizeof long_one - 1);
    char *given[] = {words[1], ":", "", "-n 2\n$HOME \xff", long_one, NULL}, here[4096];
    MPI_Comm other = parent();
    if (!is_child()) {
        MPI_Comm_spawn(words[0], given, 1, hint("wdir", "/"), 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
    } else {
        for (int i = 0; i < 5; i++) CHECK(strcmp(words[1 + i], given[i]) == 0);
        CHECK(!words[6] && strcmp(getcwd(here, sizeof here), "/") == 0);
        int *universe, is_set;
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &is_set);
        printf("%s, of %d\n", getenv("GIVEN"), is_set ? *universe : 0);
    }
    MPI_Comm_disconnect(&other);
}

/* The child ends without disconnecting, with a send that only MPI_Finalize can complete. */
static void last_words(void) {
    static int data[LARGE];
    if (!is_child()) {
        MPI_Recv(data, LARGE, MPI_INT, 0, 0, spawn(1, MPI_COMM_SELF), MPI_STATUS_IGNORE);
        CHECK(data[LARGE - 1] == 7);
    } else {
        MPI_Request request;
        data[LARGE - 1] = 7;
        MPI_Isend(data, LARGE, MPI_INT, 0, 0, parent(), &request);
        MPI_Request_free(&request);
    }
}

static void crashing_child(void) {
    if (is_child()) raise(SIGKILL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    spawn(1, MPI_COMM_WORLD);
    pause();
}

static void plain_child(void) {
    MPI_Comm other;
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
}

static void placed_child(void) {
    MPI_Comm inter = parent();
    if (is_child()) printf("born on %s\n", getenv("HOST"));
    else MPI_Comm_spawn(words[0], words + 1, 1, hint("host", "h3"), 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Barrier(inter);
}

static int use_only_a_session(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    puts("in a session");
    return MPI_Session_finalize(&session);
}

static void session_children(void) {
    MPI_Comm inter;
    MPI_Comm_spawn(words[0], (char *[]){"session", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
}

static void refusals(void) {
    char port[MPI_MAX_PORT_NAME];
    int codes[2] = {0};
    MPI_Comm comm, world = MPI_COMM_WORLD;
    MPI_Info none = MPI_INFO_NULL;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
#define SPAWN(command, count, info) MPI_Comm_spawn(command, NULL, count, info, 0, world, &comm, codes)
    CHECK(fails(SPAWN("./absent", 2, none), MPI_ERR_SPAWN, "cannot find the program './absent'"));
    CHECK(comm == MPI_COMM_NULL && (rank > 0 || codes[1] == MPI_ERR_SPAWN));
    CHECK(fails(SPAWN("true", 1, hint("wdir", "/absent")), MPI_ERR_SPAWN, "'/absent'"));
    CHECK(fails(SPAWN("true", 1, hint("host", "elsewhere")), MPI_ERR_SPAWN, "'elsewhere'"));
    char *commands[] = {words[0], getenv("BROKEN")};
    int started = MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, (int[]){1, 1}, (MPI_Info[]){none, none}, 0, world, &comm, codes);
    CHECK(fails(started, MPI_ERR_SPAWN, "could not start"));
    CHECK(fails(SPAWN("true", 0, none), MPI_ERR_ARG, "maxprocs is 0"));
    CHECK(fails(SPAWN(NULL, 1, none), MPI_ERR_ARG, "command is a null pointer"));
    CHECK(fails(MPI_Comm_spawn("true", NULL, 1 << 30, none, 0, world, &comm, NULL), MPI_ERR_SPAWN, "limit"));

    MPI_Open_port(none, port);
#define CONNECT(port, info) MPI_Comm_connect(port, info, 0, world, &comm)
    CHECK(fails(CONNECT("nonsense", none), MPI_ERR_PORT, "'nonsense'"));
    CHECK(fails(CONNECT(port, hint("timeout", "soon")), MPI_ERR_INFO_VALUE, "'soon'"));
    CHECK(fails(CONNECT(port, hint("timeout", "0")), MPI_ERR_PORT, "nobody accepted"));
    MPI_Close_port(port);
    CHECK(fails(CONNECT(port, none), MPI_ERR_PORT, "no process"));
    CHECK(fails(MPI_Comm_accept(port, none, 0, world, &comm), MPI_ERR_PORT, "not a port"));
    CHECK(fails(MPI_Close_port(port), MPI_ERR_PORT, "not a port"));
}

/* The child finds its parent's port by name. Its first call gives up, and must not be accepted. */
static void names(void) {
    const char *service = "ocean model = 1%";
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter, self = MPI_COMM_SELF;
    MPI_Info none = MPI_INFO_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (!is_child()) {
        MPI_Open_port(none, port);
        CHECK(MPI_Publish_name(service, none, port) == MPI_SUCCESS);
        CHECK(fails(MPI_Publish_name(service, none, port), MPI_ERR_SERVICE, service));
        MPI_Barrier(spawn(1, self));
        CHECK(MPI_Comm_accept(port, none, 0, self, &inter) == MPI_SUCCESS);
        CHECK(MPI_Unpublish_name(service, none, port) == MPI_SUCCESS);
        CHECK(fails(MPI_Lookup_name(service, none, port), MPI_ERR_NAME, service));
    } else {
        CHECK(MPI_Lookup_name(service, none, port) == MPI_SUCCESS);
        CHECK(fails(MPI_Comm_connect(port, hint("timeout", "0"), 0, self, &inter), MPI_ERR_PORT, "nobody"));
        MPI_Barrier(parent());
        CHECK(MPI_Comm_connect(port, none, 0, self, &inter) == MPI_SUCCESS);
    }
    CHECK(MPI_Comm_disconnect(&inter) == MPI_SUCCESS);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(client),    SCENARIO(server),     SCENARIO(dying_client),   SCENARIO(surviving_server),
        SCENARIO(family),    SCENARIO(strangers),  SCENARIO(crashing_child), SCENARIO(plain_child),
        SCENARIO(arguments), SCENARIO(last_words), SCENARIO(refusals),       SCENARIO(names),
        SCENARIO(session_children), SCENARIO(placed_child),
    };
    words = argv;
    alarm(120); /* A singleton has no launcher to time it out. */
    if (argc > 1 && !strcmp(argv[1], "session")) return use_only_a_session();
    return run_scenario(argv, getenv("THREADED") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, scenarios);
}
