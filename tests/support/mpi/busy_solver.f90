! Rank 0 computes for ever, while the others wait for it in MPI.
module solver
  use mpi
  implicit none
contains
  subroutine relax(level)
    real(8), volatile :: level
    do while (level > 0)
      level = level / 2 + 1
    end do
  end subroutine

  subroutine exchange_halo(level)
    real(8) :: level, total
    integer :: error
    call MPI_Allreduce(level, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    level = total
  end subroutine
end module

program busy_solver
  use solver
  implicit none
  real(8) :: level = 1
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) call relax(level)
  call exchange_halo(level)
  call MPI_Finalize(error)
end program
