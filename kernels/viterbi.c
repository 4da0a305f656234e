/* The cost of the cheapest way to each state of a trellis at each step. The first step's costs are given. */
#pragma nestune size(steps=1500, states=256)
void viterbi(int steps, int states, float cost[steps][states], float move[states][states], float stay[steps][states])
{
    for (int t = 1; t < steps; t++)
        for (int to = 0; to < states; to++) {
            float best = 1e30f;
            for (int from = 0; from < states; from++) {
                float through = cost[t - 1][from] + move[from][to];
                best = through < best ? through : best;
            }
            cost[t][to] = best + stay[t][to];
        }
}
