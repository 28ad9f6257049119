// One kernel is compiled at a time, with its name and its sizes as macros.
#include <float.h>
#include <math.h>

#ifdef GEMM
void gemm(float c[restrict M][N], const float a[restrict M][K], const float b[restrict K][N]) {
#pragma omp parallel for
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            // Summing in place lets gcc interchange the loops, and Polly recognise the product.
            c[i][j] = 0;
            for (int k = 0; k < K; k++) c[i][j] += a[i][k] * b[k][j];
        }
}
#endif

#ifdef CONV2D
void conv2d(float out[restrict F][H][W], const float image[restrict C][H + 2][W + 2],
            const float weights[restrict F][C][3][3]) {
#pragma omp parallel for
    for (int f = 0; f < F; f++)
        for (int y = 0; y < H; y++)
            for (int x = 0; x < W; x++) {
                float total = 0;
                for (int c = 0; c < C; c++)
                    for (int i = 0; i < 3; i++)
                        for (int j = 0; j < 3; j++) total += image[c][y + i][x + j] * weights[f][c][i][j];
                out[f][y][x] = total;
            }
}
#endif

#ifdef DEPTHWISE
void depthwise(float out[restrict C][H][W], const float image[restrict C][H + 2][W + 2],
               const float weights[restrict C][3][3]) {
#pragma omp parallel for
    for (int c = 0; c < C; c++)
        for (int y = 0; y < H; y++)
            for (int x = 0; x < W; x++) {
                float total = 0;
                for (int i = 0; i < 3; i++)
                    for (int j = 0; j < 3; j++) total += image[c][y + i][x + j] * weights[c][i][j];
                out[c][y][x] = total;
            }
}
#endif

#ifdef SOFTMAX
void softmax(float out[restrict M][N], const float x[restrict M][N]) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) {
        float top = -FLT_MAX, total = 0;
        for (int j = 0; j < N; j++) top = fmaxf(top, x[i][j]);
        for (int j = 0; j < N; j++) total += out[i][j] = expf(x[i][j] - top);
        for (int j = 0; j < N; j++) out[i][j] /= total;
    }
}
#endif

#ifdef LAYERNORM
void layernorm(float out[restrict M][N], const float x[restrict M][N], const float *restrict gain,
               const float *restrict bias) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) {
        float mean = 0, variance = 0;
        for (int j = 0; j < N; j++) mean += x[i][j];
        mean /= N;
        for (int j = 0; j < N; j++) variance += (x[i][j] - mean) * (x[i][j] - mean);
        float scale = 1 / sqrtf(variance / N + 1e-5f);
        for (int j = 0; j < N; j++) out[i][j] = (x[i][j] - mean) * scale * gain[j] + bias[j];
    }
}
#endif

#ifdef GELU
void gelu(float *restrict out, const float *restrict x) {
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        out[i] = 0.5f * x[i] * (1 + tanhf(0.7978845608f * (x[i] + 0.044715f * x[i] * x[i] * x[i])));
}
#endif

#ifdef BLEND
void blend(float *restrict out, const float *restrict a, const float *restrict b, const float *restrict c,
           const float *restrict d, const float *restrict e) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) out[i] = a[i] * b[i] + c[i] * d[i] - e[i];
}
#endif

#ifdef DOT
float dot(const float *restrict a, const float *restrict b) {
    float total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < N; i++) total += a[i] * b[i];
    return total;
}
#endif

#ifdef TRANSPOSED
void transposed(float out[restrict N][M], const float a[restrict M][N]) {
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        for (int j = 0; j < M; j++) out[i][j] = a[j][i];
}
#endif

#ifdef JACOBI
void jacobi(float a[restrict N][N], float b[restrict N][N], long steps) {
    for (long t = 0; t < steps; t++) {
#pragma omp parallel for
        for (int i = 1; i < N - 1; i++)
            for (int j = 1; j < N - 1; j++)
                b[i][j] = 0.2f * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] + a[i - 1][j]);
#pragma omp parallel for
        for (int i = 1; i < N - 1; i++)
            for (int j = 1; j < N - 1; j++)
                a[i][j] = 0.2f * (b[i][j] + b[i][j - 1] + b[i][j + 1] + b[i + 1][j] + b[i - 1][j]);
    }
}
#endif

#ifdef SYRK
void syrk(float c[restrict N][N], const float a[restrict N][M], float alpha, float beta) {
    // The rows differ in length, so the threads take alternate ones.
#pragma omp parallel for schedule(static, 1)
    for (int i = 0; i < N; i++)
        for (int j = 0; j <= i; j++) {
            c[i][j] *= beta;
            for (int k = 0; k < M; k++) c[i][j] += alpha * a[i][k] * a[j][k];
        }
}
#endif

#ifdef ATAX
void atax(float *restrict y, float *restrict ax, const float a[restrict M][N], const float *restrict x) {
    for (int j = 0; j < N; j++) y[j] = 0;
#pragma omp parallel for reduction(+ : y[:N])
    for (int i = 0; i < M; i++) {
        float total = 0;
        for (int j = 0; j < N; j++) total += a[i][j] * x[j];
        ax[i] = total;
        for (int j = 0; j < N; j++) y[j] += a[i][j] * total;
    }
}
#endif

#ifdef NBODY
void nbody(float *restrict ax, float *restrict ay, float *restrict az, const float *restrict x,
           const float *restrict y, const float *restrict z, const float *restrict mass) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        float sx = 0, sy = 0, sz = 0;
        for (int j = 0; j < N; j++) {
            float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            float squared = dx * dx + dy * dy + dz * dz + 0.01f;
            float pull = mass[j] / (squared * sqrtf(squared));
            sx += dx * pull, sy += dy * pull, sz += dz * pull;
        }
        ax[i] = sx, ay[i] = sy, az[i] = sz;
    }
}
#endif

#ifdef ATTENTION
void attention(float out[restrict N][D], const float q[restrict N][D], const float k[restrict N][D],
               const float v[restrict N][D]) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        float scores[N], top = -FLT_MAX, total = 0;
        for (int j = 0; j < N; j++) {
            float score = 0;
            for (int p = 0; p < D; p++) score += q[i][p] * k[j][p];
            scores[j] = score / sqrtf(D);
        }
        for (int j = 0; j < N; j++) top = fmaxf(top, scores[j]);
        for (int j = 0; j < N; j++) total += scores[j] = expf(scores[j] - top);
        for (int p = 0; p < D; p++) out[i][p] = 0;
        for (int j = 0; j < N; j++)
            for (int p = 0; p < D; p++) out[i][p] += scores[j] / total * v[j][p];
    }
}
#endif
