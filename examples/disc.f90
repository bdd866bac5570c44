! A disc of particles that spins in two dimensions, mapped as it turns.
!
!   mpifort $(pkg-config --variable=fortran_module kohort) examples/disc.f90 $(pkg-config --libs kohort) -o disc
!   mpirun -n 2 ./disc
program disc
  use, intrinsic :: iso_c_binding
  use mpi
  use kohort
  implicit none

  integer, parameter :: atoms = 12000
  real(c_double), allocatable, target :: x(:, :), v(:, :), radius(:)
  real(c_double), allocatable :: angle(:)
  integer(c_int64_t), allocatable, target :: id(:)
  character(kind=c_char, len=7), target :: name = 'radial'//c_null_char
  type(kohort_column), target :: column
  type(kohort_frame) :: frame
  type(kohort_extension) :: extension
  type(c_ptr) :: run
  integer :: rank, ranks, first, count, i, axis, step, status

  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, status)
  first = atoms*rank/ranks
  count = atoms*(rank + 1)/ranks - first
  allocate (x(2, count), v(2, count), radius(count), angle(count), id(count))
  id = [(first + i, i=1, count)]
  radius = [(sqrt(real(first + i, c_double)/atoms), i=1, count)]
  angle = [(2.39996323d0*(first + i), i=1, count)]

  frame%atoms = count
  do axis = 1, 2
    frame%position(axis) = kohort_array(c_loc(x(axis, 1)), 16, KOHORT_DOUBLE)
    frame%velocity(axis) = kohort_array(c_loc(v(axis, 1)), 16, KOHORT_DOUBLE)
  end do
  column = kohort_column(c_loc(name), kohort_array(c_loc(radius), 0, KOHORT_DOUBLE))
  frame%columns = c_loc(column)
  frame%column_count = 1
  extension%id = kohort_array(c_loc(id), 0, KOHORT_INT64)

  status = kohort_open(c_null_char, 'input.units=lj'//c_new_line//'output.path=disc.kohort.h5md'//c_new_line// &
                       'property=[{source="radial"}]'//c_null_char, MPI_COMM_WORLD, KOHORT_FORCE, run)
  do step = 0, 9
    frame%step = step
    frame%time = 0.1d0*step
    x(1, :) = radius*cos(angle + frame%time)
    x(2, :) = radius*sin(angle + frame%time)
    v(1, :) = -x(2, :)
    v(2, :) = x(1, :)
    if (status == KOHORT_OK) status = kohort_map_extended(run, frame, extension)
  end do
  status = max(status, kohort_close(run))
  if (status /= KOHORT_OK .and. rank == 0) print '(2a)', 'kohort: ', kohort_error()
  call MPI_Finalize(status)
end program
