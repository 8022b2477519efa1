! Solves 2x + y = 5 and x + 3y = 10 with LAPACK, and counts OpenMP's threads.
subroutine solve(text) bind(c)
  use iso_c_binding
  implicit none
  character(kind=c_char), intent(out) :: text(9)
  character(9) :: line
  real(c_double) :: a(2, 2), b(2)
  integer :: pivots(2), info, threads

  a = reshape([2d0, 1d0, 1d0, 3d0], [2, 2])
  b = [5d0, 10d0]
  call dgesv(2, 1, a, 2, pivots, b, 2, info)
  threads = 0
  !$omp parallel num_threads(3) reduction(+:threads)
  threads = threads + 1
  !$omp end parallel
  write (line, '(F3.1, 1X, F3.1, 1X, I1)') b, threads
  text = transfer(line, text)
end subroutine
