// Gives -2: this wheel has no CUDA.
int square_on_gpu(int n) { return -2; }
