// recipe: search
// The pointer that moves has not the qualifiers of the one that it starts from.
#include <stdio.h>

static char *kernel(const char *s, int c)
{
    char *p;
    for (p = (char *)s; *p && *p != c; p++)
        ;
    return p;
}

int main(void)
{
    puts(kernel("a line that is longer than a vector of bytes: and its end", ':'));
}
