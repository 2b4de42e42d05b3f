#include <stdio.h>

#include "relay.h"

int main(void) {
  int own = 0, transport = 0;
  relay_runtime_versions(&own, &transport);
  printf("relay %d, transport %d\n", own, transport);
  return own > 0 && transport > 0 ? 0 : 1;
}
