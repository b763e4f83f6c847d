/* Appends the 512 bytes by which DuckDB knows an extension. CMake cannot write their zeros. */

#include <stdio.h>
#include <string.h>

enum { FIELD_SIZE = 32, FIELD_COUNT = 8, SIGNATURE_SIZE = 256 };

int main(int argc, char **argv) {
  if (argc != 5) {
    fputs("usage: footer FILE EXTENSION_VERSION API_VERSION PLATFORM\n", stderr);
    return 2;
  }
  const char *fields[FIELD_COUNT] = {"", "", "", "C_STRUCT", argv[2], argv[3], argv[4], "4"};
  char footer[FIELD_COUNT * FIELD_SIZE + SIGNATURE_SIZE] = {0};
  for (int i = 0; i < FIELD_COUNT; i++) {
    size_t size = strlen(fields[i]);
    if (size > FIELD_SIZE) {
      fprintf(stderr, "\"%s\" is longer than %d bytes\n", fields[i], FIELD_SIZE);
      return 2;
    }
    memcpy(footer + i * FIELD_SIZE, fields[i], size);
  }
  FILE *file = fopen(argv[1], "ab");
  if (!file || fwrite(footer, sizeof footer, 1, file) != 1 || fclose(file) != 0) {
    perror(argv[1]);
    return 1;
  }
  return 0;
}
