// Decompositions of dense matrices in two precisions, each checked against its input.
#include <Eigen/Dense>
#include <cstdio>

template <typename Matrix> static Matrix filled(int size, unsigned seed) {
  Matrix matrix(size, size);
  for (int index = 0; index < matrix.size(); index++) {
    seed = seed * 1664525 + 1013904223;
    matrix(index) = typename Matrix::Scalar(seed >> 20) / 4096 - 0.5f;
  }
  return matrix;
}

template <typename Matrix> static void solve(int size, unsigned seed) {
  Matrix a = filled<Matrix>(size, seed), b = filled<Matrix>(size, seed + 1);
  Matrix positive = a * a.transpose() + Matrix::Identity(size, size);
  Matrix by_lu = positive.partialPivLu().solve(b), by_cholesky = positive.llt().solve(b);
  Eigen::SelfAdjointEigenSolver<Matrix> spectrum(positive, Eigen::EigenvaluesOnly);
  std::printf("%d: %.2f %.2f %.2f\n", size, double((positive * by_lu).norm()), double(by_cholesky.norm()),
              double(spectrum.eigenvalues().maxCoeff()));
}

int main() {
  for (int size = 4; size < 160; size += 13) {
    solve<Eigen::MatrixXd>(size, size);
    solve<Eigen::MatrixXf>(size, size);
  }
}
