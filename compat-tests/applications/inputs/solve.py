"""Solves a five-point Laplacian on a square grid in four ways, and prints each solution's norm."""

from petsc4py import PETSc

SIDE = 60
# The Krylov method, the preconditioner, and the package that factorises.
SOLVERS = [
    ("cg", "gamg", None),
    ("cg", "hypre", None),
    ("preonly", "lu", "mumps"),
    ("preonly", "lu", "superlu_dist"),
]

matrix = PETSc.Mat().createAIJ([SIDE**2, SIDE**2], nnz=(5, 5))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    matrix[row, row] = 4.0
    for near_y, near_x in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
        if 0 <= near_y < SIDE and 0 <= near_x < SIDE:
            matrix[row, near_y * SIDE + near_x] = -1.0
matrix.assemble()
solution, ones = matrix.createVecs()
ones.set(1.0)

for method, preconditioner, package in SOLVERS:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.getPC().setType(preconditioner)
    if package:
        solver.getPC().setFactorSolverType(package)
    solver.setTolerances(rtol=1e-12)
    solver.solve(ones, solution)
    PETSc.Sys.Print(f"{package or preconditioner} norm={solution.norm():.6f}")
    solver.destroy()
