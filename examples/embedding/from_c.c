/* Calls images.ndy, as a static library. The error handler returns, and so does the call that failed. */
#include <stdio.h>

#include "images.h"

static void count_error(const nadya_error *error, void *count) {
    printf("%s:%lld: %s\n", error->file, (long long)error->line, error->message);
    ++*(int *)count;
}

int main(void) {
    float pixels[6][8];
    for (int row = 0; row < 6; row++)
        for (int column = 0; column < 8; column++) pixels[row][column] = (float)(10 * row + column);

    /* image[1:5], and of that every other column from the right: a subview of a subview. */
    nadya_tensor_f32_2 image = nadya_tensor_f32_2_of(&pixels[0][0], 6, 8);
    nadya_tensor_f32_2 middle = nadya_tensor_f32_2_slice(&image, 0, 1, 4, 1);
    nadya_tensor_f32_2 odd = nadya_tensor_f32_2_slice(&middle, 1, 7, 4, -2);
    brighten(&odd, 2);
    printf("row 1 starts %g %g %g %g\n", pixels[1][0], pixels[1][1], pixels[1][2], pixels[1][3]);

    nadya_tensor_f32_1 means;
    row_means(&odd, &means);
    for (int64_t row = 0; row < means.shape[0]; row++) printf("mean %g\n", means.data[row]);
    nadya_free(&means);

    int errors = 0;
    nadya_set_error_handler(count_error, &errors);
    pixel(&odd, 0, 4);
    printf("errors: %d, and the first pixel is %g\n", errors, pixel(&odd, 0, 0));
    return 0;
}
