! Kohort's C library, for Fortran. kohort.h has the meaning of each name.
module kohort
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: kohort_array, kohort_column, kohort_frame, kohort_open, kohort_map, kohort_close, kohort_error
  public :: kohort_map_with_dof, kohort_extension, kohort_map_extended

  integer(c_int), parameter, public :: KOHORT_OK = 0, KOHORT_FAILED = 1, KOHORT_WRONG_USAGE = 2
  integer(c_int), parameter, public :: KOHORT_NO_MPI = -1, KOHORT_FORCE = 1, KOHORT_RESUME = 2
  integer(c_int), parameter, public :: KOHORT_DOUBLE = 0, KOHORT_FLOAT = 1, KOHORT_INT32 = 2, KOHORT_INT64 = 3
  integer(c_int), parameter, public :: KOHORT_HELD_DOF = -1

  type, bind(c) :: kohort_array
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: stride = 0
    integer(c_int) :: kind = KOHORT_DOUBLE
  end type

  type, bind(c) :: kohort_column
    type(c_ptr) :: name = c_null_ptr
    type(kohort_array) :: values
  end type

  type, bind(c) :: kohort_frame
    integer(c_int64_t) :: step = 0
    real(c_double) :: time = 0
    integer(c_int64_t) :: atoms = 0
    type(kohort_array) :: position(3), velocity(3), mass, types
    type(c_ptr) :: columns = c_null_ptr
    integer(c_int64_t) :: column_count = 0
    ! Edge i is edges(:, i).
    real(c_double) :: edges(3, 3) = 0, origin(3) = 0
    integer(c_int) :: periodic(3) = 0
  end type

  type, bind(c) :: kohort_extension
    type(kohort_array) :: dof, id, virial(6)
  end type

  interface
    ! Both strings end in c_null_char. An empty one stands for none.
    integer(c_int) function kohort_open(config, settings, communicator, flags, run) bind(c)
      import
      character(kind=c_char), intent(in) :: config(*), settings(*)
      integer(c_int), value :: communicator, flags
      type(c_ptr), intent(out) :: run
    end function

    integer(c_int) function kohort_map(run, frame) bind(c)
      import
      type(c_ptr), value :: run
      type(kohort_frame), intent(in) :: frame
    end function

    integer(c_int) function kohort_map_with_dof(run, frame, dof) bind(c)
      import
      type(c_ptr), value :: run
      type(kohort_frame), intent(in) :: frame
      type(kohort_array), intent(in) :: dof
    end function

    integer(c_int) function kohort_map_extended(run, frame, extension) bind(c)
      import
      type(c_ptr), value :: run
      type(kohort_frame), intent(in) :: frame
      type(kohort_extension), intent(in) :: extension
    end function

    integer(c_int) function kohort_close(run) bind(c)
      import
      type(c_ptr), value :: run
    end function

    type(c_ptr) function error_text() bind(c, name='kohort_error')
      import
    end function

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  function kohort_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(error_text(), letters, [strlen(error_text())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

end module
