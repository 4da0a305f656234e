/* Three small interpreters: of stack code, of expression trees, and of patterns with wildcards. */
#include "../corpus.h"

enum code { PUSH, LOAD, STORE, ADD, MULTIPLY, HALVE, IS_ODD, IS_LESS, JUMP, JUMP_IF_ZERO, STOP };

/* Counts the Collatz steps of each number below slot 0. Slot 1 is the number, 2 its descendant, and 3 the count. */
static const int collatz[] = {
    /*  0 */ LOAD, 1, LOAD, 0, IS_LESS, JUMP_IF_ZERO, 58, LOAD, 1, STORE, 2,
    /* 11 */ PUSH, 1, LOAD, 2, IS_LESS, JUMP_IF_ZERO, 49, LOAD, 3, PUSH, 1, ADD, STORE, 3,
    /* 25 */ LOAD, 2, LOAD, 2, IS_ODD, JUMP_IF_ZERO, 44, PUSH, 3, MULTIPLY, PUSH, 1, ADD, PUSH, 1, MULTIPLY, PUSH, 0, ADD,
    /* 44 */ HALVE, STORE, 2, JUMP, 11,
    /* 49 */ LOAD, 1, PUSH, 1, ADD, STORE, 1, JUMP, 0,
    /* 58 */ STOP,
};

void run(const int *code, long *slots)
{
    long stack[16], *top = stack;
    for (const int *at = code;;)
        switch (*at++) {
        case PUSH: *++top = *at++; break;
        case LOAD: *++top = slots[*at++]; break;
        case STORE: slots[*at++] = *top--; break;
        case ADD: top--; *top += top[1]; break;
        case MULTIPLY: top--; *top *= top[1]; break;
        case HALVE: *top /= 2; break;
        case IS_ODD: *top &= 1; break;
        case IS_LESS: top--; *top = *top < top[1]; break;
        case JUMP: at = code + *at; break;
        case JUMP_IF_ZERO: at = *top-- ? at + 1 : code + *at; break;
        default: return;
        }
}

struct node {
    enum { CONSTANT, ARGUMENT, SUM, DIFFERENCE, PRODUCT, LESSER, CHOICE } kind;
    uint32_t value;
    struct node *left, *right;
};

static struct node *grow(int depth)
{
    struct node *node = allocate(1, sizeof *node);
    node->kind = depth ? SUM + draw(5) : draw(2);
    node->value = draw(1000);
    if (depth) {
        node->left = grow(depth - 1);
        node->right = grow(draw(depth));
    }
    return node;
}

uint32_t walk(const struct node *node, uint32_t argument)
{
    if (node->kind <= ARGUMENT)
        return node->kind == CONSTANT ? node->value : argument;
    uint32_t left = walk(node->left, argument);
    if (node->kind == CHOICE && left % 4 == 0)
        return left;
    uint32_t right = walk(node->right, argument);
    switch (node->kind) {
    case SUM: return left + right;
    case DIFFERENCE: return left - right;
    case PRODUCT: return left * right;
    case LESSER: return left < right ? left : right;
    default: return right;
    }
}

int matches(const char *pattern, const char *text)
{
    const char *star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++retry;
        } else {
            return 0;
        }
    }
    return pattern[strspn(pattern, "*")] == 0;
}

int main(int argc, char **argv)
{
    static char lines[2000][64];
    const struct node *tree = grow(14);
    uint32_t total = 0;
    for (int line = 0; line < 2000; line++)
        for (int i = 0; i < 63; i++)
            lines[line][i] = 'a' + draw(6);
    for (int round = repeats(argc, argv, 40); round > 0; round--) {
        long slots[4] = {500, 1};
        run(collatz, slots);
        total += slots[3];
        for (int argument = 0; argument < 600; argument++)
            total += walk(tree, argument * round);
        for (int line = 0; line < 2000; line++)
            total += matches("*ab?c*fe*d?", lines[line]);
    }
    printf("total %u\n", total);
    return 0;
}
