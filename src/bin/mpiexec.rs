//! `mpiexec`, also installed as `mpirun`.

fn main() -> std::process::ExitCode {
    cohort::launch::main()
}
