// declined: the loop is left by a jump
// Which elements it writes is not known beforehand, so this is no search.
void kernel(int n, char *to, const char *from)
{
    for (int i = 0; i < n; i++) {
        if (!from[i])
            break;
        to[i] = from[i];
    }
}
