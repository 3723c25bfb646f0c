fn main() -> std::process::ExitCode {
    stormdrop::cli::main()
}
