/* The header from plain C. On the host each thread is a warp of one lane. */
#include <stdio.h>
#include <string.h>
#include <warpstack.h>

/* Reverses a string through a frame of just its size, into a block of the heap. */
static char *reversed(const char *text) {
  const size_t length = strlen(text);
  char *scratch = __kmpc_data_sharing_push_stack(length, 1);
  char *result = warpstack_calloc(length + 1, 1);
  for (size_t at = 0; at < length; at++)
    scratch[at] = text[length - 1 - at];
  if (result)
    memcpy(result, scratch, length);
  __kmpc_data_sharing_pop_stack(scratch);
  return result;
}

int main(void) {
  char *text = reversed("kcatspraw");
  const int right = text && strcmp(text, "warpstack") == 0;
  puts(right ? text : "wrong");
  warpstack_free(text);
  return !right;
}
