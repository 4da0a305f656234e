/* The lengths of all shortest paths, allowing one more intermediate vertex at a time. */
#pragma nestune size(n=550)
void shortest_paths(int n, int distance[n][n])
{
    for (int via = 0; via < n; via++)
        for (int from = 0; from < n; from++)
            for (int to = 0; to < n; to++) {
                int detour = distance[from][via] + distance[via][to];
                distance[from][to] = detour < distance[from][to] ? detour : distance[from][to];
            }
}
