// Calls images.ndy, as a shared library. The error handler throws.
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "images.h"

// Frees a result at the end of its scope.
template <typename Descriptor>
struct Owned : Descriptor {
    Owned() : Descriptor() {}
    Owned(const Owned &) = delete;
    ~Owned() { nadya_free(static_cast<Descriptor *>(this)); }
};

int main() {
    nadya_set_error_handler([](const nadya_error *error, void *) { throw std::runtime_error(error->message); }, nullptr);

    std::vector<float> pixels(6 * 8);
    std::iota(pixels.begin(), pixels.end(), 0.0f);
    const auto image = nadya_tensor_f32_2_of(pixels.data(), 6, 8);
    const auto top = nadya_tensor_f32_2_slice(&image, 0, 0, 3, 1);
    const auto even = nadya_tensor_f32_2_slice(&top, 1, 0, 4, 2);
    const auto odd = nadya_tensor_f32_2_slice(&top, 1, 1, 4, 2);
    const auto left = nadya_tensor_f32_2_slice(&top, 1, 0, 4, 1);

    blend(&even, &odd);  // They interleave, but share no pixel.
    try {
        blend(&even, &left);
    } catch (const std::runtime_error &error) {
        std::cout << "refused: " << error.what() << '\n';
    }

    Owned<nadya_tensor_f32_1> means;
    row_means(&even, &means);
    for (int64_t row = 0; row < means.shape[0]; row++) std::cout << "mean " << means.data[row] << '\n';
}
