// recipe: in kernel#2; vectorize j
// Only the head of the struct exists, and ends at a page that cannot be read. The nest returns before it uses `bias`.
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
struct shape { int width, bias; };

__attribute__((noinline)) void kernel(int n, unsigned *y, const struct shape *s)
{
    int width = s->width;
    for (int i = 1; i < n; i++) {
        if (y[(i - 1) * width] == 0) return;
        for (int j = 0; j < width; j++) y[i * width + j] += y[(i - 1) * width + j] + s->bias;
    }
}

int main(void)
{
    static unsigned y[2500];
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(0, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*volatile call)(int, unsigned *, const struct shape *) = kernel;
    int *head = (int *)(pages + page) - 1;
    mprotect(pages + page, page, PROT_NONE);
    *head = 50;
    call(50, y, (const struct shape *)head);
    printf("%u\n", y[77]);
}
