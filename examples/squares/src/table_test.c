#include "table.h"

int main(void) { return SQUARES[12] != 144; }
