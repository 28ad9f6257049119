// One kernel is compiled at a time, with its name and its sizes as macros.
#include <float.h>
#include <math.h>
#include <stdint.h>

#ifdef PRODUCT
void product(double c[restrict M][N], const double a[restrict M][K], const double b[restrict K][N]) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) c[i][j] = 0;
        for (int k = 0; k < K; k++)
            for (int j = 0; j < N; j++) c[i][j] += a[i][k] * b[k][j];
    }
}
#endif

#ifdef DENSE
void dense(float out[restrict M][N], const float x[restrict M][K], const float w[restrict K][N],
           const float *restrict bias) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) out[i][j] = bias[j];
        for (int k = 0; k < K; k++)
            for (int j = 0; j < N; j++) out[i][j] += x[i][k] * w[k][j];
        for (int j = 0; j < N; j++) out[i][j] = fmaxf(out[i][j], 0);
    }
}
#endif

#ifdef QUANTISED
void quantised(int32_t out[restrict M][N], const int8_t x[restrict M][K], const int8_t w[restrict N][K]) {
#pragma omp parallel for
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            int32_t total = 0;
            for (int k = 0; k < K; k++) total += x[i][k] * w[j][k];
            out[i][j] = total;
        }
}
#endif

#ifdef MOMENTS
void moments(float *restrict means, float *restrict variances, const float x[restrict M][N]) {
    for (int j = 0; j < N; j++) means[j] = variances[j] = 0;
#pragma omp parallel for reduction(+ : means[:N])
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) means[j] += x[i][j];
    for (int j = 0; j < N; j++) means[j] /= M;
#pragma omp parallel for reduction(+ : variances[:N])
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) variances[j] += (x[i][j] - means[j]) * (x[i][j] - means[j]);
    for (int j = 0; j < N; j++) variances[j] /= M;
}
#endif

#ifdef POOL
void pool(float out[restrict C][H][W], const float image[restrict C][2 * H + 1][2 * W + 1]) {
#pragma omp parallel for
    for (int c = 0; c < C; c++)
        for (int y = 0; y < H; y++)
            for (int x = 0; x < W; x++) {
                float top = -FLT_MAX;
                for (int i = 0; i < 3; i++)
                    for (int j = 0; j < 3; j++) top = fmaxf(top, image[c][2 * y + i][2 * x + j]);
                out[c][y][x] = top;
            }
}
#endif

#ifdef BLUR
void blur(float out[restrict H][W], const float image[restrict H][W], const float weights[restrict 5][5]) {
#pragma omp parallel for
    for (int y = 0; y < H; y++)
        for (int x = 0; x < W; x++) {
            float total = 0;
            for (int i = 0; i < 5; i++)
                for (int j = 0; j < 5; j++) {
                    int row = y + i - 2, column = x + j - 2;
                    if (row >= 0 && row < H && column >= 0 && column < W) total += image[row][column] * weights[i][j];
                }
            out[y][x] = total;
        }
}
#endif

#ifdef HEAT
void heat(double out[restrict N][N][N], const double u[restrict N][N][N]) {
#pragma omp parallel for
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            for (int k = 1; k < N - 1; k++) {
                double around =
                    u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] + u[i][j][k - 1] + u[i][j][k + 1];
                out[i][j][k] = 0.4 * u[i][j][k] + 0.1 * around;
            }
}
#endif

#ifdef COVARIANCE
void covariance(double out[restrict N][N], const double f[restrict N][N], const double p[restrict N][N],
                const double q[restrict N][N]) {
    double fp[N][N] = {0};
    for (int i = 0; i < N; i++)
        for (int k = 0; k < N; k++)
            for (int j = 0; j < N; j++) fp[i][j] += f[i][k] * p[k][j];
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            double total = q[i][j];
            for (int k = 0; k < N; k++) total += fp[i][k] * f[j][k];
            out[i][j] = total;
        }
}
#endif

#ifdef GREY
void grey(float out[restrict H][W], const float image[restrict H][W][3]) {
#pragma omp parallel for
    for (int y = 0; y < H; y++)
        for (int x = 0; x < W; x++)
            out[y][x] = 0.299f * image[y][x][0] + 0.587f * image[y][x][1] + 0.114f * image[y][x][2];
}
#endif

#ifdef NEAREST
static float squared_distance(const float *a, const float *b) {
    float total = 0;
    for (int i = 0; i < D; i++) total += (a[i] - b[i]) * (a[i] - b[i]);
    return total;
}

void nearest(float *restrict out, const float points[restrict N][D], const float centres[restrict K][D]) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        float least = FLT_MAX;
        for (int j = 0; j < K; j++) least = fminf(least, squared_distance(points[i], centres[j]));
        out[i] = least;
    }
}
#endif
