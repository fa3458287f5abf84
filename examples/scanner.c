/* A scanner in C: sends one print to edged over CURVE, and prints whose it is.
 *
 *     cc scanner.c -lzmq -lmsgpackc -o scanner     (newer releases of msgpack-c name the library msgpack-c)
 *     ./scanner door.key finger.png
 *
 * Exits 0 on a match, 1 on no match and 2 on an error. Open the door on 0 alone.
 */
#include <msgpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

enum { MATCH, NO_MATCH, FAILURE };
enum { TIMEOUT_MS = 10000, VALUE_SIZE = 256, MOST_PRINT_BYTES = 16 << 20 };

static void fail(const char *problem, const char *detail) {
    fprintf(stderr, "scanner: %s: %s\n", problem, detail);
    exit(FAILURE);
}

/* The key file has lines of the form: name = "value" */
static void read_setting(const char *path, const char *wanted, char value[VALUE_SIZE]) {
    char name[32];
    FILE *file = fopen(path, "r");
    if (!file) fail("cannot open", path);
    do {
        if (fscanf(file, "%31s = \"%255[^\"]\"", name, value) != 2) fail("missing from the key file", wanted);
    } while (strcmp(name, wanted) != 0);
    fclose(file);
}

static void set_key(void *socket, int option, const char *path, const char *name) {
    char key[VALUE_SIZE];
    read_setting(path, name, key);
    if (zmq_setsockopt(socket, option, key, strlen(key) + 1) != 0) fail("malformed in the key file", name);
}

static void *connect_with(void *context, const char *key_path) {
    void *socket = zmq_socket(context, ZMQ_REQ);
    int timeout = TIMEOUT_MS, linger = 0;
    zmq_setsockopt(socket, ZMQ_SNDTIMEO, &timeout, sizeof timeout);
    zmq_setsockopt(socket, ZMQ_RCVTIMEO, &timeout, sizeof timeout);
    zmq_setsockopt(socket, ZMQ_LINGER, &linger, sizeof linger);
    set_key(socket, ZMQ_CURVE_SERVERKEY, key_path, "server_key");
    set_key(socket, ZMQ_CURVE_PUBLICKEY, key_path, "public_key");
    set_key(socket, ZMQ_CURVE_SECRETKEY, key_path, "secret_key");
    char endpoint[VALUE_SIZE];
    read_setting(key_path, "endpoint", endpoint);
    if (zmq_connect(socket, endpoint) != 0) fail(endpoint, zmq_strerror(zmq_errno()));
    return socket;
}

static void pack_text(msgpack_packer *packer, const char *text) {
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

/* {"v": 1, "op": "identify", "prints": [{"data": <the file's bytes>}]} */
static void pack_request(msgpack_sbuffer *request, const char *print_path) {
    static char print[MOST_PRINT_BYTES];
    FILE *file = fopen(print_path, "rb");
    if (!file) fail("cannot open", print_path);
    size_t size = fread(print, 1, sizeof print, file);
    if (!feof(file)) fail("unreadable or too large", print_path);
    fclose(file);

    msgpack_packer packer;
    msgpack_packer_init(&packer, request, msgpack_sbuffer_write);
    msgpack_pack_map(&packer, 3);
    pack_text(&packer, "v");
    msgpack_pack_int(&packer, 1);
    pack_text(&packer, "op");
    pack_text(&packer, "identify");
    pack_text(&packer, "prints");
    msgpack_pack_array(&packer, 1);
    msgpack_pack_map(&packer, 1);
    pack_text(&packer, "data");
    msgpack_pack_bin_with_body(&packer, print, size);
}

/* A map's value, or nil if there is none. */
static msgpack_object field(msgpack_object map, const char *name) {
    for (uint32_t i = 0; map.type == MSGPACK_OBJECT_MAP && i < map.via.map.size; i++) {
        msgpack_object key = map.via.map.ptr[i].key;
        if (key.type == MSGPACK_OBJECT_STR && key.via.str.size == strlen(name) &&
            memcmp(key.via.str.ptr, name, key.via.str.size) == 0)
            return map.via.map.ptr[i].val;
    }
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

static int print_text(FILE *stream, msgpack_object text) {
    return text.type == MSGPACK_OBJECT_STR && fprintf(stream, "%.*s\n", (int)text.via.str.size, text.via.str.ptr) > 0;
}

static int report(msgpack_object reply) {
    msgpack_object ok = field(reply, "ok");
    if (ok.type != MSGPACK_OBJECT_BOOLEAN || !ok.via.boolean) {
        print_text(stderr, field(field(reply, "error"), "message"));
        return FAILURE;
    }
    if (print_text(stdout, field(field(reply, "match"), "subject"))) return MATCH;
    fputs("No match.\n", stderr);
    return NO_MATCH;
}

int main(int count, char **arguments) {
    if (count != 3) fail("usage", "scanner KEY_FILE PRINT_FILE");
    msgpack_sbuffer request;
    msgpack_sbuffer_init(&request);
    pack_request(&request, arguments[2]);

    void *context = zmq_ctx_new();
    void *socket = connect_with(context, arguments[1]);
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    /* A REQ socket cannot send again after a time-out: to retry, close it and connect anew. */
    if (zmq_send(socket, request.data, request.size, 0) < 0 || zmq_msg_recv(&frame, socket, 0) < 0)
        fail("no answer", "the daemon is down, or does not list this key");

    msgpack_unpacked reply;
    msgpack_unpacked_init(&reply);
    if (msgpack_unpack_next(&reply, zmq_msg_data(&frame), zmq_msg_size(&frame), NULL) != MSGPACK_UNPACK_SUCCESS)
        fail("bad answer", "it is not msgpack");
    int status = report(reply.data);

    msgpack_unpacked_destroy(&reply);
    msgpack_sbuffer_destroy(&request);
    zmq_msg_close(&frame);
    zmq_close(socket);
    zmq_ctx_term(context);
    return status;
}
