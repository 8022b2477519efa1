#include <stdio.h>

int main(void) {
  printf("static const int SQUARES[] = {");
  for (int n = 0; n < 100; n++) printf("%d, ", n * n);
  puts("};");
  return 0;
}
