#include <arrowipc.h>
#include <stdio.h>

int main(int argc, char **argv) {
    arrowipc_error *error = NULL;
    arrowipc_reader *reader;
    struct ArrowArray batch;
    long long rows = 0;
    if (arrowipc_reader_open(argc > 1 ? argv[1] : "/dev/stdin", NULL, &reader, &error) == ARROWIPC_OK)
        while (arrowipc_reader_next_batch(reader, &batch, &error) == ARROWIPC_OK && batch.release) {
            rows += batch.length; /* batch.children[i]->buffers point into the mapped file */
            batch.release(&batch);
        }
    arrowipc_reader_free(reader);
    int failed = error != NULL;
    if (failed) fprintf(stderr, "%s\n", arrowipc_error_message(error));
    else printf("%lld rows\n", rows);
    arrowipc_error_free(error);
    return failed;
}
