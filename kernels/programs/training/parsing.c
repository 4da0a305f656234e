/* A file of assignments is checked as UTF-8, cut into tokens, and evaluated by recursive descent. */
#include "../corpus.h"

enum { SIZE = 200000, NAMES = 512 };

struct token {
    enum { END, NUMBER, NAME, MARK } kind;
    uint32_t value;
};

static uint32_t variables[NAMES];
static const struct token *next;

static char *write_expression(char *at, int depth)
{
    if (depth == 0 || draw(4) == 0)
        return at + sprintf(at, draw(2) ? "%u" : "value_%x", draw(1 << draw(20)));
    at = write_expression(at + sprintf(at, "("), depth - 1);
    at = write_expression(at + sprintf(at, " %c ", "+-*"[draw(3)]), depth - 1);
    return at + sprintf(at, ")");
}

int count_characters(const unsigned char *text, int size)
{
    int characters = 0, owed = 0;
    for (int i = 0; i < size; i++) {
        if (owed > 0) {
            if (text[i] >> 6 != 2)
                return -1;
            owed--;
        } else {
            owed = text[i] < 0x80 ? 0 : text[i] < 0xe0 ? 1 : text[i] < 0xf0 ? 2 : 3;
            characters++;
        }
    }
    return characters;
}

int count_lines(const char *text, int size)
{
    int lines = 0;
    for (int i = 0; i < size; i++)
        lines += text[i] == '\n';
    return lines;
}

void tokenise(const char *at, struct token *out)
{
    for (;;) {
        uint32_t value = 0;
        switch (*at) {
        case 0:
            out->kind = END;
            return;
        case ' ': case '\n':
            at++;
            break;
        case '#':
            while (*at && *at != '\n')
                at++;
            break;
        case '(': case ')': case '+': case '-': case '*': case '=': case ';':
            *out++ = (struct token){MARK, *at++};
            break;
        case '0': case '1': case '2': case '3': case '4': case '5': case '6': case '7': case '8': case '9':
            while (*at >= '0' && *at <= '9')
                value = 10 * value + (*at++ - '0');
            *out++ = (struct token){NUMBER, value};
            break;
        default:
            do
                value = 33 * value + *at++;
            while ((*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at == '_');
            *out++ = (struct token){NAME, value % NAMES};
        }
    }
}

static int precedence(void)
{
    return next->kind != MARK ? 0 : next->value == '*' ? 2 : next->value == '+' || next->value == '-';
}

uint32_t evaluate(int least_precedence)
{
    const struct token *first = next++;
    uint32_t value = first->kind == NUMBER ? first->value : first->kind == NAME ? variables[first->value] : evaluate(1);
    next += first->kind == MARK;
    for (int found; (found = precedence()) >= least_precedence;) {
        uint32_t mark = next++->value, right = evaluate(found + 1);
        value = mark == '*' ? value * right : mark == '+' ? value + right : value - right;
    }
    return value;
}

int main(int argc, char **argv)
{
    char *text = allocate(SIZE, 1), *end = text;
    struct token *tokens = allocate(SIZE, sizeof *tokens);
    long counted = 0;
    while (end < text + SIZE - 1000) {
        end = write_expression(end + sprintf(end, "value_%x = ", draw(4096)), 4);
        end += sprintf(end, draw(3) ? ";\n" : "; # in \xc2\xb5s, \xe2\x89\xa4 the limit\n");
    }
    for (int round = repeats(argc, argv, 90); round > 0; round--) {
        counted += count_characters((unsigned char *)text, end - text) + count_lines(text, end - text);
        tokenise(text, tokens);
        for (next = tokens; next->kind != END; next++) {
            uint32_t name = next->value;
            next += 2;
            variables[name] = evaluate(1);
        }
    }
    printf("counted %ld\n", counted);
    report("variables", variables, sizeof variables);
    return 0;
}
