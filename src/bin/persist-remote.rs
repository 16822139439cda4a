//! All of persist that speaks iroh, so that no other command has to load it. All of it is in `client/remote`.

fn main() -> std::process::ExitCode {
    persist_remote::main()
}
