//! The `archext` command.

fn main() -> std::process::ExitCode {
    archext_cli::main()
}
