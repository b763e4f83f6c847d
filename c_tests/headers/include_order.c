/* Compiled as C99 and as C++, with another project's Arrow structs before ours and after. */
#if OURS_FIRST
#include <arrowipc.h>
#endif
#include "other_project.h"

#include <arrowipc.h>

static void release(struct ArrowArrayStream *stream) { stream->release = NULL; }

int main(void) {
    struct ArrowArrayStream stream = {NULL, NULL, NULL, release, NULL};
    arrowipc_stream_release(&stream);
    return stream.release != NULL || sizeof(struct ArrowSchema) + 8 != sizeof(struct ArrowArray);
}
