__global__ void square(int *n) { *n *= *n; }

// Gives -1 where there is no GPU.
extern "C" int square_on_gpu(int n) {
  int *shared;
  if (cudaMallocManaged(&shared, sizeof n) != cudaSuccess) return -1;
  *shared = n;
  square<<<1, 1>>>(shared);
  n = cudaDeviceSynchronize() == cudaSuccess ? *shared : -1;
  cudaFree(shared);
  return n;
}
