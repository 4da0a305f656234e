/* The table of edit distances between all prefixes of two strings. Its first row and column are given. */
static inline int least(int a, int b)
{
    return a < b ? a : b;
}

#pragma nestune size(n=3000)
void edit_distance(int n, int table[n + 1][n + 1], const char *a, const char *b)
{
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= n; j++) {
            int replaced = table[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            table[i][j] = least(replaced, least(table[i - 1][j], table[i][j - 1]) + 1);
        }
}
