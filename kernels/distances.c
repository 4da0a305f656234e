/* The squared Euclidean distance from each point to each centre, as in a step of k-means. */
#pragma nestune size(points=4000, centres=256, dimensions=64)
void distances(int points, int centres, int dimensions, float *distance, const float *point, const float *centre)
{
    for (int p = 0; p < points; p++)
        for (int c = 0; c < centres; c++) {
            float sum = 0.0f;
            for (int d = 0; d < dimensions; d++) {
                float difference = point[p * dimensions + d] - centre[c * dimensions + d];
                sum += difference * difference;
            }
            distance[p * centres + c] = sum;
        }
}
