//! The commands of `persist` that need TLS, HTTP or MCP, so that no other has to load those. See `client/cli`.

fn main() -> std::process::ExitCode {
    persist_cli::servers::main()
}
