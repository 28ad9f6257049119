// One kernel is compiled at a time, with its name and its sizes as macros.
#include <float.h>
#include <math.h>
#include <stdint.h>

#ifdef HEADS
void heads(float out[restrict B][N][N], const float q[restrict B][N][D], const float k[restrict B][N][D]) {
#pragma omp parallel for
    for (int b = 0; b < B; b++)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) {
                float total = 0;
                for (int p = 0; p < D; p++) total += q[b][i][p] * k[b][j][p];
                out[b][i][j] = 0.125f * total;
            }
}
#endif

#ifdef DOWNSAMPLE
void downsample(float out[restrict H][W][F], const float image[restrict 2 * H - 1][2 * W - 1][C],
                const float weights[restrict 3][3][C][F], const float *restrict bias) {
#pragma omp parallel for
    for (int y = 0; y < H; y++)
        for (int x = 0; x < W; x++)
            for (int f = 0; f < F; f++) {
                float total = bias[f];
                for (int i = 0; i < 3; i++)
                    for (int j = 0; j < 3; j++) {
                        int row = 2 * y + i - 1, column = 2 * x + j - 1;
                        if (row < 0 || row >= 2 * H - 1 || column < 0 || column >= 2 * W - 1) continue;
                        for (int c = 0; c < C; c++) total += image[row][column][c] * weights[i][j][c][f];
                    }
                out[y][x][f] = fmaxf(total, 0);
            }
}
#endif

#ifdef DECODE
void decode(float *restrict out, const int8_t w[restrict M][N], const int8_t *restrict x,
            const float *restrict scales) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) {
        int32_t total = 0;
        for (int j = 0; j < N; j++) total += w[i][j] * x[j];
        out[i] = scales[i] * total;
    }
}
#endif

#ifdef SWIGLU
void swiglu(float out[restrict M][N], const float x[restrict M][K], const float gate[restrict N][K],
            const float up[restrict N][K]) {
#pragma omp parallel for
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            float gated = 0, raised = 0;
            for (int k = 0; k < K; k++) gated += x[i][k] * gate[j][k], raised += x[i][k] * up[j][k];
            out[i][j] = gated / (1 + expf(-gated)) * raised;
        }
}
#endif

#ifdef RMSNORM
static void normalise(float *restrict out, const float *restrict x, const float *restrict gain) {
    float squares = 0;
    for (int j = 0; j < N; j++) squares += x[j] * x[j];
    float scale = 1 / sqrtf(squares / N + 1e-5f);
    for (int j = 0; j < N; j++) out[j] = x[j] * scale * gain[j];
}

void rmsnorm(float out[restrict M][N], const float x[restrict M][N], const float *restrict gain) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) normalise(out[i], x[i], gain);
}
#endif

#ifdef PROJECT
void project(double *restrict y, const double a[restrict M][N], const double *restrict x) {
#pragma omp parallel for
    for (int j = 0; j < N; j++) {
        double total = 0;
        for (int i = 0; i < M; i++) total += a[i][j] * x[i];
        y[j] = total;
    }
}
#endif

#ifdef FIR
void fir(float *restrict out, const float *restrict signal, const float *restrict taps) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        float total = 0;
        for (int j = 0; j < K; j++) total += signal[i + j] * taps[j];
        out[i] = total;
    }
}
#endif

#ifdef LOGSUMEXP
void logsumexp(float *restrict out, const float x[restrict M][N]) {
#pragma omp parallel for
    for (int i = 0; i < M; i++) {
        float top = -FLT_MAX, total = 0;
        for (int j = 0; j < N; j++) top = fmaxf(top, x[i][j]);
        for (int j = 0; j < N; j++) total += expf(x[i][j] - top);
        out[i] = top + logf(total);
    }
}
#endif

#ifdef RECUR
void recur(float *restrict out, const float w[restrict N][K], const float *restrict x, const float u[restrict N][N],
           const float *restrict state) {
    for (int i = 0; i < N; i++) {
        float total = 0;
        for (int j = 0; j < K; j++) total += w[i][j] * x[j];
        for (int j = 0; j < N; j++) total += u[i][j] * state[j];
        out[i] = tanhf(total);
    }
}
#endif

#ifdef LAPLACIAN
#define U(y, x) fine[2 * (y)][2 * (x)]
void laplacian(double out[restrict H][W], const double fine[restrict 2 * H + 3][2 * W + 3]) {
#pragma omp parallel for
    for (int y = 0; y < H; y++)
        for (int x = 0; x < W; x++)
            out[y][x] = U(y, x + 1) + U(y + 2, x + 1) + U(y + 1, x) + U(y + 1, x + 2) - 4 * U(y + 1, x + 1);
}
#endif
