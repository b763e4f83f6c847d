/* This program holds the static library, so it is the only user of the shared one that it loads. */
#include <dlfcn.h>

#include "fixtures.h"

#define LOAD(library, name)            \
    __typeof__(arrowipc_##name) *name; \
    CHECK((*(void **)&name = dlsym(library, "arrowipc_" #name)) && name != arrowipc_##name)

TEST(batches_and_streams_outlive_dlclose) {
    save_sample("data", COMPRESSED_FILE_OF(LARGE));
    void *library = dlopen(SHARED_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) fail(__FILE__, __LINE__, "%s", dlerror());
    LOAD(library, reader_open);
    LOAD(library, reader_into_stream);
    arrowipc_reader *reader;
    struct ArrowArrayStream stream;
    struct ArrowArray first, second;
    EQUAL(reader_open("data", NULL, &reader, NULL), ARROWIPC_OK);
    EQUAL(reader_into_stream(&reader, &stream, NULL), ARROWIPC_OK);
    EQUAL(stream.get_next(&stream, &first), 0);

    EQUAL(dlclose(library), 0);
    EQUAL(stream.get_next(&stream, &second), 0);
    stream.release(&stream);
    check_and_release(&first, 0);
    check_and_release(&second, LARGE);
}
