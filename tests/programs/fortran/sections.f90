! Array sections as buffers of mpi_f08. Each result is compared with that of a contiguous copy.
program sections
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    type particle
        integer :: tag
        real(8) :: mass
    end type
    type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
    integer, asynchronous, target :: a(6, 5, 8), b(6, 5, 8), expected(6, 5, 8)
    integer :: rank, ranks, left, right

    call MPI_Init()
    call MPI_Comm_rank(world, rank)
    call MPI_Comm_size(world, ranks)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    call messages(1, 1, 2)
    call messages(2, 3, 1)
    call messages(-1, 2, -3)
    call other_elements()
    call persistent()
    call partitioned()
    call collectives()
    call reductions()
    call packing()
    call windows()
    call files()
    call refusals()
    call MPI_Finalize()
    print '(a)', 'passed'
contains
    function values_of(owner)
        integer :: owner, values_of(6, 5, 8), i
        values_of = reshape([(1000 * owner + i, i = 1, size(a))], shape(a))
    end function

    subroutine reset()
        a = values_of(rank)
        b = -1
        expected = -1
    end subroutine

    subroutine check(what)
        character(*) :: what
        if (any(b /= expected)) error stop what
        call reset()
    end subroutine

    ! Every count that fits, of plain integers and of a type with gaps of its own.
    subroutine messages(i, j, k)
        integer :: i, j, k, count
        integer, allocatable :: sent(:), room(:)
        type(MPI_Datatype) :: pairs
        type(MPI_Request) :: requests(2)
        call MPI_Type_vector(2, 1, 2, MPI_INTEGER, pairs)
        call MPI_Type_commit(pairs)
        call reset()
        associate (from => a(merge(1, 6, i > 0):merge(6, 1, i > 0):i, ::j, merge(1, 8, k > 0):merge(8, 1, k > 0):k))
            sent = pack(from, .true.) + 1000 * (left - rank)
            do count = 0, min(size(from), 2 * 3 * 8)
                call MPI_Irecv(b(2:5:3, 5:1:-2, :), count, MPI_INTEGER, left, 0, world, requests(1))
                call MPI_Isend(from, count, MPI_INTEGER, right, 0, world, requests(2))
                call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
                expected(2:5:3, 5:1:-2, :) = reshape(sent(:count), [2, 3, 8], [-1])
                call check('plain message')
                if (3 * count > size(from) .or. 2 * count > 2 * 3 * 8) cycle
                call MPI_Sendrecv(from, count, pairs, right, 0, b(2:5:3, 5:1:-2, :), 2 * count, &
                    MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE)
                room = pack(reshape(sent(:3 * count), [3, count]), spread([.true., .false., .true.], 2, count))
                expected(2:5:3, 5:1:-2, :) = reshape(room, [2, 3, 8], [-1])
                call check('message of a derived type')
            end do
        end associate
        call MPI_Type_free(pairs)
    end subroutine

    subroutine other_elements()
        type(particle), target :: particles(4)
        real(8), pointer :: masses(:)
        character(3) :: words(5)
        integer :: deep(3, 1, 2, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3)
        particles = particle(rank, rank)
        masses => particles%mass
        call MPI_Bcast(masses, 4, MPI_REAL8, 0, world)
        if (any(particles%mass /= 0 .or. particles%tag /= rank)) error stop 'component'
        words = merge('abc', '---', rank == 0)
        call MPI_Bcast(words(::2), 7, MPI_CHARACTER, 0, world)
        if (rank > 0 .and. any(words /= ['abc', '---', 'abc', '---', 'a--'])) error stop 'strings'
        deep = rank
        call MPI_Bcast(deep(::2, :, :, :, 2:, :, :, :, :, :, :, :, :, :, ::2), 8_MPI_COUNT_KIND, MPI_INTEGER, 0, world)
        if (sum(deep) /= (size(deep) - 8) * rank) error stop 'rank 15'
    end subroutine

    subroutine persistent()
        type(MPI_Request) :: requests(2)
        integer :: turn
        call MPI_Recv_init(b(1, :, 1), 5, MPI_INTEGER, left, 0, world, requests(1))
        call MPI_Send_init(a(2, 2, 1:5), 5, MPI_INTEGER, right, 0, world, requests(2))
        do turn = 1, 2
            a(2, 2, :) = turn
            call MPI_Startall(2, requests)
            call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
            expected(1, :, 1) = turn
            call check('persistent')
        end do
        call MPI_Request_free(requests(1))
        call MPI_Request_free(requests(2))
    end subroutine

    subroutine partitioned()
        type(MPI_Request) :: requests(2)
        integer :: theirs(6, 5, 8), part
        call MPI_Precv_init(b(::2, 1, :), 2, 12_MPI_COUNT_KIND, MPI_INTEGER, left, 0, world, MPI_INFO_NULL, requests(1))
        call MPI_Psend_init(a(2::2, 3, :), 6, 4_MPI_COUNT_KIND, MPI_INTEGER, right, 0, world, MPI_INFO_NULL, requests(2))
        call MPI_Startall(2, requests)
        do part = 5, 0, -1
            call MPI_Pready(part, requests(2))
        end do
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        theirs = values_of(left)
        expected(::2, 1, :) = theirs(2::2, 3, :)
        call check('partitioned')
        call MPI_Request_free(requests(1))
        call MPI_Request_free(requests(2))
    end subroutine

    subroutine collectives()
        integer :: copy(24), i
        integer, asynchronous :: counts(ranks), offsets(ranks)
        type(MPI_Request) :: request
        copy = -1
        call MPI_Alltoall(pack(a(::2, 2, :), .true.), 5, MPI_INTEGER, copy, 5, MPI_INTEGER, world)
        ! Ranks need not agree on whether they pass a section.
        if (rank == 0) then
            call MPI_Ialltoall(a(::2, 2, :), 5, MPI_INTEGER, b(:3, 1, :), 5, MPI_INTEGER, world, request)
            expected(:3, 1, :) = reshape(copy, [3, 8])
        else
            call MPI_Ialltoall(a(::2, 2, :), 5, MPI_INTEGER, b, 5, MPI_INTEGER, world, request)
            expected(:, :4, 1) = reshape(copy, [6, 4])
        end if
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call check('all-to-all')

        counts = [(i, i = 1, ranks)]
        offsets = [(24 - 5 * i, i = 1, ranks)]
        copy = -1
        call MPI_Allgatherv(pack(a(1, 1, :), .true.), rank + 1, MPI_INTEGER, copy, counts, offsets, MPI_INTEGER, world)
        call MPI_Iallgatherv(a(1, 1, :), rank + 1, MPI_INTEGER, b(::2, 5, :), counts, offsets, MPI_INTEGER, world, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        expected(::2, 5, :) = reshape(copy, [3, 8])
        call check('allgatherv')
    end subroutine

    subroutine add(input, inout, count, datatype)
        type(c_ptr), value :: input, inout
        integer :: count
        type(MPI_Datatype) :: datatype
        integer, pointer :: x(:), y(:)
        if (datatype /= MPI_INTEGER) error stop 'the operation has another datatype'
        call c_f_pointer(input, x, [count])
        call c_f_pointer(inout, y, [count])
        y = x + y
    end subroutine

    subroutine reductions()
        integer :: total(6, 5, 8), i
        type(MPI_Op) :: ops(2)
        type(MPI_Request) :: request
        call MPI_Allreduce(a, total, size(a), MPI_INTEGER, MPI_SUM, world)
        ops(1) = MPI_SUM
        call MPI_Op_create(add, .false., ops(2))
        do i = 1, 2
            call MPI_Iallreduce(a(::3, :, 1), b(1, :2, 4:), 10, MPI_INTEGER, ops(i), world, request)
            call MPI_Wait(request, MPI_STATUS_IGNORE)
            expected(1, :2, 4:) = total(::3, :, 1)
            call check('allreduce')
            b(3, :, :) = a(3, :, :)
            call MPI_Allreduce(MPI_IN_PLACE, b(3, :, :), 40, MPI_INTEGER, ops(i), world)
            expected(3, :, :) = total(3, :, :)
            call check('allreduce in place')
            call MPI_Reduce_scatter_block(a(1, :, :), b(2, :, 2), 5, MPI_INTEGER, ops(i), world)
            expected(2, :, 2) = total(1, :, rank + 1)
            call check('reduce-scatter')
            call MPI_Reduce_local(a(1, 1, :), b(2, 2, :), 8, MPI_INTEGER, ops(i))
            expected(2, 2, :) = a(1, 1, :) - 1
            call check('local reduction')
        end do
        call MPI_Op_free(ops(2))
    end subroutine

    subroutine packing()
        integer :: packed(2, 9), position
        integer(MPI_ADDRESS_KIND) :: wide, address
        position = 4
        call MPI_Pack(a(1, 1, :), 8, MPI_INTEGER, packed(1, :), 36, position, world)
        position = 4
        call MPI_Unpack(packed(1, :), 36, position, b(2, 2, :), 8, MPI_INTEGER, world)
        expected(2, 2, :) = a(1, 1, :)
        call check('pack')
        wide = 0
        call MPI_Pack_external('external32', a(1, 1, :), 8, MPI_INTEGER, packed, 72_MPI_ADDRESS_KIND, wide)
        if (wide /= 32) error stop 'external32'
        call MPI_Get_address(a(2::2, 1, 1), wide)
        call MPI_Get_address(a(2, 1, 1), address)
        if (wide /= address) error stop 'address'
    end subroutine

    subroutine windows()
        integer, asynchronous :: memory(8)
        integer :: theirs(6, 5, 8)
        type(MPI_Win) :: win
        memory = 1
        call MPI_Win_create(memory, 32_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win)
        call MPI_Win_fence(0, win)
        call MPI_Accumulate(a(1, 1, :), 8, MPI_INTEGER, right, 0_MPI_ADDRESS_KIND, 8, MPI_INTEGER, MPI_SUM, win)
        call MPI_Win_fence(0, win)
        call MPI_Get(b(3, 3, 8:1:-1), 8, MPI_INTEGER, rank, 0_MPI_ADDRESS_KIND, 8, MPI_INTEGER, win)
        call MPI_Win_fence(0, win)
        theirs = values_of(left)
        expected(3, 3, 8:1:-1) = theirs(1, 1, :) + 1
        call check('window')
        call MPI_Win_free(win)
    end subroutine

    subroutine files()
        type(MPI_File) :: file
        type(MPI_Request) :: request
        call MPI_File_open(world, 'sections.data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
            MPI_INFO_NULL, file)
        call MPI_File_set_view(file, 160_MPI_OFFSET_KIND * rank, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
        call MPI_File_write_all(file, a(2, :, :), 40, MPI_INTEGER, MPI_STATUS_IGNORE)
        call MPI_File_iread_at(file, 0_MPI_OFFSET_KIND, b(5, :, :), 40, MPI_INTEGER, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        expected(5, :, :) = a(2, :, :)
        call check('file')
        call MPI_File_close(file)
    end subroutine

    subroutine refusals()
        integer :: codes(2), classes(2)
        type(MPI_Win) :: win
        call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
        call MPI_Recv(b(1, 1, :), 9, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE, codes(1))
        call MPI_Win_create(b(1, 1, :), 32_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win, codes(2))
        call MPI_Error_class(codes(1), classes(1))
        call MPI_Error_class(codes(2), classes(2))
        if (any(classes /= MPI_ERR_BUFFER)) error stop 'refusals'
    end subroutine
end program
