// Clocks the system until it traps, and copies the bytes that it sends to standard output.

#include <cstdio>

#include "Vsystem.h"

int main(int argc, char **argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    Vsystem system(&context);
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    for (unsigned long long cycle = 0; !system.trapped; cycle++) {
        system.running = cycle > 8;
        system.clock = 0;
        system.eval();
        system.clock = 1;
        system.eval();
        if (system.sent) std::putchar(system.sent_byte);
    }
    std::puts("\n#failed with a trap");
    return 1;
}
