//! The `persist` command. All of it is in `client/cli`.

fn main() -> std::process::ExitCode {
    persist_cli::main()
}
